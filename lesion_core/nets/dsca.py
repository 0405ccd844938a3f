"""DSCA-Net: a U-Net of depthwise separable convolutions, with attention at every joint."""

from itertools import pairwise
from typing import Any, Literal

import torch
from torch import Tensor, nn

from lesion_core.nets.base import Batch, normalise
from lesion_core.nets.dense import DenseNetwork, DenseOutputs, at_loss_size
from lesion_core.nets.dsca_modules import (
    ContextAttention,
    DenseConvolution,
    EdgeAttention,
    PoolingAttention,
    enlarged,
    separable,
)
from lesion_core.nets.losses import soft_dice_loss
from lesion_core.nets.presence import global_pool, presence_head
from lesion_core.nets.region_scores import RegionScorer
from lesion_core.spec.records import Record


class DscaConfig(Record):
    """The defaults are the paper's."""

    widths: tuple[int, int, int, int, int] = (32, 64, 128, 256, 512)
    stride: Literal[1, 2] = 1  # of the first level
    edge_width: int = 8  # channels that each scale brings to MEA
    presence: bool = False  # a presence classifier and our loss, in place of soft Dice alone
    region_scores: bool = False
    classes: int = 1
    without: tuple[Literal["dc", "pa", "ca", "mea"], ...] = ()


EDGE = DscaConfig(
    widths=(16, 32, 64, 256, 512), stride=2, edge_width=4, presence=True, region_scores=True
)


class DscaNet(DenseNetwork):
    def __init__(self, pretrained: bool = False, **settings: Any) -> None:
        """It always starts from random weights."""
        super().__init__()
        self.config = config = DscaConfig(**settings)
        widths, without = config.widths, config.without
        block = _plain_block if "dc" in without else DenseConvolution
        pool = (lambda: nn.MaxPool2d(2)) if "pa" in without else PoolingAttention
        fuse = (lambda i, o: nn.Conv2d(i, o, 1)) if "ca" in without else ContextAttention

        first = block(3, widths[0])
        if config.stride == 2:
            first = nn.Sequential(nn.Conv2d(3, widths[0], 4, 2, 1), block(widths[0], widths[0]))
        deeper = (nn.Sequential(pool(), block(i, o)) for i, o in pairwise(widths))
        self.encoder = nn.ModuleList([first, *deeper])
        self.bottom = nn.Sequential(block(widths[4], widths[3]))
        if "ca" not in without:
            self.bottom.append(ContextAttention(widths[3], widths[3]))
        outputs = (widths[0], *widths[:3])  # each level hands the next finer one its own width
        self.decoder = nn.ModuleList(
            nn.Sequential(fuse(2 * width, width), block(width, out))
            for width, out in zip(widths[:4], outputs, strict=True)
        )
        self.edges = None if "mea" in without else EdgeAttention(outputs, config.edge_width)
        head_width = self.edges.width if self.edges else widths[0]
        self.head = nn.Conv2d(head_width, 1, 1)
        self.presence = presence_head(widths[3]) if config.presence else None
        self.scorer = RegionScorer(outputs[3], 2 * widths[3]) if config.region_scores else None
        self.class_head = nn.Conv2d(head_width, config.classes, 1) if config.classes > 1 else None
        self.name_outputs(
            presence=self.presence, region_scores=self.scorer, classes=self.class_head
        )

    def predict(self, images: Tensor) -> DenseOutputs:
        features, skips = normalise(images), []
        for level in self.encoder:
            skips.append(features := level(features))
        features = self.bottom(skips.pop())
        context = global_pool(features)
        scales: list[Tensor] = []
        for level, skip in zip(reversed(self.decoder), reversed(skips), strict=True):
            features = level(torch.cat([skip, enlarged(features, skip)], 1))
            scales.insert(0, features)
        features = self.edges(scales) if self.edges else features
        return DenseOutputs(
            self.head(features),
            self.presence(context).flatten() if self.presence else None,
            self.scorer(scales[3], context) if self.scorer else None,
            self.class_head(features) if self.class_head else None,
        )

    def mask_loss(self, outputs: DenseOutputs, batch: Batch) -> Tensor:
        if self.config.presence:
            return super().mask_loss(outputs, batch)
        return soft_dice_loss(*at_loss_size(outputs.logits, batch.targets)).mean()


def _plain_block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(separable(inputs, outputs), separable(outputs, outputs))
