"""Running a network over an image that is too detailed to be shrunk to its input."""

import math
from collections.abc import Callable
from itertools import product

import numpy as np

from lesion_core.types.geometry import Box, Size

OVERLAP = 0.25


def pad_to(pixels: np.ndarray, size: Size) -> np.ndarray:
    """Mirror an image to the right and down, until it is at least `size`."""
    rows, columns = max(0, size.height - pixels.shape[0]), max(0, size.width - pixels.shape[1])
    margins = [(0, rows), (0, columns), (0, 0)][: pixels.ndim]
    return np.pad(pixels, margins, "symmetric") if rows or columns else pixels


def blend_tiles(
    pixels: np.ndarray, tile: Size, run: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Planes of logits for all of `pixels`."""
    padded = pad_to(pixels, tile)
    weight = tile_weights(tile)
    total, weights = None, np.zeros(padded.shape[:2], np.float32)
    for x, y in product(*map(_starts, Size.of(padded.shape), tile)):
        rows, columns = Box(x, y, *tile).slices
        planes = run(np.ascontiguousarray(padded[rows, columns]))
        if total is None:
            total = np.zeros((len(planes), *weights.shape), np.float32)
        total[:, rows, columns] += weight * planes
        weights[rows, columns] += weight
    assert total is not None
    total /= weights
    return np.ascontiguousarray(total[:, : pixels.shape[0], : pixels.shape[1]])


def tile_weights(tile: Size) -> np.ndarray:
    """A tile counts least at its rim, where it saw least."""
    return np.outer(*(np.hanning(side + 2)[1:-1].astype(np.float32) for side in tile[::-1]))


def _starts(length: int, tile: int) -> list[int]:
    count = 1 + math.ceil((length - tile) / (tile * (1 - OVERLAP)))
    return np.linspace(0, length - tile, count).round().astype(int).tolist()
