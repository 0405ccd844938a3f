"""From pixel values of any range, with or without alpha, to 8 bits."""

from typing import NamedTuple

import cv2
import numpy as np

_WHITES = (1, 255, 4095, 65535)  # of fractions, and of 8, 12 and 16 bits
# Resampling and sharpening leave floats this far beyond their range, as a fraction of it.
_OVERSHOOT = 0.25
# Floats that fill less of a usual range than this were not meant for it.
_LEAST_FILL = 1 / 8
_OUTLIER_FRACTION = 0.001
_SAMPLES = 100_000


class Window(NamedTuple):
    """The values that become black and white."""

    low: float
    high: float


def to_8_bits(values: np.ndarray, window: Window | None = None) -> np.ndarray:
    """Through `window`, or through the one that the values suggest. NaN and infinity count as 0."""
    if values.dtype == np.uint8 and not window:
        return values
    finite = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    low, high = window or _likely_window(finite, values.dtype.kind == "f")
    return ((finite - low) * (256 / (high - low))).clip(0, 255).astype(np.uint8)


def _likely_window(values: np.ndarray, is_float: bool) -> Window:
    """The usual range that holds the values or, where none does, their own, as viewers do."""
    low, high = _bulk(values)
    overshoot, least_fill = (_OVERSHOOT, _LEAST_FILL) if is_float else (0, 0)
    for white in _WHITES:
        if low >= -overshoot * high and least_fill * white <= high <= (1 + overshoot) * white:
            return Window(0, white)
    span = high - low or np.inf
    kept = values[(values >= low - span) & (values <= high + span)]
    low, high = float(kept.min()), float(kept.max())
    return Window(low, high if high > low else low + 1)


def _bulk(values: np.ndarray) -> Window:
    """The range of the values, but for outliers and for the zeros that pad an image."""
    present = values[values != 0]
    sample = np.sort(present[:: 1 + present.size // _SAMPLES])
    outliers = int(_OUTLIER_FRACTION * sample.size)
    return Window(*sample[[outliers, -1 - outliers]].tolist()) if sample.size else Window(0, 0)


def on_black(values: np.ndarray) -> np.ndarray:
    """RGBA composited on black, in its own type. Other values are returned as they are."""
    if values.shape[2:] != (4,):
        return values
    if values.dtype == np.uint8:
        return cv2.cvtColor(cv2.cvtColor(values, cv2.COLOR_RGBA2mRGBA), cv2.COLOR_RGBA2RGB)
    alpha = np.nan_to_num(values[..., 3:].astype(np.float32))
    highest = float(alpha.max())
    opaque = next((white for white in _WHITES if highest <= (1 + _OVERSHOOT) * white), highest)
    return (values[..., :3] * (alpha / opaque).clip(0, 1)).astype(values.dtype)
