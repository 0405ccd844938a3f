"""The scores of a data set: each image's, and their summaries."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Any, NamedTuple

from lesion_core.io.files import path_cell
from lesion_core.metrics import Counts, Estimate, LesionCounts, bootstrap_mean
from lesion_core.training.known_images import Use
from lesion_core.types.label_map import LesionClass
from lesion_edge.evaluation.groups import Grouping
from lesion_edge.evaluation.scoring import CLASS_METRICS, ImageScores


class ClassScores(NamedTuple):
    """Over the images whose reference or prediction holds the class."""

    images: int
    means: dict[str, Estimate]
    pooled: dict[str, float]


@dataclass(frozen=True)
class ModelScores:
    """Of one model, or one folder of masks."""

    name: str
    description: str
    given: str  # the prompts, in words
    images: dict[Path, ImageScores] = field(repr=False)
    failures: list[str] = field(repr=False)
    seen: dict[Path, Use] = field(repr=False)  # with those that were left out
    groupings: dict[str, Grouping] = field(default_factory=dict, repr=False)  # by column

    @cached_property
    def values(self) -> dict[str, list[float]]:
        """Each score, of the images that have it: millimetres need a scale."""
        rows = [each.scores for each in self.images.values()]
        metrics = dict.fromkeys(metric for row in rows for metric in row)
        return {metric: [row[metric] for row in rows if metric in row] for metric in metrics}

    @cached_property
    def means(self) -> dict[str, Estimate]:
        return {metric: bootstrap_mean(values) for metric, values in self.values.items()}

    @property
    def medians(self) -> dict[str, float]:
        return {metric: median(values) for metric, values in self.values.items()}

    @cached_property
    def deviations(self) -> dict[str, float | None]:
        """Sample standard deviations, which one image does not have."""
        return {metric: stdev(v) if len(v) > 1 else None for metric, v in self.values.items()}

    @cached_property
    def pooled(self) -> dict[str, float]:
        ratios = sum((each.counts for each in self.images.values()), Counts()).ratios()
        return {m: ratios[name] for m in self.values if (name := m.removeprefix("box_")) in ratios}

    @property
    def lesions(self) -> LesionCounts:
        return sum((each.lesions for each in self.images.values()), LesionCounts())

    @property
    def empty_predictions(self) -> int:
        return sum(each.counts.tp + each.counts.fp == 0 for each in self.images.values())

    def count_seen(self, use: Use) -> int:
        """Of the images that were scored."""
        return sum(self.seen.get(image) == use for image in self.images)

    @cached_property
    def per_class(self) -> dict[LesionClass, ClassScores]:
        scores, rows = {}, [each.by_class for each in self.images.values()]
        for each in sorted({each for row in rows for each in row}):
            counts = [row[each] for row in rows if each in row]
            ratios, pooled = [c.ratios() for c in counts], sum(counts, Counts()).ratios()
            means = {m: bootstrap_mean([r[m] for r in ratios]) for m in CLASS_METRICS}
            scores[each] = ClassScores(len(counts), means, pooled)
        return scores

    @property
    def mean_class_dice(self) -> float:
        """The mean of the classes' pooled Dice."""
        return fmean(scores.pooled["dice"] for scores in self.per_class.values())

    @cached_property
    def groups(self) -> dict[str, dict[str, ModelScores]]:
        """By column, and then by group."""
        return {
            column: {n: part for n, group in grouping.items() if (part := self._of(group)).images}
            for column, grouping in self.groupings.items()
        }

    def rows(self) -> Iterator[dict[str, Any]]:
        """One for each image."""
        groups = {
            column: {image: name for name, group in grouping.items() for image in group}
            for column, grouping in self.groupings.items()
        }
        for image, each in self.images.items():
            counts, spacing = each.counts, each.spacing
            areas = {"area": counts.tp + counts.fp, "reference_area": counts.tp + counts.fn}
            row = {
                "image": path_cell(image),
                "seen_in": self.seen.get(image),
                **each.scores,
                **{f"lesions_{name}": count for name, count in asdict(each.lesions).items()},
                "confidence": each.confidence,
                **{f"{name}_px": area for name, area in areas.items()},
                **{f"{n}_mm2": spacing and a * spacing.x * spacing.y for n, a in areas.items()},
            }
            taken = {"model", *row}
            yield row | {f"group_{c}" if c in taken else c: of[image] for c, of in groups.items()}

    def as_json(self) -> dict[str, Any]:
        per_image = [
            row | {"image": str(image)} for image, row in zip(self.images, self.rows(), strict=True)
        ]
        content = {
            "name": self.name,
            "given": self.given,
            "failed": self.failures,
            "training_images": self.count_seen("training"),
            "validation_images": self.count_seen("validation"),
            **self._summary(),
            "groups": {
                column: {name: group._summary() for name, group in groups.items()}
                for column, groups in self.groups.items()
            },
        }
        if self.per_class:
            content["mean_class_dice"] = self.mean_class_dice
            content["per_class"] = {
                name: {
                    "value": value,
                    "images": images,
                    "per_image_mean": estimates_as_json(means),
                    "pooled": pooled,
                }
                for (value, name), (images, means, pooled) in self.per_class.items()
            }
            for row, each in zip(per_image, self.images.values(), strict=True):
                row["per_class"] = {c.name: counts.ratios() for c, counts in each.by_class.items()}
        return content | {"per_image": per_image}

    def _summary(self) -> dict[str, Any]:
        return {
            "images": len(self.images),
            "empty_predictions": self.empty_predictions,
            "per_image_mean": estimates_as_json(self.means),
            "per_image_median": self.medians,
            "per_image_sd": self.deviations,
            "pooled": self.pooled,
            "lesions": asdict(self.lesions) | self.lesions.ratios(),
        }

    def _of(self, images: Iterable[Path]) -> ModelScores:
        kept = {image: self.images[image] for image in images if image in self.images}
        return replace(self, images=kept, groupings={})


def estimates_as_json(estimates: dict[str, Estimate]) -> dict[str, dict[str, float]]:
    return {metric: estimate._asdict() for metric, estimate in estimates.items()}


class Difference(NamedTuple):
    """`second` minus `first`, image by image, which sees far smaller gaps than two intervals do."""

    first: str
    second: str
    means: dict[str, Estimate]


def paired_differences(results: Iterable[ModelScores]) -> Iterator[Difference]:
    for first, second in combinations(results, 2):
        pairs = [
            (s.scores, second.images[i].scores)
            for i, s in first.images.items()
            if i in second.images
        ]
        gaps = {m: [b[m] - a[m] for a, b in pairs if m in a and m in b] for m in first.values}
        if means := {metric: bootstrap_mean(values) for metric, values in gaps.items() if values}:
            yield Difference(first.name, second.name, means)
