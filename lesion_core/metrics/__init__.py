"""Scores of a predicted mask against a reference."""

import numpy as np

from lesion_core.errors import UsageError
from lesion_core.metrics.bootstrap import Estimate, bootstrap_mean
from lesion_core.metrics.detection import LesionCounts
from lesion_core.metrics.overlap import Counts
from lesion_core.metrics.surface import PIXELS, surface_distances
from lesion_core.types.scale import Spacing

__all__ = [
    "Counts",
    "Estimate",
    "LesionCounts",
    "bootstrap_mean",
    "score_image",
    "surface_distances",
]

JACCARD_THRESHOLD = 0.65


def score_image(
    predicted: np.ndarray,
    reference: np.ndarray,
    ignored: np.ndarray | None = None,
    spacing: Spacing | None = None,
) -> tuple[Counts, dict[str, float]]:
    """Any integer but 0 is lesion, and so is a probability above one half.

    The `ignored` pixels count in no score. With a `spacing`, distances are in millimetres too.
    """
    predicted, reference = _as_mask(predicted), _as_mask(reference)
    if predicted.shape != reference.shape or reference.ndim != 2:
        raise UsageError(
            f"expected two masks of height x width, not {predicted.shape} and {reference.shape}"
        )
    if ignored is not None:
        ignored = np.asarray(ignored, bool)
        predicted, reference = predicted & ~ignored, reference & ~ignored
    counts = Counts.of(predicted, reference, ignored)
    scores = counts.ratios()
    jaccard = scores["jaccard"]
    scores["thresholded_jaccard"] = jaccard if jaccard >= JACCARD_THRESHOLD else 0.0
    for unit, lengths in {"": PIXELS, "_mm": spacing}.items():
        if lengths:
            distances = surface_distances(predicted, reference, lengths)
            scores[f"assd{unit}"] = float(distances.mean())
            scores[f"hd95{unit}"] = float(np.percentile(distances, 95))
    return counts, scores


def _as_mask(values: np.ndarray) -> np.ndarray:
    """Pillow's booleans are bytes of 255, so they too are compared."""
    values = np.asarray(values)
    if values.dtype.kind == "f":
        return values > 0.5
    return (values.view(np.uint8) if values.dtype == bool else values) != 0
