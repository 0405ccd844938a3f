"""Confidence intervals of a mean score."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_DRAWS, _DRAWS_AT_ONCE = 2000, 100


class Estimate(NamedTuple):
    """A mean with its 95% interval."""

    mean: float
    low: float
    high: float


def bootstrap_mean(values: Sequence[float]) -> Estimate:
    """The percentile bootstrap over images, seeded so that a report repeats."""
    sample, random = np.asarray(values), np.random.default_rng(0)
    shape = _DRAWS_AT_ONCE, len(sample)
    means = [random.choice(sample, shape).mean(1) for _ in range(_DRAWS // _DRAWS_AT_ONCE)]
    low, high = np.percentile(means, [2.5, 97.5]).tolist()
    return Estimate(float(sample.mean()), low, high)
