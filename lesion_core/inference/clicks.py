"""Simulated clicks, for training and scoring a promptable model."""

import cv2
import numpy as np
from numpy.random import Generator

from lesion_core.types.masks import mask_box

_MIN_DEPTH = 0.4  # of the deepest point's, for a click that is not placed with care


def next_click(
    predicted: np.ndarray, true: np.ndarray, random: Generator | None = None
) -> tuple[tuple[int, int], int] | None:
    """A point and its label: that of the largest error which is farthest from the error's border.

    With `random`, any point well inside an error. None if the masks are the same.
    """
    if (window := mask_box(predicted != true)).is_empty:
        return None
    ours, theirs = (np.pad(mask[window.slices], 1) for mask in (predicted, true))
    errors = [(ours & ~theirs).view(np.uint8), (theirs & ~ours).view(np.uint8)]
    if random:
        depths = np.stack([cv2.distanceTransform(error, cv2.DIST_L2, 5) for error in errors])
        deep = np.argwhere(depths >= _MIN_DEPTH * depths.max())
        label, y, x = deep[random.integers(len(deep))]
    else:
        largest = [_largest_component(error) for error in errors]
        label = np.argmax([np.count_nonzero(part) for part in largest])
        depth = cv2.distanceTransform(largest[label], cv2.DIST_L2, 5)
        y, x = np.unravel_index(depth.argmax(), depth.shape)
    return (int(window.x + x - 1), int(window.y + y - 1)), int(label)


def _largest_component(mask: np.ndarray) -> np.ndarray:
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    if count == 1:
        return mask
    return (labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()).view(np.uint8)
