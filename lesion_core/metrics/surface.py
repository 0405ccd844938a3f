"""Distances between two masks' borders."""

import cv2
import numpy as np

from lesion_core.types.masks import mask_box
from lesion_core.types.scale import Spacing

_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_EXACT_KD_TREE = 4
PIXELS = Spacing(1, 1)


def surface_distances(
    first: np.ndarray, second: np.ndarray, spacing: Spacing = PIXELS
) -> np.ndarray:
    """From each border pixel of either mask to the other's border, in the unit of `spacing`.

    Two empty masks are 0 apart. One empty mask is the image's diagonal away from any other, so
    that a miss worsens a mean instead of dropping out of it.
    """
    if not (first.any() and second.any()):
        diagonal = np.hypot(*np.multiply(first.shape[::-1], spacing))
        return np.array([diagonal if first.any() or second.any() else 0.0])
    a, b = (_border_points(mask) * spacing for mask in (first, second))
    return np.concatenate([_to_nearest(a, b), _to_nearest(b, a)])


def _border_points(mask: np.ndarray) -> np.ndarray:
    box = mask_box(mask)
    pixels = mask[box.slices].astype(np.uint8)
    border = pixels - cv2.erode(pixels, _CROSS, borderValue=(0,))
    return cv2.findNonZero(border).reshape(-1, 2) + box[:2]


def _to_nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A distance transform would visit every pixel, and knows square ones only."""
    searched = others.astype(np.float32)
    tree = cv2.flann.Index(searched, {"algorithm": _EXACT_KD_TREE})
    nearest = tree.knnSearch(points.astype(np.float32), 1, params={})[0].ravel()
    return np.linalg.norm(points - others[nearest.astype(int)], axis=1)
