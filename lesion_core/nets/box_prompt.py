"""Telling a dense network where the user's box is."""

import torch
from torch import Tensor, nn

_EDGE_SHARPNESS = 8


class BoxPrompt(nn.Module):
    """Adds planes that describe the box to a feature map."""

    def __init__(self, channels: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.mix = nn.Conv2d(4, channels, 1)
        nn.init.zeros_(self.mix.weight)

    def forward(self, features: Tensor, boxes: Tensor) -> Tensor:
        left, top, right, bottom = (boxes / self.stride)[:, :, None, None].unbind(1)
        rows, columns = (torch.arange(n, device=boxes.device) + 0.5 for n in features.shape[2:])
        # From -1 to 1 across the box.
        x = ((2 * columns - left - right) / (right - left).clamp(min=1)).clamp(-2, 2)
        y = ((2 * rows[:, None] - top - bottom) / (bottom - top).clamp(min=1)).clamp(-2, 2)
        x, y = torch.broadcast_tensors(x, y)
        in_box = torch.tanh(_EDGE_SHARPNESS * (1 - torch.maximum(x.abs(), y.abs())))
        in_ellipse = torch.tanh(2 * (1 - x * x - y * y))
        planes = torch.stack([x, y, in_box, in_ellipse], 1)
        return features + self.mix(planes).to(features.dtype)
