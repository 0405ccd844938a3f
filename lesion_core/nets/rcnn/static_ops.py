"""NMS and multi-scale RoIAlign with fixed shapes and no branches, which TensorRT needs."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from lesion_core.types.geometry import Size

SAMPLES_PER_BIN = 2
_SUPPRESSION_ROUNDS = 16


def overlaps(boxes: Tensor) -> Tensor:
    """The IoU of every pair of boxes (left, top, right, bottom)."""
    left, top, right, bottom = boxes.T[:, :, None].unbind()
    width = (torch.minimum(right, right.T) - torch.maximum(left, left.T)).relu()
    height = (torch.minimum(bottom, bottom.T) - torch.maximum(top, top.T)).relu()
    shared, area = width * height, (right - left) * (bottom - top)
    return shared / (area + area.T - shared + 1e-6)


def suppress(iou: Tensor, threshold: float) -> Tensor:
    """1 for each box that greedy NMS keeps, else 0. The boxes are in falling order of score.

    Each round settles one more link in every chain of boxes that overlap the next.
    """
    beats = (iou > threshold).to(iou.dtype).triu(1)
    kept = (1 - beats.sum(0, keepdim=True)).relu()
    for _ in range(_SUPPRESSION_ROUNDS):
        kept = (1 - kept @ beats).relu()
    return kept[0]


def best_kept(scores: Tensor, kept: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The first `count` kept boxes' scores and places; scores of 0 fill what is left."""
    # Ranks, not scores, are sorted: runtimes break ties in different ways.
    rank = torch.arange(len(kept), 0, -1, dtype=kept.dtype, device=kept.device)
    places = (kept * len(kept) + rank).topk(count).indices
    return (scores * kept)[places], places


def stack_levels(levels: Sequence[Tensor]) -> Tensor:
    """One atlas, with the levels one below another, so that pooling needs no choice of tensor."""
    width = levels[0].shape[3]
    return torch.cat([functional.pad(level, (0, width - level.shape[3])) for level in levels], 2)


def pool_boxes(
    atlas: Tensor, boxes: Tensor, bins: int, size: Size, finest_level: int, level_4_side: int
) -> Tensor:
    """What torchvision's MultiScaleRoIAlign gives for boxes of a cell or more, inside `size`."""
    start, extent = boxes[:, :2], boxes[:, 2:] - boxes[:, :2]
    area = extent[:, :1] * extent[:, 1:]
    stride, first_row = torch.full_like(area, 2**finest_level), torch.zeros_like(area)
    for level in range(finest_level + 1, 6):
        reaches = (area >= (level_4_side * 2.0 ** (level - 4)) ** 2).to(area.dtype)
        stride = stride + reaches * 2 ** (level - 1)
        first_row = first_row + reaches * (size.height // 2 ** (level - 1))

    samples = bins * SAMPLES_PER_BIN
    along = (torch.arange(samples, dtype=boxes.dtype, device=boxes.device) + 0.5) / samples
    cells = (start / stride)[..., None] + (extent / stride).clamp(min=1)[..., None] * along
    # Clamping to the level's own cells is RoIAlign's border rule, and keeps the next level out.
    cells = torch.minimum(cells, (boxes.new_tensor(size) / stride - 1)[..., None])
    _, channels, height, width = atlas.shape
    # RoIAlign is separable. Two products are ten times faster than ONNX Runtime's GridSample.
    rows = _bin_weights(cells[:, 1] + first_row, height).flatten(0, 1)
    columns = _bin_weights(cells[:, 0], width).transpose(1, 2)
    strips = rows @ atlas[0].transpose(0, 1).flatten(1)
    pooled = strips.view(-1, bins * channels, width) @ columns
    return pooled.view(-1, bins, channels, bins).transpose(1, 2)


def _bin_weights(samples: Tensor, cells: int) -> Tensor:
    """Boxes x bins x cells: linear interpolation at each sample, averaged over its bin."""
    distance = samples[..., None] - torch.arange(cells, dtype=samples.dtype, device=samples.device)
    return (1 - distance.abs()).relu().unflatten(1, (-1, SAMPLES_PER_BIN)).mean(2)
