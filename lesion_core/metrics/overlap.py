"""Overlap of a predicted mask with a reference: count first, reduce by name."""

from __future__ import annotations

from dataclasses import astuple, dataclass

import numpy as np


@dataclass(frozen=True)
class Counts:
    """Pixel counts of one image, or summed over many. A ratio with nothing to count is 1."""

    tp: int = 0
    fp: int = 0
    fn: int = 0
    tn: int = 0

    @classmethod
    def of(
        cls, predicted: np.ndarray, reference: np.ndarray, ignored: np.ndarray | None = None
    ) -> Counts:
        """Of two boolean masks, outside the `ignored` pixels."""
        if ignored is not None:
            predicted, reference = predicted[~ignored], reference[~ignored]
        tp = int(np.count_nonzero(predicted & reference))
        fp = int(np.count_nonzero(predicted)) - tp
        fn = int(np.count_nonzero(reference)) - tp
        return cls(tp, fp, fn, reference.size - tp - fp - fn)

    def __add__(self, other: Counts) -> Counts:
        return Counts(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def ratios(self) -> dict[str, float]:
        wrong = self.fp + self.fn
        return {
            "dice": fraction_right(2 * self.tp, wrong),
            "jaccard": fraction_right(self.tp, wrong),
            "sensitivity": fraction_right(self.tp, self.fn),
            "specificity": fraction_right(self.tn, self.fp),
            "accuracy": fraction_right(self.tp + self.tn, wrong),
        }


def fraction_right(right: int, wrong: int) -> float:
    return right / (right + wrong) if right + wrong else 1.0
