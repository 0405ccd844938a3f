"""A small pretrained encoder under a depthwise top-down decoder."""

from typing import Any, NamedTuple

import timm
from torch import Tensor, nn
from torch.nn import functional

from lesion_core.nets.base import PartlyFrozen
from lesion_core.nets.presence import global_pool

CONTEXT_WIDTH, COARSE_WIDTH, FINE_WIDTH = 96, 48, 16
# The floor keeps plain skin looking plain, and the gain brings a lesion to ImageNet's spread.
_CONTRAST_FLOOR, _GAIN = 0.04, 1.3


class Decoded(NamedTuple):
    fine: Tensor  # at stride 4
    coarse: Tensor  # at stride 16
    context: Tensor  # of the whole image


def convolution(
    inputs: int, outputs: int, kernel: int = 1, groups: int = 1, stride: int = 1
) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class _Merge(nn.Module):
    """Enlarges coarse features and mixes in the encoder's finer ones."""

    def __init__(self, width: int, skip_width: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.lateral = convolution(skip_width, width)
        self.mix = nn.Sequential(
            convolution(width, width, kernel, groups=width), convolution(width, outputs)
        )

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        enlarged = functional.interpolate(coarse, size=skip.shape[2:], mode="bilinear")
        return self.mix(enlarged + self.lateral(skip))


def standardise(images: Tensor) -> Tensor:
    """Each image against its own mean colour and contrast, which differ by skin and by camera."""
    pixels = images.float().permute(0, 3, 1, 2).contiguous() / 255
    # Row by row, since one long sum rounds badly; and at a low rank, which FP16 graphs leave alone.
    centred = pixels - pixels.mean(3).mean(2)[:, :, None, None]
    contrast = centred.square().mean(3).mean((1, 2)).sqrt()
    return centred * (_GAIN / (contrast + _CONTRAST_FLOOR))[:, None, None, None]


class LightUNet(PartlyFrozen):
    """`encoder` names timm's weights for MobileNetV3 large."""

    def __init__(self, encoder: str, pretrained: bool) -> None:
        super().__init__()
        encoder_network: Any = timm.create_model(encoder, pretrained=pretrained, features_only=True)
        self.encoder, width = encoder_network, CONTEXT_WIDTH
        stages = self.encoder.blocks
        # The last block of each deep stage, and the final widening, are a third of the time.
        del stages[6], stages[5][-1], stages[4][-1], stages[3][-1]
        self.stem_width, stride8, stride16, stride32 = (
            stages[index][-1].conv_pwl.out_channels for index in (1, 2, 4, 5)
        )
        self.top = convolution(stride32, width)
        self.context = nn.Sequential(nn.Conv2d(2 * width, width, 1), nn.ReLU())
        levels = (
            (width, stride16, COARSE_WIDTH, 5),
            (COARSE_WIDTH, stride8, FINE_WIDTH, 3),
            (FINE_WIDTH, self.stem_width, FINE_WIDTH, 3),
        )
        self.merges = nn.ModuleList(_Merge(*level) for level in levels)
        self.head = nn.Conv2d(FINE_WIDTH, 1, 1)
        self.frozen().requires_grad_(False)

    def frozen(self) -> nn.Sequential:
        """The edge detectors stay as pretrained: training them takes long, and gains nothing."""
        return nn.Sequential(
            self.encoder.conv_stem, self.encoder.bn1, self.encoder.act1, *self.encoder.blocks[:2]
        )

    def stem(self, images: Tensor) -> Tensor:
        """Features at a quarter of the size."""
        return self.frozen()(standardise(images))

    def decode(self, stem: Tensor) -> Decoded:
        stages = self.encoder.blocks
        stride8 = stages[2](stem)
        stride16 = stages[4](stages[3](stride8))
        features = self.top(stages[5](stride16))
        context = self.context(global_pool(features))
        coarse = self.merges[0](features + context, stride16)
        return Decoded(self.merges[2](self.merges[1](coarse, stride8), stem), coarse, context)
