"""Predictions saved as probabilities, which no file's own brightest pixel may rescale."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ImageOps

from lesion_core.io.images import open_image
from lesion_core.io.labels.mask_encoding import read_alone
from lesion_core.io.labels.mask_pixels import MAX_NUMBER, WHITE
from lesion_core.parallel import each_image
from lesion_core.types.intensity import on_black
from lesion_core.types.label_map import LabelMap

_MOST_CLASS_LEVELS = 8


class _Levels(NamedTuple):
    """Of one file."""

    low: float
    high: float
    distinct: int
    is_float: bool
    is_graded: bool


@dataclass(frozen=True)
class ProbabilityMaps:
    """How a set of them is read. It is decided once, for all of them."""

    certain: float | None  # the level that stands for 1, or None for logits

    @classmethod
    def among(
        cls, paths: Sequence[Path], class_levels: Collection[int] = ()
    ) -> ProbabilityMaps | None:
        """None if the files are masks. `class_levels` are greys that are known to mean a class."""
        files = [found for _, found in each_image(_survey, paths) if isinstance(found, _Levels)]
        # Neither a class's number nor bright: a lesion that is less likely than not.
        is_dim = all(file.distinct <= 2 for file in files) and any(
            MAX_NUMBER < file.high < WHITE / 2 and file.high not in class_levels for file in files
        )
        if not (is_dim or any(file.is_graded for file in files)):
            return None
        floats, highest = [f for f in files if f.is_float], max(file.high for file in files)
        if any(file.low < -1 for file in floats):
            return cls(None)
        return cls(1 if floats and highest < 2 else WHITE if highest <= WHITE else 2**16 - 1)

    def read(self, path: Path, threshold: float = 0.5) -> LabelMap:
        if (levels := _grey_levels(path)) is None:
            return read_alone(path)
        return LabelMap((levels > self.level_of(threshold)).view(np.uint8))

    def level_of(self, probability: float) -> float:
        if self.certain:
            return probability * self.certain
        return math.log(probability / (1 - probability))


def _grey_levels(path: Path) -> np.ndarray | None:
    """None for a file of colours, or of one bit."""
    with open_image(path) as image:
        if image.mode == "1":
            return None
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode != "P" and len(image.getbands()) == 1:
            return np.nan_to_num(np.asarray(image))
        red, green, blue = on_black(np.asarray(image.convert("RGBA"))).transpose(2, 0, 1)
    return red if np.array_equal(red, green) and np.array_equal(red, blue) else None


def _survey(path: Path) -> _Levels | None:
    if (levels := _grey_levels(path)) is None:
        return None
    flat = levels.ravel()
    starts = np.flatnonzero(np.concatenate([[True], flat[1:] != flat[:-1]]))
    runs = flat[starts].astype(np.float32)
    distinct, rises = np.unique(runs), np.diff(runs) > 0
    # Numbered regions are wide, and stand on the background. Probabilities slope, or are noisy.
    slopes, specks = rises[1:] == rises[:-1], np.diff(starts) == 1
    is_graded = (distinct % 1).any() or (
        len(distinct) > _MOST_CLASS_LEVELS and max(slopes.mean(), specks.mean()) > 0.5
    )
    is_float = levels.dtype.kind == "f"
    return _Levels(
        float(distinct[0]), float(distinct[-1]), len(distinct), is_float, bool(is_graded)
    )
