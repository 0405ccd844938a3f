"""Overlap of a predicted mask with a reference: count first, reduce by name."""

from __future__ import annotations

from dataclasses import astuple, dataclass

import numpy as np


@dataclass(frozen=True)
class Counts:
    """Pixel counts of one image, or summed over many. A ratio with nothing to count is 1."""

    hit: int = 0
    extra: int = 0
    missed: int = 0
    rejected: int = 0

    @classmethod
    def of(cls, predicted: np.ndarray, reference: np.ndarray) -> Counts:
        hit = int(np.count_nonzero(predicted & reference))
        extra = int(np.count_nonzero(predicted)) - hit
        missed = int(np.count_nonzero(reference)) - hit
        return cls(hit, extra, missed, reference.size - hit - extra - missed)

    def __add__(self, other: Counts) -> Counts:
        return Counts(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def ratios(self) -> dict[str, float]:
        wrong = self.extra + self.missed
        return {
            "dice": _fraction(2 * self.hit, wrong),
            "jaccard": _fraction(self.hit, wrong),
            "sensitivity": _fraction(self.hit, self.missed),
            "specificity": _fraction(self.rejected, self.extra),
            "accuracy": _fraction(self.hit + self.rejected, wrong),
        }


def _fraction(right: int, wrong: int) -> float:
    return right / (right + wrong) if right + wrong else 1.0
