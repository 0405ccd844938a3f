"""Scoring a network through the pipeline that will be deployed."""

from collections.abc import Iterable

import numpy as np

from lesion_core.inference import build_pipeline
from lesion_core.metrics import Counts
from lesion_core.nets.base import Network
from lesion_core.spec.model import ModelSpec
from lesion_core.types.image import RgbImage


def score(
    network: Network, spec: ModelSpec, samples: Iterable[tuple[RgbImage, np.ndarray]]
) -> tuple[float, float]:
    """Mean Jaccard and Dice, against masks of 0 to 255.

    Where the labels are boxes, it is the ellipses in the found and the true boxes that overlap.
    """
    spec = spec.refined(stop_after="ellipse") if spec.refinement else spec
    pipeline = build_pipeline(spec, network.graphs(spec.input_size))
    ratios = [Counts.of(pipeline(picture).mask, mask > 127).ratios() for picture, mask in samples]
    jaccard, dice = np.mean([(r["jaccard"], r["dice"]) for r in ratios], axis=0).tolist()
    return jaccard, dice


def name_scores(split: str, spec: ModelSpec, jaccard: float, dice: float) -> dict[str, float]:
    prefix = f"{split}_box" if spec.training_data.labels == "boxes" else split
    return {f"{prefix}_jaccard": round(jaccard, 4), f"{prefix}_dice": round(dice, 4)}
