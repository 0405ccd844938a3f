"""Masks as image files."""

from pathlib import Path

import cv2
import numpy as np
from PIL import ImageOps

from lesion_core.errors import ImageError
from lesion_core.io.images import open_image

# Levels this dark cannot be seen, so they number objects (0/1, or 0, 1, 2) instead of shading them.
_MAX_OBJECT_NUMBER = 63
_NOISE = 16
_PLATEAU_SHARE = 0.55


def read_mask(path: Path) -> np.ndarray:
    """Booleans from 0/1, 0/255, palette, colour or alpha. Soft edges split at the midpoint."""
    with open_image(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "1":
            # Pillow's booleans are bytes of 255, which OpenCV and `view` would misread.
            return np.asarray(image).view(np.uint8) > 0
        is_lossy = image.format == "JPEG"
        if len(image.getbands()) == 1 and image.mode != "P":
            levels = np.asarray(image)
        else:
            levels = _visible_levels(np.asarray(image.convert("RGBA")))
    darkest, brightest = levels.min(), levels.max()
    if darkest < brightest:  # the background need not be 0
        levels, brightest = levels - darkest, brightest - darkest
    if levels.dtype.kind != "f" and brightest <= _MAX_OBJECT_NUMBER:
        return levels > (brightest / 2 if is_lossy else 0)
    if not is_lossy and _is_numbered_with_void(levels):
        return (levels > 0) & (levels < brightest)
    return levels > _threshold(levels, brightest / 2, is_lossy)


def _is_numbered_with_void(levels: np.ndarray) -> bool:
    """As in Pascal VOC, where 255 marks a border that belongs to neither side."""
    if levels.dtype != np.uint8:
        return False
    counts = cv2.calcHist([levels], [0], None, [256], [0, 256]).ravel()
    return bool(
        counts[255] and not counts[_NOISE:255].any() and counts[1:_NOISE].sum() > counts[255]
    )


def _threshold(levels: np.ndarray, midpoint: float, is_lossy: bool) -> float:
    """Dim pixels on slopes are soft edges. In plateaus, they are objects of a darker colour."""
    dim = (levels > _NOISE) & (levels <= midpoint)
    if not dim.any():
        return midpoint
    slopes = cv2.morphologyEx(levels.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((3, 3)))
    plateaus = levels[dim & (slopes <= (_NOISE / 2 if is_lossy else 0))]
    if plateaus.size < _PLATEAU_SHARE * np.count_nonzero(dim):
        return midpoint
    return float(np.median(plateaus)) / 2 if is_lossy else 0


def _visible_levels(rgba: np.ndarray) -> np.ndarray:
    red, green, blue, alpha = cv2.split(rgba)
    brightness = np.maximum.reduce([red, green, blue])
    if alpha.all() and brightness.min() > _NOISE and np.ptp(rgba[..., :3], axis=2).max() > _NOISE:
        return _unlike_background(rgba[..., :3])
    visible = np.minimum(brightness, alpha)
    painted_black_on_clear = not visible.any() and not alpha.all()
    return alpha if painted_black_on_clear else visible


def _unlike_background(rgb: np.ndarray) -> np.ndarray:
    """With no black, the background is white paper, or the dark end of a colour map."""
    colours = rgb.reshape(-1, 3).astype(np.int16)
    if not np.ptp(colours, axis=0).any():
        raise ImageError("it is all one colour: save it as black, or white if all is lesion")
    total = colours.sum(1)
    background = colours[total.argmax() if total.max() > 3 * (255 - _NOISE) else total.argmin()]
    return np.abs(colours - background).max(1).astype(np.uint8).reshape(rgb.shape[:2])


def encode_mask(mask: np.ndarray) -> bytes:
    """A 1-bit PNG: black and white to every reader, and an eighth of the bytes to compress."""
    return cv2.imencode(".png", mask.view(np.uint8), [cv2.IMWRITE_PNG_BILEVEL, 1])[1].tobytes()
