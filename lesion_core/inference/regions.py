"""From a small map of logits to regions of the full-size image."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from lesion_core.spec.model import PostProcessing
from lesion_core.types.geometry import Box, Size
from lesion_core.types.masks import mask_box

_LOGITS_PER_PIXEL = 4
_BAND_PIXELS = 200_000


@dataclass(frozen=True, eq=False)
class Region:
    """One lesion's pixels: `mask` covers `box`, and touches its four sides."""

    box: Box
    mask: np.ndarray
    score: float


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def fill_holes(mask: np.ndarray) -> np.ndarray:
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    filled = np.zeros(mask.shape, np.uint8)
    cv2.drawContours(filled, outlines, -1, (1,), cv2.FILLED)
    return filled.view(bool)


def confine(logits: np.ndarray, box: Box) -> np.ndarray:
    """Lower the logits so that nothing outside `box`, in their own pixels, is lesion."""
    left, top, right, bottom = box.corners
    y, x = (np.arange(side, dtype=np.float32) + 0.5 for side in logits.shape)
    depth = np.minimum(np.minimum(x - left, right - x), np.minimum(y - top, bottom - y)[:, None])
    return np.minimum(logits, _LOGITS_PER_PIXEL * depth, dtype=np.float32)


def find_regions(
    logits: np.ndarray, covers: Box, size: Size, rules: PostProcessing, smallest: float = 0
) -> list[Region]:
    """The lesions, largest first, in logits that span the box `covers` of an image of `size`.

    `smallest` is an area in the logits' own pixels.
    """
    grid = Size.of(logits.shape)
    _, labels, stats, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    kept = [i + 1 for i in np.argsort(-areas) if areas[i] >= smallest]
    regions = []
    for label in kept[:1] if rules.single_region else kept:
        window = Box(*stats[label, :4].tolist()).padded(1, 1).clipped(grid)
        inside = labels[window.slices] == label
        score = float(sigmoid(logits[window.slices][inside]).mean())
        if rules.fill_holes:
            inside = fill_holes(inside)
        # Flipping signs removes holes and neighbours, and leaves the outline where it was.
        margin = np.abs(logits[window.slices])
        own = np.where(inside, np.maximum(margin, 1e-3), -margin)
        if region := enlarge(own, window.mapped(grid.frame, covers), size, score):
            regions.append(region)
    return regions


def main_region(
    logits: np.ndarray, covers: Box, size: Size, fill: bool, score: float
) -> Region | None:
    """The one lesion in logits that were made for a single box."""
    rules = PostProcessing(single_region=True, fill_holes=fill)
    return next((replace(r, score=score) for r in find_regions(logits, covers, size, rules)), None)


def filled_box(box: Box, score: float) -> Region:
    return Region(box, np.ones((int(box.height), int(box.width)), bool), score)


def enlarge(logits: np.ndarray, covers: Box, size: Size, score: float) -> Region | None:
    """Interpolate before thresholding, for a smooth outline, and only where the lesion is."""
    target = Box.from_corners(*(round(edge) for edge in covers.corners)).clipped(size)
    if target.is_empty:
        return None
    grid = Size.of(logits.shape).frame
    mask = np.empty((int(target.height), int(target.width)), bool)
    # In bands, the interpolated floats stay in the cache, however large the photo is.
    rows = max(1, _BAND_PIXELS // mask.shape[1])
    for top in range(0, len(mask), rows):
        band = mask[top : top + rows]
        source = target._replace(y=target.y + top, height=len(band)).mapped(covers, grid)
        np.greater(resample(logits, source, Size.of(band.shape)), 0, out=band)
    tight = mask_box(mask)
    if tight.is_empty:
        return None
    box = tight._replace(x=target.x + tight.x, y=target.y + tight.y)
    return Region(box, mask[tight.slices], score)


def resample(values: np.ndarray, window: Box, size: Size) -> np.ndarray:
    """Interpolate `window`, which need not lie on whole pixels, to `size`."""
    step_x, step_y = window.width / size.width, window.height / size.height
    to_source = np.array(
        [[step_x, 0, window.x + (step_x - 1) / 2], [0, step_y, window.y + (step_y - 1) / 2]]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(values, to_source, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def paint(regions: list[Region], size: Size) -> np.ndarray:
    mask = np.zeros((size.height, size.width), bool)
    for first in regions[:1]:
        mask[first.box.slices] = first.mask  # reading fresh memory would fault every page twice
    for region in regions[1:]:
        mask[region.box.slices] |= region.mask
    return mask
