"""Mask scoring for dense networks: whether each predicted region is a lesion, and its IoU."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lesion_core.nets.presence import presence_loss

_HIDDEN = 32
_MAX_REGIONS = 8  # an image, in training
_MIN_OVERLAP = 0.2  # of the smaller of a region and its lesions, for the region to be true


class RegionScorer(nn.Module):
    """Two coarse maps of logits. Their means over a region are its presence and its IoU."""

    def __init__(self, channels: int, context_channels: int) -> None:
        super().__init__()
        self.local = nn.Conv2d(channels, _HIDDEN, 1)
        self.context = nn.Conv2d(context_channels, _HIDDEN, 1)
        self.head = nn.Conv2d(_HIDDEN, 2, 1)

    def accept_every_region(self) -> None:
        """The start for a scorer that joins a trained network, whose regions are mostly right."""
        nn.init.zeros_(self.head.weight)
        nn.init.ones_(self.head.get_parameter("bias"))

    def forward(self, features: Tensor, context: Tensor) -> Tensor:
        return self.head((self.local(features) + self.context(context)).relu())


def region_loss(scores: Tensor, logits: Tensor, target: Tensor, counted: Tensor) -> Tensor:
    """Scores the regions that `logits` give now against `target`, which has their size."""
    predicted, true = (
        ((x > 0) & (counted > 0.5))[:, 0].cpu().numpy() for x in (logits, target - 0.5)
    )
    rows = [
        (n, *row)
        for n, masks in enumerate(zip(predicted, true, strict=True))
        for row in _match(*masks)
    ]
    if not rows:
        return scores.sum() * 0  # distributed training needs a gradient for every weight
    images, masks, is_true, iou, weight = (
        torch.from_numpy(np.array(column)).to(scores.device) for column in zip(*rows, strict=True)
    )
    enlarged = functional.interpolate(scores.float(), logits.shape[2:], mode="bilinear")
    pooled = (enlarged[images] * masks[:, None]).sum((2, 3)) / masks.sum((1, 2))[:, None]
    weight = (weight * len(rows) / len(scores)).float()
    quality = functional.binary_cross_entropy_with_logits(pooled[:, 1], iou.float(), weight)
    return presence_loss(pooled[:, 0], is_true, weight) + quality / 2


def _match(predicted: np.ndarray, true: np.ndarray) -> list[tuple[np.ndarray, bool, float, float]]:
    """Each region's mask, whether it is true, its IoU with what it touches, and its weight."""
    _, regions, stats, _ = cv2.connectedComponentsWithStats(predicted.view(np.uint8))
    lesions: np.ndarray = cv2.connectedComponents(true.view(np.uint8))[1]
    areas, lesion_areas = stats[1:, cv2.CC_STAT_AREA], np.bincount(lesions.ravel())
    rows = []
    for index in np.argsort(-areas)[:_MAX_REGIONS]:
        mask, area = regions == index + 1, areas[index]
        shared = np.bincount(lesions[mask], minlength=len(lesion_areas))[1:]
        overlap, touched = shared.sum(), lesion_areas[1:][shared > 0].sum()
        is_true = bool(overlap > _MIN_OVERLAP * min(area, touched))
        weight = (area / areas.max()) ** 0.25 / np.sqrt(min(len(areas), _MAX_REGIONS))
        rows.append((mask, is_true, overlap / (area + touched - overlap), weight))
    return rows
