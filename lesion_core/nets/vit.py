"""`vit`: DINOv2 with its last blocks trained, under a light head. It needs the fewest images."""

from collections.abc import Iterator, Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from lesion_core.nets.base import normalise
from lesion_core.nets.dense import DenseNetwork, DenseOutputs
from lesion_core.nets.light_unet import convolution

PATCH = 14
_TAPPED_BLOCKS, _TRAINED_BLOCKS = (3, 7, 11), 4
_WIDTH, _FINE_WIDTH = 96, 32


class VitNet(DenseNetwork):
    """`grid` is how many patches it sees across and down. A branch from the pixels adds detail."""

    def __init__(
        self, encoder: str, grid: Sequence[int], classes: int = 1, pretrained: bool = False
    ) -> None:
        super().__init__()
        self.side = grid[1] * PATCH, grid[0] * PATCH
        transformer: Any = timm.create_model(encoder, pretrained=pretrained, img_size=self.side)
        transformer.requires_grad_(False)
        transformer.blocks[-_TRAINED_BLOCKS:].requires_grad_(True)
        self.encoder = transformer
        tapped = len(_TAPPED_BLOCKS) * transformer.embed_dim
        self.coarse = nn.Sequential(
            convolution(tapped, _WIDTH), convolution(_WIDTH, _FINE_WIDTH, 3)
        )
        self.detail = nn.Sequential(
            convolution(3, _FINE_WIDTH // 2, 3, stride=2),
            convolution(_FINE_WIDTH // 2, _FINE_WIDTH, 3, stride=2),
        )
        self.mix = convolution(2 * _FINE_WIDTH, _FINE_WIDTH, 3)
        self.head = nn.Conv2d(_FINE_WIDTH, 1, 1)
        self.class_head = nn.Conv2d(_FINE_WIDTH, classes, 1) if classes > 1 else None
        self.name_outputs(classes=self.class_head)

    def delicate_parameters(self) -> Iterator[nn.Parameter]:
        return self.encoder.parameters()

    def predict(self, images: Tensor) -> DenseOutputs:
        pixels = normalise(images)
        tapped = self.encoder.forward_intermediates(
            functional.interpolate(pixels, self.side, mode="bilinear"),
            indices=list(_TAPPED_BLOCKS),
            norm=True,
            intermediates_only=True,
        )
        detail = self.detail(pixels)
        coarse = self.coarse(torch.cat(tapped, 1))
        enlarged = functional.interpolate(coarse, detail.shape[2:], mode="bilinear")
        fine = self.mix(torch.cat([enlarged, detail], 1))
        classes = self.class_head(fine) if self.class_head else None
        return DenseOutputs(self.head(fine), classes=classes)
