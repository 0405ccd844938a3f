"""Distances between two masks' borders."""

import cv2
import numpy as np

from lesion_core.types.masks import mask_box

_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def surface_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """From each border pixel of either mask to the other's border, in pixels.

    Two empty masks are 0 apart. One empty mask is the image's diagonal away from any other, so
    that a miss worsens a mean instead of dropping out of it.
    """
    if not (first.any() and second.any()):
        return np.array([np.hypot(*first.shape) if first.any() or second.any() else 0.0])
    window = mask_box(first | second).slices
    a, b = _border(first[window]), _border(second[window])
    return np.concatenate([_distance_to(b)[a], _distance_to(a)[b]]).astype(np.float64)


def _border(mask: np.ndarray) -> np.ndarray:
    interior = cv2.erode(mask.astype(np.uint8), _CROSS, borderValue=(0,))
    return mask & (interior == 0)


def _distance_to(border: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~border).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
