"""Fingerprints that recognise an image's copies, and from which it cannot be redrawn.

Each bit is the parity of a coarsely quantised random projection of the thumbnail (universal
quantisation). Bits agree between near-identical thumbnails, and are independent between any others.
"""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np

from lesion_core.data.duplicates import (
    GLANCE,
    MAX_DIFFERENCE,
    MIN_CORRELATION,
    THUMBNAIL,
    orientations,
    smooth_and_detail,
    thumbnail,
)
from lesion_core.io.images import read_rgb

# One half of a fingerprint is of the grey levels, and the other of the detail. Stored
# fingerprints depend on every constant and step here.
_HALF_BITS = 192
FINGERPRINT_BYTES = 2 * _HALF_BITS // 8
_PIXELS = THUMBNAIL.width * THUMBNAIL.height
_DETAIL_NOISE = 4  # the norm of what rounding and compression leave on a blank image
# A step of four times the distance that copies stay within flips a fifth of the bits there.
_STEP, _MAX_FLIPPED = 4, 0.25


def fingerprint(image: Path) -> np.ndarray:
    """Bytes: a row for each flip and quarter turn, the upright one first."""
    smooth, detail = smooth_and_detail(thumbnail(read_rgb(image, GLANCE)))
    # Each is scaled so that copies lie within 1 of each other.
    levels = smooth / (MAX_DIFFERENCE * np.sqrt(_PIXELS))
    decorrelated = np.linalg.norm(detail) * np.sqrt(2 - 2 * MIN_CORRELATION)
    detail = detail / max(decorrelated, _DETAIL_NOISE)
    layers = np.array([orientations(levels), orientations(detail)]).reshape(2, -1, _PIXELS)
    directions, offsets = _projections()
    cells = np.floor(layers @ directions / _STEP + offsets).astype(np.int64)
    return np.packbits(np.hstack(list(cells % 2 == 1)), axis=1)


class FingerprintSet:
    def __init__(self, joined: bytes) -> None:
        """`joined` is upright fingerprints, end to end."""
        self._signs = _signs(np.frombuffer(joined, np.uint8).reshape(-1, FINGERPRINT_BYTES))

    def __contains__(self, fingerprint: np.ndarray) -> bool:
        agreement = _signs(fingerprint) @ self._signs.swapaxes(1, 2) / _HALF_BITS
        return bool((agreement >= 1 - 2 * _MAX_FLIPPED).all(0).any())


def _signs(rows: np.ndarray) -> np.ndarray:
    """Halves x rows x bits, as -1 and 1, so that one product compares them all."""
    bits = np.unpackbits(rows, axis=1).reshape(-1, 2, _HALF_BITS).swapaxes(0, 1)
    return np.ascontiguousarray(bits, np.float32) * 2 - 1


@cache
def _projections() -> tuple[np.ndarray, np.ndarray]:
    """From a hash, since NumPy does not promise that a seed keeps its numbers."""
    drawn = hashlib.shake_128(b"lesion-toolkit").digest((_PIXELS + 1) * _HALF_BITS)
    numbers = np.frombuffer(drawn, np.uint8).reshape(-1, _HALF_BITS)
    return np.where(numbers[1:] < 128, -1, 1).astype(np.float32), numbers[0] / 128
