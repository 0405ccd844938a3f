"""The attention FPN: a ResNet with CBAM, under a feature pyramid."""

from typing import Any, NamedTuple

import timm
from torch import Tensor, nn
from torchvision.ops import FeaturePyramidNetwork

from lesion_core.nets.base import PartlyFrozen, normalise
from lesion_core.nets.cbam import CBAM
from lesion_core.nets.rcnn.config import DetectorConfig

LEVELS = (2, 3, 4, 5)


class Features(NamedTuple):
    pyramid: dict[str, Tensor]  # by level, finest first
    deepest: Tensor
    attention: list[Tensor]  # the last spatial map of each stage


class AttentionFPN(PartlyFrozen):
    def __init__(self, config: DetectorConfig, pretrained: bool) -> None:
        super().__init__()
        self.config = config
        body: Any = timm.create_model(config.encoder, pretrained=pretrained, num_classes=0)
        self.body = body
        channels = [stage["num_chs"] for stage in self.body.feature_info[1:]]
        self.deepest_channels = channels[-1]
        self.attention = nn.ModuleDict()
        for level, width in zip(LEVELS, channels, strict=True):
            stage = self._stage(level)
            del stage[config.blocks_per_stage or len(stage) :]
            blocks = {"blocks": range(len(stage)), "stages": ["out"], "none": []}[config.attention]
            self.attention.update({f"{level}_{block}": CBAM(width) for block in blocks})
        self.fpn = FeaturePyramidNetwork(channels[config.finest_level - 2 :], config.width)
        self.frozen().requires_grad_(False)

    def forward(self, images: Tensor) -> Features:
        body = self.body
        features = body.maxpool(body.act1(body.bn1(body.conv1(normalise(images)))))
        outputs, maps = {}, {}
        for level in LEVELS:
            for index, block in enumerate(self._stage(level)):
                if self.config.attention == "blocks":
                    weighted, maps[level] = self.attention[f"{level}_{index}"](
                        _residual(block, features)
                    )
                    shortcut = block.downsample(features) if block.downsample else features
                    features = (weighted + shortcut).relu()
                else:
                    features = block(features)
            if self.config.attention == "stages":
                features, maps[level] = self.attention[f"{level}_out"](features)
            if level >= self.config.finest_level:
                outputs[str(level)] = features
        return Features(self.fpn(outputs), features, list(maps.values()))

    def _stage(self, level: int) -> Any:
        return getattr(self.body, f"layer{level - 1}")

    def frozen(self) -> nn.ModuleList:
        """The stem and the first stage stay as pretrained, as is usual for Mask R-CNN."""
        norms = [m for m in self.body.modules() if isinstance(m, nn.BatchNorm2d)]
        early = [self.body.conv1, self.body.bn1, self.body.layer1]
        return nn.ModuleList(early + norms if self.config.frozen_norms else early)


def _residual(block: Any, features: Tensor) -> Tensor:
    """A basic or bottleneck block, up to where its shortcut joins."""
    features = block.bn2(block.conv2(block.bn1(block.conv1(features)).relu()))
    return block.bn3(block.conv3(features.relu())) if hasattr(block, "conv3") else features
