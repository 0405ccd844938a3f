"""Scoring predictions over a data set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from lesion_core.data import Labelled
from lesion_core.errors import ImageError
from lesion_core.metrics import Counts, Estimate, bootstrap_mean, score_image
from lesion_core.parallel import each_image
from lesion_core.types.geometry import Size
from lesion_core.types.label_map import LabelMap, LesionClass
from lesion_edge.evaluation.classes import ClassMatch
from lesion_edge.evaluation.predictors import Predictor

METRIC_LABELS = {
    "dice": "Dice (F1)",
    "jaccard": "Jaccard (IoU)",
    "thresholded_jaccard": "Thresholded Jaccard",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "accuracy": "Accuracy",
    "assd": "ASSD, pixels",
    "hd95": "HD95, pixels",
}
CLASS_METRICS = ("dice", "jaccard")


def format_score(metric: str, value: float, sign: str = "") -> str:
    return f"{value:{sign}.{1 if metric in ('assd', 'hd95') else 3}f}"


class ClassScores(NamedTuple):
    """Over the images whose reference or prediction holds the class."""

    images: int
    means: dict[str, Estimate]
    pooled: dict[str, float]


@dataclass
class Evaluation:
    """`scores` and `pooled` are of all classes merged."""

    predictor: Predictor
    match: ClassMatch
    scores: dict[Path, dict[str, float]] = field(default_factory=dict)
    pooled: Counts = field(default_factory=Counts)
    class_counts: dict[Path, dict[LesionClass, Counts]] = field(default_factory=dict)
    empty_predictions: int = 0
    failures: list[ImageError] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.predictor.name

    def predict(self, image: Path, reference: LabelMap) -> LabelMap:
        """In the references' class values."""
        predicted = self.predictor.predict(image, reference)
        sizes = [Size.of(labels.classes.shape) for labels in (reference, predicted)]
        if sizes[0] != sizes[1]:
            raise ImageError("it is {}, but the prediction is {}".format(*sizes), image)
        return self.match.apply(predicted)

    @cached_property
    def means(self) -> dict[str, Estimate]:
        rows = list(self.scores.values())
        return {metric: bootstrap_mean([row[metric] for row in rows]) for metric in rows[0]}

    @cached_property
    def per_class(self) -> dict[LesionClass, ClassScores]:
        scores = {}
        for each in self.match.scored:
            if counts := [found[each] for found in self.class_counts.values() if each in found]:
                ratios, pooled = [c.ratios() for c in counts], sum(counts, Counts()).ratios()
                means = {m: bootstrap_mean([r[m] for r in ratios]) for m in CLASS_METRICS}
                scores[each] = ClassScores(len(counts), means, pooled)
        return scores

    @property
    def mean_class_dice(self) -> float:
        """The mean of the classes' pooled Dice."""
        return fmean(scores.pooled["dice"] for scores in self.per_class.values())

    def jaccard(self, image: Path) -> float:
        """With several classes, the mean over those that the image holds."""
        by_class = [counts.ratios()["jaccard"] for counts in self.class_counts[image].values()]
        return fmean(by_class) if by_class else self.scores[image]["jaccard"]

    def as_json(self) -> dict[str, Any]:
        per_image: list[dict[str, Any]] = [
            {"image": str(image), **row} for image, row in self.scores.items()
        ]
        summary = {
            "name": self.name,
            "images": len(self.scores),
            "empty_predictions": self.empty_predictions,
            "failed": [str(failure) for failure in self.failures],
            "per_image_mean": _as_json(self.means),
            "pooled": self.pooled.ratios(),
        }
        if self.per_class:
            summary["mean_class_dice"] = self.mean_class_dice
            summary["per_class"] = {
                name: {
                    "value": value,
                    "images": images,
                    "per_image_mean": _as_json(means),
                    "pooled": pooled,
                }
                for (value, name), (images, means, pooled) in self.per_class.items()
            }
            for row, found in zip(per_image, self.class_counts.values(), strict=True):
                row["per_class"] = {each.name: counts.ratios() for each, counts in found.items()}
        return summary | {"per_image": per_image}


def _as_json(means: dict[str, Estimate]) -> dict[str, dict[str, float]]:
    return {metric: mean._asdict() for metric, mean in means.items()}


def evaluate(
    predictor: Predictor,
    match: ClassMatch,
    items: Sequence[Labelled],
    advance: Callable[[], None] = lambda: None,
) -> Evaluation:
    """Pixels that a reference ignores count in no score."""
    evaluation = Evaluation(predictor, match)

    def score(item: Labelled) -> tuple[Counts, dict[str, float], dict[LesionClass, Counts]]:
        reference = item.label_map()
        predicted, ignored = evaluation.predict(item.image, reference), reference.ignored
        by_class = {
            each: Counts.of(
                predicted.classes == each.value, reference.classes == each.value, ignored
            )
            for each in match.scored
        }
        present = {each: c for each, c in by_class.items() if c.tp + c.fp + c.fn}
        return *score_image(predicted.mask, reference.mask, ignored), present

    for item, outcome in each_image(score, items):
        if isinstance(outcome, ImageError):
            evaluation.failures.append(outcome)
        else:
            counts, evaluation.scores[item.image], evaluation.class_counts[item.image] = outcome
            evaluation.pooled += counts
            evaluation.empty_predictions += counts.tp + counts.fp == 0
        advance()
    return evaluation


def paired_difference(first: Evaluation, second: Evaluation, metric: str) -> Estimate:
    """Second minus first, image by image, which sees far smaller gaps than two intervals do."""
    shared = [image for image in first.scores if image in second.scores]
    return bootstrap_mean([second.scores[i][metric] - first.scores[i][metric] for i in shared])
