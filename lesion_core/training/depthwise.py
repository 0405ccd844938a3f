"""Keeping depthwise convolutions off the CPU's slow path in mixed precision."""

from functools import partial

import torch
from torch import Tensor, nn


def run_depthwise_in_floats(network: nn.Module) -> None:
    """In bfloat16, only plain 3x3 ones have a fast gradient: others take up to ten times longer."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and layer.weight.requires_grad and _is_slow(layer):
            layer.forward = partial(_in_floats, layer)  # type: ignore[method-assign]


def _is_slow(layer: nn.Conv2d) -> bool:
    return layer.groups > 1 and (layer.kernel_size, layer.stride) != ((3, 3), (1, 1))


def _in_floats(layer: nn.Conv2d, features: Tensor) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        return type(layer).forward(layer, features.float()).to(features.dtype)
