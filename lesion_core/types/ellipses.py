"""The ellipse in a box: the best guess at a mask that looks at no pixel."""

from collections.abc import Iterable

import cv2
import numpy as np

from lesion_core.types.geometry import Box, Size

_GAP = np.ones((7, 7), np.uint8)


def ellipse_depth(box: Box, size: Size) -> np.ndarray:
    """Per pixel: 1 at the box's centre, 0 on its inscribed ellipse, and negative beyond."""
    x, y = (
        (np.arange(side, dtype=np.float32) + 0.5 - centre) * 2 / extent
        for side, centre, extent in zip(size, box.centre, box[2:], strict=True)
    )
    return 1 - np.hypot(x, y[:, None])


def draw_ellipses(boxes: Iterable[Box], size: Size) -> np.ndarray:
    """A mask from which the boxes can be read back, also after it is turned.

    A turned ellipse gives a tight box, where a turned rectangle would give a swollen one.
    """
    mask = np.zeros((size.height, size.width), bool)
    for box in sorted(boxes, key=lambda box: -box.area):
        ellipse = ellipse_depth(box, size) > 0
        mask &= cv2.dilate(ellipse.view(np.uint8), _GAP) == 0  # so that neighbours stay apart
        mask |= ellipse
    return mask
