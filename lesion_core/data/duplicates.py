"""The same picture under several names, also after it was resized or compressed again."""

from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from lesion_core.types.geometry import Size
from lesion_core.types.image import resize

_THUMBNAIL = Size(32, 32)
# Root mean square differences: in grey levels, and as a share of the picture's own contrast.
_MAX_DIFFERENCE, _MAX_SHARE = 1.5, 0.06
_BLOCK = 256
_Thing = TypeVar("_Thing", bound=Hashable)


def thumbnail(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(resize(pixels, _THUMBNAIL), cv2.COLOR_RGB2GRAY).ravel()


def find_duplicates(thumbnails: Mapping[Path, np.ndarray]) -> list[list[Path]]:
    """Twins have the same brightness, so each picture is compared with few others."""
    paths = sorted(thumbnails, key=lambda path: thumbnails[path].mean())
    means = np.array([thumbnails[path].mean() for path in paths])
    stacked = np.array([thumbnails[path] for path in paths])
    pairs = []
    for start in range(0, len(paths), _BLOCK):
        brightest = means[start : start + _BLOCK][-1] + _MAX_DIFFERENCE
        near = stacked[start : np.searchsorted(means, brightest, "right")].astype(np.float32)
        near -= np.float32(round(means[start]))  # small numbers keep the squares below exact
        block, squares = near[:_BLOCK], (near**2).sum(1)
        errors = (squares[:_BLOCK, None] + squares - 2 * block @ near.T) / near.shape[1]
        limits = np.minimum(_MAX_DIFFERENCE, _MAX_SHARE * block.std(1)) ** 2
        twins = np.argwhere(np.triu(errors <= limits[:, None], 1))
        pairs += [(paths[start + a], paths[start + b]) for a, b in twins]
    return sorted(sorted(group) for group in merge_overlapping(pairs))


def merge_overlapping(sets: Iterable[Iterable[_Thing]]) -> list[set[_Thing]]:
    """Join every two sets that share a member."""
    home: dict[_Thing, set[_Thing]] = {}
    for members in sets:
        found = sorted((home.setdefault(member, {member}) for member in members), key=len)
        for smaller in found[:-1]:
            if smaller is not found[-1]:
                found[-1] |= smaller
                home.update(dict.fromkeys(smaller, found[-1]))
    return list({id(group): group for group in home.values()}.values())
