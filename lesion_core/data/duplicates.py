"""The same image under several names, also resized, compressed again, flipped or rotated."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
import PIL.Image

from lesion_core.types.geometry import Size
from lesion_core.types.image import RgbImage

THUMBNAIL = Size(32, 32)
GLANCE = Size(128, 128)  # as much of an image as need be decoded for a thumbnail
# In grey levels, between smoothed thumbnails: root mean square, and at any one pixel.
MAX_DIFFERENCE, _MAX_LOCAL_DIFFERENCE = 2.0, 12
# Copies of real photos and scans reach 0.988; other images of the same brightness stay far below.
MIN_CORRELATION = 0.98
# An image with hardly any detail to correlate may differ by this fraction of its contrast.
_MAX_FRACTION = 0.05
_BLOCK = 256
_Member = TypeVar("_Member", bound=Hashable)


def thumbnail(image: RgbImage) -> np.ndarray:
    """Grey. A JPEG that was reduced as it decoded has a last row and column that overhang."""
    grey = PIL.Image.fromarray(cv2.cvtColor(image.pixels, cv2.COLOR_RGB2GRAY))
    scale = round(image.size.width / grey.width)
    width, height = (min(a / scale, b) for a, b in zip(image.size, grey.size, strict=True))
    return np.asarray(
        grey.resize(THUMBNAIL, PIL.Image.Resampling.BILINEAR, (0, 0, width, height), reducing_gap=4)
    )


def orientations(layers: np.ndarray) -> list[np.ndarray]:
    """The eight flips and quarter turns of the last two axes."""
    mirrored = (layers, layers[..., ::-1])
    return [np.rot90(side, turns, (-2, -1)) for side in mirrored for turns in range(4)]


def smooth_and_detail(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A thumbnail without the noise of resampling, and that without its broad shading."""
    smooth = _blurred(pixels, 0.8)
    return smooth, smooth - _blurred(pixels, 2)


def find_duplicates(thumbnails: Mapping[Path, np.ndarray]) -> list[list[Path]]:
    identical = defaultdict(list)
    for path, pixels in thumbnails.items():
        identical[pixels.tobytes()].append(path)
    paths = sorted((group[0] for group in identical.values()), key=lambda p: thumbnails[p].mean())
    alike = ([paths[n] for n in group] for group in _alike([thumbnails[path] for path in paths]))
    groups = merge_overlapping([*identical.values(), *alike])
    return sorted(sorted(group) for group in groups if len(group) > 1)


def merge_overlapping(sets: Iterable[Iterable[_Member]]) -> list[set[_Member]]:
    """Join every two sets that share a member."""
    home: dict[_Member, set[_Member]] = {}
    for members in sets:
        found = sorted((home.setdefault(member, {member}) for member in members), key=len)
        for smaller in found[:-1]:
            if smaller is not found[-1]:
                found[-1] |= smaller
                home.update(dict.fromkeys(smaller, found[-1]))
    return list({id(group): group for group in home.values()}.values())


def _alike(thumbnails: list[np.ndarray]) -> Iterator[list[int]]:
    """Each thumbnail's place with those of its copies. They come in order of brightness."""
    layers = np.array([smooth_and_detail(pixels) for pixels in thumbnails], np.float32)
    smooth, detail = layers.reshape(-1, 2, *THUMBNAIL).swapaxes(0, 1)
    lead = np.arange(len(smooth))  # the first that each was found to copy
    for number, orientation, near in _candidates(smooth):
        if not (near := near[lead[near] != lead[number]]).size:
            continue
        difference = orientations(smooth[number])[orientation] - smooth[near]
        error = np.sqrt((difference**2).mean((1, 2)))
        own = orientations(detail[number])[orientation]
        norms = np.linalg.norm(own) * np.linalg.norm(detail[near], axis=(1, 2))
        correlates = (own * detail[near]).sum((1, 2)) > MIN_CORRELATION * norms
        copies = near[
            (error <= MAX_DIFFERENCE)
            & (np.abs(difference).max((1, 2)) <= _MAX_LOCAL_DIFFERENCE)
            & (correlates | (error <= _MAX_FRACTION * smooth[number].std()))
        ]
        lead[copies] = lead[number]
        yield [number, *copies.tolist()]


def _candidates(smooth: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each place, in an orientation, with the later ones that look the same at a quarter size."""
    if not len(smooth):
        return
    coarse, means = smooth.reshape(-1, 8, 4, 8, 4).mean((2, 4)), smooth.mean((1, 2))
    for start in range(0, len(smooth), _BLOCK):
        brightest = means[start : start + _BLOCK].max() + MAX_DIFFERENCE
        # Small numbers keep the squares below exact.
        near = coarse[start : np.searchsorted(means, brightest, "right")] - means[start]
        flat, squares = near.reshape(len(near), -1), (near**2).sum((1, 2))
        for orientation, block in enumerate(orientations(near[:_BLOCK])):
            errors = squares[:_BLOCK, None] + squares - 2 * block.reshape(len(block), -1) @ flat.T
            is_close = np.triu(errors <= MAX_DIFFERENCE**2 * flat.shape[1], 1)
            for row in np.flatnonzero(is_close.any(1)).tolist():
                yield start + row, orientation, start + np.flatnonzero(is_close[row])


def _blurred(pixels: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), sigma)
