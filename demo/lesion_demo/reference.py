"""The reference mask that a visitor gives, to score the models against."""

from pathlib import Path

import numpy as np

from lesion_edge import ImageError, LabelMap, Size, decode, read_label_map

_SAMPLES = 96  # along the longer side
_MAX_SHADING = 48  # levels of 255 between two samples; a mask's are equal, but across a border
_MAX_SHADED_FRACTION = 0.25


def read_reference(path: Path, size: Size) -> LabelMap:
    decoded = decode(path)
    if _is_photo(decoded.values):
        raise ImageError("it looks like a photo, where a mask has a few flat colours")
    if decoded.size != size:
        raise ImageError(f"it is {decoded.size}, but the image is {size}")
    return read_label_map(path)


def _is_photo(values: np.ndarray) -> bool:
    step = max(1, max(values.shape[:2]) // _SAMPLES)
    samples = np.atleast_3d(values)[::step, ::step].astype(np.float32)
    steps = np.abs(np.diff(samples, axis=1)).max(2)
    is_small = steps < _MAX_SHADING * max(1, float(samples.max()) / 255)
    return float(np.mean((steps > 0) & is_small)) > _MAX_SHADED_FRACTION
