"""Keeping a lesion's mask from frame to frame while the pixels under it differ only by noise."""

from dataclasses import replace

import cv2
import numpy as np

from lesion_core.types.geometry import Size
from lesion_core.types.image import resize
from lesion_core.types.segmentation import Region, Segmentation

_THUMBNAIL_SIDE = 192
_BLUR_PIXELS = 9  # of the frame, at least, are averaged along each axis
# In levels of 255. A change exceeds the least by a multiple of the noise, or exceeds the most.
_LEAST_CHANGE, _NOISE_FACTOR, _MOST_CHANGE = 5, 7, 18
_NEW_SCENE = 0.25  # of the frame has changed
_PATIENCE = 10  # frames in a row in which the model may count the lesions otherwise


def thumbnail(rgb: np.ndarray) -> np.ndarray:
    """From a sample of the pixels, since aliasing keeps still when the scene does."""
    size = Size.of(rgb.shape).within(_THUMBNAIL_SIDE)
    small = resize(cv2.resize(rgb, size.scaled(2)), size)
    side = max(3, round(_BLUR_PIXELS * len(small) / len(rgb)))
    return cv2.blur(small, (side, side))


class Stabiliser:
    """Call it with each frame in turn. What moves gets that frame's own mask, with no lag."""

    def __init__(self) -> None:
        self._last: Segmentation | None = None
        # Each pixel as it was when the masks there were made, so that a slow drift adds up.
        self._reference = np.empty(0, np.uint8)
        self._disagreements = 0

    def __call__(self, thumbnail: np.ndarray, result: Segmentation) -> Segmentation:
        stable = self._merged(thumbnail, result)
        differs = stable is not None and len(stable.regions) != len(result.regions)
        self._disagreements = self._disagreements + 1 if differs else 0
        if stable is None or self._disagreements >= _PATIENCE:
            stable, self._reference, self._disagreements = result, thumbnail.copy(), 0
        self._last = stable
        return stable

    def _merged(self, thumbnail: np.ndarray, result: Segmentation) -> Segmentation | None:
        """The last regions where nothing has changed, and the new ones elsewhere."""
        if not (last := self._last) or last.size != result.size:
            return None
        difference = cv2.absdiff(thumbnail, self._reference)
        limit = min(_LEAST_CHANGE + _NOISE_FACTOR * max(cv2.mean(difference)), _MOST_CHANGE)
        changed = np.maximum.reduce(cv2.split(difference)) > limit
        if changed.mean() > _NEW_SCENE:
            return None
        grid = Size.of(changed.shape)
        still: dict[Region, tuple[slice, slice]] = {
            region: region.box.mapped(last.size.frame, grid.frame).padded(1, 1).clipped(grid).slices
            for region in [*last.regions, *result.regions]
        }
        # A change spreads over each box that it touches, so that no lesion is doubled or lost.
        while touched := [region for region, window in still.items() if changed[window].any()]:
            for region in touched:
                changed[still.pop(region)] = True
        cv2.copyTo(thumbnail, changed.view(np.uint8), self._reference)
        regions = [r for r in last.regions if r in still]
        regions += [r for r in result.regions if r not in still]
        # A result that stands whole keeps the measurements that it has.
        whole = (each for each in (last, result) if each.regions == regions)
        return next(whole, None) or replace(result, regions=regions)
