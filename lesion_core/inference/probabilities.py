"""Each pixel's probability at the image's own size, from the logits that a pipeline kept."""

from collections.abc import Iterable

import numpy as np

from lesion_core.inference.confidence import logit, sigmoid
from lesion_core.inference.regions import resample
from lesion_core.types.geometry import Box, Size
from lesion_core.types.segmentation import LogitMap

_MARGIN = 1e-3  # in logits


def probabilities(threshold: float, maps: Iterable[LogitMap], mask: np.ndarray) -> np.ndarray:
    """Above `threshold` exactly within `mask`: where the network was overruled, only just."""
    size = Size.of(mask.shape)
    logits = np.full(mask.shape, -np.inf, np.float32)
    for values, covers in maps:
        if not (target := Box.from_corners(*map(round, covers.corners)).clipped(size)).is_empty:
            window, part = target.mapped(covers, Size.of(values.shape).frame), logits[target.slices]
            np.maximum(part, resample(values, window, Size.of(part.shape)), out=part)
    np.maximum(logits, _MARGIN, out=logits, where=mask)
    np.minimum(logits, -_MARGIN, out=logits, where=~mask)
    return sigmoid(logits + np.float32(logit(threshold)))
