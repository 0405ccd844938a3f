"""Bitmaps that a label file stores as runs."""

import numpy as np

from lesion_core.io.images import MAX_MEGAPIXELS
from lesion_core.types.geometry import Size


def expand_runs(values: np.ndarray, lengths: np.ndarray, size: Size) -> np.ndarray:
    """Row by row."""
    if size.frame.area > MAX_MEGAPIXELS * 1e6:
        raise ValueError(f"a mask is larger than the limit of {MAX_MEGAPIXELS} megapixels")
    if lengths.sum(dtype=float) != size.frame.area:
        raise ValueError(f"the runs of a mask do not fill its {size} pixels")
    return np.repeat(values, lengths).reshape(size.height, size.width)
