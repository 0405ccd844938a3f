"""Scoring predictions over a data set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lesion_core.data import Labelled
from lesion_core.errors import ImageError
from lesion_core.io.labels.masks import read_mask
from lesion_core.metrics import Counts, Estimate, bootstrap_mean, score_image
from lesion_core.parallel import each_image
from lesion_core.types.geometry import Size
from lesion_core.types.masks import lesion_boxes
from lesion_edge.evaluation.predictions import find_predictions
from lesion_edge.segmenter import Segmenter

# Given an image and its reference mask, the mask to score.
Predictor = Callable[[Path, np.ndarray], np.ndarray]

METRIC_LABELS = {
    "dice": "Dice (F1)",
    "jaccard": "Jaccard",
    "thresholded_jaccard": "Thresholded Jaccard",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "accuracy": "Accuracy",
    "assd": "ASSD, pixels",
    "hd95": "HD95, pixels",
}


def format_score(metric: str, value: float, sign: str = "") -> str:
    return f"{value:{sign}.{1 if metric in ('assd', 'hd95') else 3}f}"


@dataclass
class Evaluation:
    name: str
    predict: Predictor
    scores: dict[Path, dict[str, float]] = field(default_factory=dict)
    pooled: Counts = field(default_factory=Counts)
    empty_predictions: int = 0
    failures: list[ImageError] = field(default_factory=list)

    def means(self) -> dict[str, Estimate]:
        rows = list(self.scores.values())
        return {metric: bootstrap_mean([row[metric] for row in rows]) for metric in rows[0]}

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "images": len(self.scores),
            "empty_predictions": self.empty_predictions,
            "failed": [str(failure) for failure in self.failures],
            "per_image_mean": {metric: mean._asdict() for metric, mean in self.means().items()},
            "pooled": self.pooled.ratios(),
            "per_image": [{"image": str(image), **row} for image, row in self.scores.items()],
        }


def model_predictor(segmenter: Segmenter, true_boxes: bool = False) -> Predictor:
    def predict(image: Path, reference: np.ndarray) -> np.ndarray:
        return segmenter(image, lesion_boxes(reference) if true_boxes else None).mask

    return predict


def folder_predictor(
    folder: Path, items: Sequence[Labelled], names: str | None = None
) -> Predictor:
    masks = find_predictions(folder, [item.image for item in items], names)
    return lambda image, reference: read_mask(masks[image])


def evaluate(
    name: str,
    predict: Predictor,
    items: Sequence[Labelled],
    advance: Callable[[], None] = lambda: None,
) -> Evaluation:
    def score(item: Labelled) -> tuple[Counts, dict[str, float]]:
        reference = item.mask()
        predicted = predict(item.image, reference)
        if predicted.shape != reference.shape:
            sizes = Size.of(reference.shape), Size.of(predicted.shape)
            raise ImageError("it is {}, but the prediction is {}".format(*sizes), item.image)
        return score_image(predicted, reference)

    evaluation = Evaluation(name, predict)
    for item, outcome in each_image(score, items):
        if isinstance(outcome, ImageError):
            evaluation.failures.append(outcome)
        else:
            counts, evaluation.scores[item.image] = outcome
            evaluation.pooled += counts
            evaluation.empty_predictions += counts.tp + counts.fp == 0
        advance()
    return evaluation


def paired_difference(first: Evaluation, second: Evaluation, metric: str) -> Estimate:
    """Second minus first, image by image, which sees far smaller gaps than two intervals do."""
    shared = [image for image in first.scores if image in second.scores]
    return bootstrap_mean([second.scores[i][metric] - first.scores[i][metric] for i in shared])
