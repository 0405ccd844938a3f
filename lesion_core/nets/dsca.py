"""DSCA-Net: a U-Net of depthwise separable convolutions, with attention at every joint."""

from itertools import pairwise
from typing import Any, Literal

import torch
from torch import Tensor, nn

from lesion_core.nets.base import Batch, normalise
from lesion_core.nets.dense import DenseNetwork
from lesion_core.nets.dsca_modules import (
    ContextAttention,
    DenseConvolution,
    EdgeAttention,
    PoolingAttention,
    enlarged,
    separable,
)
from lesion_core.nets.losses import soft_dice_loss
from lesion_core.nets.presence import pool_picture, presence_head
from lesion_core.spec.model import Record


class DscaConfig(Record):
    """The defaults are the paper's."""

    widths: tuple[int, int, int, int, int] = (32, 64, 128, 256, 512)
    stride: Literal[1, 2] = 1  # of the first level
    edge_width: int = 8  # channels that each scale brings to MEA
    gate: bool = False  # a presence gate and our loss, in place of soft Dice alone
    without: tuple[Literal["dc", "pa", "ca", "mea"], ...] = ()


EDGE = DscaConfig(widths=(16, 32, 64, 256, 512), stride=2, edge_width=4, gate=True)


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
        self.head = nn.Conv2d(self.edges.width if self.edges else widths[0], 1, 1)
        self.presence = presence_head(widths[3]) if config.gate else None
        self.output_names = ("logits", "presence") if config.gate else ("logits",)

    def outline_and_presence(self, images: Tensor) -> tuple[Tensor, Tensor | None]:
        features, skips = normalise(images), []
        for level in self.encoder:
            skips.append(features := level(features))
        features = self.bottom(skips.pop())
        presence = self.presence(pool_picture(features)) if self.presence else None
        scales: list[Tensor] = []
        for level, skip in zip(reversed(self.decoder), reversed(skips), strict=True):
            features = level(torch.cat([skip, enlarged(features, skip)], 1))
            scales.insert(0, features)
        return self.head(self.edges(scales) if self.edges else features), presence

    def loss(self, batch: Batch) -> Tensor:
        if self.config.gate:
            return super().loss(batch)
        return soft_dice_loss(self(batch.images)[0], batch.masks / 255).mean()


def _plain_block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(separable(inputs, outputs), separable(outputs, outputs))
