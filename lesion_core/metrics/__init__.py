"""Scores of a predicted mask against a reference."""

import numpy as np

from lesion_core.metrics.bootstrap import Estimate, bootstrap_mean
from lesion_core.metrics.overlap import Counts
from lesion_core.metrics.surface import surface_distances

__all__ = ["Counts", "Estimate", "bootstrap_mean", "score_image", "surface_distances"]

JACCARD_THRESHOLD = 0.65


def score_image(
    predicted: np.ndarray, reference: np.ndarray, ignored: np.ndarray | None = None
) -> tuple[Counts, dict[str, float]]:
    """Any value but 0 is lesion. The `ignored` pixels count in no score."""
    predicted, reference = (np.asarray(mask, bool) for mask in (predicted, reference))
    if ignored is not None:
        ignored = np.asarray(ignored, bool)
        predicted, reference = predicted & ~ignored, reference & ~ignored
    counts = Counts.of(predicted, reference, ignored)
    scores = counts.ratios()
    jaccard = scores["jaccard"]
    scores["thresholded_jaccard"] = jaccard if jaccard >= JACCARD_THRESHOLD else 0.0
    distances = surface_distances(predicted, reference)
    scores["assd"] = float(distances.mean())
    scores["hd95"] = float(np.percentile(distances, 95))
    return counts, scores
