"""From a small map of logits to regions of the full-size image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from lesion_core.inference.confidence import expected_iou, sigmoid
from lesion_core.types.geometry import Box, Size
from lesion_core.types.label_map import LesionClass
from lesion_core.types.masks import mask_box
from lesion_core.types.segmentation import LogitMap, Region

_LOGITS_PER_PIXEL = 4
_BAND_PIXELS = 200_000
_SMOOTHING = 0.4  # a Gaussian's sigma, in cells of the coarse grid
MINOR_CLASS = 0.01  # of a region


class ClassLogits(NamedTuple):
    planes: np.ndarray  # one for each class
    covers: Box


@dataclass(frozen=True, eq=False)
class Component:
    """A connected part of a map of logits: `inside` marks it within `window`."""

    logits: np.ndarray
    window: Box
    inside: np.ndarray

    def mean(self, values: np.ndarray) -> float:
        """Of a map that has the logits' size."""
        return float(values[self.window.slices][self.inside].mean())

    @property
    def expected_iou(self) -> float:
        return expected_iou(self.logits[self.window.slices], self.inside)

    def region(self, covers: Box, size: Size, fill: bool = False) -> Region | None:
        """In an image of `size`, of which the logits span `covers`. `fill` closes its holes."""
        logits = self.logits[self.window.slices]
        score = float(sigmoid(logits[self.inside]).mean())
        inside, margin = fill_holes(self.inside) if fill else self.inside, np.abs(logits)
        # Flipping signs removes holes and neighbours, and leaves the border where it was.
        own = np.where(inside, np.maximum(margin, 1e-3), -margin)
        return enlarge(
            own, self.window.mapped(Size.of(self.logits.shape).frame, covers), size, score
        )


def components(logits: np.ndarray, smallest: float = 0) -> Iterator[Component]:
    """Those of at least `smallest` pixels, largest first."""
    if (occupied := mask_box(positive := logits > 0)).is_empty:
        return
    labels, pixels = np.zeros(logits.shape, np.int32), positive[occupied.slices].view(np.uint8)
    _, labels[occupied.slices], stats, _ = cv2.connectedComponentsWithStats(pixels)
    areas = stats[1:, cv2.CC_STAT_AREA]
    for label in (i + 1 for i in np.argsort(-areas) if areas[i] >= smallest):
        box = Box(*stats[label, :4].tolist()).moved(*occupied[:2])
        # The margin holds the uncertain pixels around it.
        window = box.padded(1 + box.width // 3, 1 + box.height // 3).clipped(Size.of(logits.shape))
        yield Component(logits, window, labels[window.slices] == label)


def upsampled(logits: np.ndarray, size: Size) -> np.ndarray:
    """Linear, then smoothed. Linear alone leaves corners on a border, and cubic leaves a ripple."""
    if Size.of(logits.shape) == size:
        return logits
    across, down = (_SMOOTHING * side for side in np.divide(size, Size.of(logits.shape)))
    linear = cv2.resize(logits, size, interpolation=cv2.INTER_LINEAR)
    return cv2.GaussianBlur(linear, (0, 0), across, None, down, cv2.BORDER_REPLICATE)


def split_by_class(
    region: Region, class_logits: ClassLogits | None, classes: Sequence[LesionClass]
) -> list[Region]:
    """A region for each class that `region` holds."""
    if class_logits is None:
        return [replace(region, lesion_class=classes[0])]
    (logits, covers), size = class_logits, Size.of(region.mask.shape)
    window = region.box.mapped(covers, Size.of(logits.shape[1:]).frame)
    winners = _argmax(logits, range(len(logits)), window, size)
    areas = np.bincount(winners[region.mask])
    if len(major := np.flatnonzero(areas > MINOR_CLASS * areas.max())) < np.count_nonzero(areas):
        winners = _argmax(logits, major.tolist(), window, size)
    parts = ((classes[index], region.mask & (winners == index)) for index in major.tolist())
    return [
        replace(
            region, box=tight.moved(*region.box[:2]), mask=mask[tight.slices], lesion_class=kind
        )
        for kind, mask in parts
        for tight in [mask_box(mask)]
    ]


def fill_holes(mask: np.ndarray) -> np.ndarray:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    filled = np.zeros(mask.shape, np.uint8)
    cv2.drawContours(filled, contours, -1, (1,), cv2.FILLED)
    return filled.view(bool)


def confine(logits: np.ndarray, box: Box) -> np.ndarray:
    """Lower the logits so that nothing outside `box`, in their own pixels, is lesion."""
    left, top, right, bottom = box.corners
    y, x = (np.arange(side, dtype=np.float32) + 0.5 for side in logits.shape)
    depth = np.minimum(np.minimum(x - left, right - x), np.minimum(y - top, bottom - y)[:, None])
    return np.minimum(logits, _LOGITS_PER_PIXEL * depth, dtype=np.float32)


def filled_box(box: Box, score: float) -> Region:
    return Region(box, np.ones((int(box.height), int(box.width)), bool), score)


def resample(values: np.ndarray, window: Box, size: Size) -> np.ndarray:
    """Interpolate `window`, which need not lie on whole pixels, to `size`."""
    step_x, step_y = window.width / size.width, window.height / size.height
    to_source = np.array(
        [[step_x, 0, window.x + (step_x - 1) / 2], [0, step_y, window.y + (step_y - 1) / 2]]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(values, to_source, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def enlarge(logits: np.ndarray, covers: Box, size: Size, score: float) -> Region | None:
    """Interpolate before thresholding, for a smooth border, and only where the lesion is."""
    grid = Size.of(logits.shape).frame
    occupied = mask_box(logits > 0).padded(1, 1).within(grid).mapped(grid, covers)
    target = Box.from_corners(*(round(edge) for edge in occupied.corners)).clipped(size)
    if target.is_empty:
        return None
    mask = np.empty((int(target.height), int(target.width)), bool)
    # In bands, the interpolated floats stay in the cache, however large the photo is.
    rows = max(1, _BAND_PIXELS // mask.shape[1])
    for top in range(0, len(mask), rows):
        band = mask[top : top + rows]
        source = target._replace(y=target.y + top, height=len(band)).mapped(covers, grid)
        np.greater(resample(logits, source, Size.of(band.shape)), 0, out=band)
    region = Region.of(mask, target, score)
    return region and replace(region, logits=LogitMap(logits, covers))


def _argmax(planes: np.ndarray, among: Sequence[int], window: Box, size: Size) -> np.ndarray:
    """One plane at a time, so that memory does not grow with their number."""
    best, winners = np.full(size[::-1], -np.inf, np.float32), np.zeros(size[::-1], np.uint8)
    for index in among:
        plane = resample(planes[index], window, size)
        winners[plane > best] = index
        np.maximum(best, plane, out=best)
    return winners
