"""The contract between a network and the training loop, the exporter and the pipelines."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from lesion_core.spec.model import GraphSpec
from lesion_core.types.geometry import Size
from lesion_core.types.label_map import IGNORED

_IMAGENET_MEAN = (123.675, 116.28, 103.53)
_IMAGENET_STD = (58.395, 57.12, 57.375)


@dataclass(frozen=True)
class Targets:
    """A batch's labels, batch x height x width. The maps made from them have a channel axis."""

    masks: Tensor  # uint8 coverage by any lesion, from 0 to 255
    classes: Tensor  # uint8: 0 for background, a class's position from 1, or `IGNORED`

    @cached_property
    def coverage(self) -> Tensor:
        return self.masks[:, None] / 255

    @cached_property
    def counted(self) -> Tensor:
        return (self.classes[:, None] != IGNORED).float()

    @cached_property
    def has_lesion(self) -> Tensor:
        return self.masks.flatten(1).amax(1) > 0

    @cached_property
    def presence_is_known(self) -> Tensor:
        """0 for an image whose only lesion could be among its ignored pixels."""
        return torch.maximum(self.has_lesion, self.counted.flatten(1).amin(1))

    def by_class(self, count: int) -> Tensor:
        """The coverage of each of `count` classes."""
        positions = torch.arange(1, count + 1, device=self.classes.device).view(-1, 1, 1)
        return self.coverage * (self.classes[:, None] == positions)


class Batch(NamedTuple):
    images: Tensor  # uint8, batch x height x width x 3
    targets: Targets
    are_tiles: bool = False  # parts of larger images
    boxes: Tensor | None = None  # for a promptable network: each view's, or zeros if it has none


@dataclass(frozen=True)
class TorchGraph:
    """A module with named inputs and outputs: what is exported, and what a pipeline calls."""

    module: nn.Module
    example_inputs: dict[str, Tensor]
    output_names: tuple[str, ...]
    spec: GraphSpec

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        device = next(self.module.parameters(), torch.empty(0)).device
        with torch.inference_mode():
            outputs = self.module(
                *(torch.tensor(inputs[name], device=device) for name in self.example_inputs)
            )
        return {n: out.cpu().numpy() for n, out in zip(self.output_names, outputs, strict=True)}


class Network(nn.Module, ABC):
    """`forward` maps uint8 images to a tuple of tensors, with static shapes throughout."""

    output_names: tuple[str, ...]

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor: ...

    def delicate_parameters(self) -> Iterator[nn.Parameter]:
        """Pretrained ones that a few images would spoil, and so train at a far lower rate."""
        return iter(())

    def graphs(self, size: Size) -> dict[str, TorchGraph]:
        image = torch.zeros(1, size.height, size.width, 3, dtype=torch.uint8)
        return {
            "network": TorchGraph(
                self, {"image": image}, self.output_names, GraphSpec(role="image")
            )
        }


class PartlyFrozen(nn.Module, ABC):
    """Its frozen layers keep their pretrained statistics while the rest trains."""

    @abstractmethod
    def frozen(self) -> nn.Module: ...

    def train(self, mode: bool = True) -> PartlyFrozen:
        super().train(mode)
        self.frozen().eval()
        return self


def normalise(images: Tensor) -> Tensor:
    """Channels-last uint8 to what ImageNet encoders expect. TensorRT needs the cast first."""
    pixels = images.float().permute(0, 3, 1, 2)
    mean, std = (pixels.new_tensor(c).view(1, 3, 1, 1) for c in (_IMAGENET_MEAN, _IMAGENET_STD))
    return (pixels - mean) / std
