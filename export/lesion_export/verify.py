"""Comparing exported graphs with their originals, on what the pipeline really feeds them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import numpy as np

from lesion_core.errors import LesionError
from lesion_core.inference import Graph, build_pipeline
from lesion_core.io.images import read_rgb
from lesion_core.metrics import Counts
from lesion_core.spec.model import ModelSpec, Precision
from lesion_core.types.prompt import Prompt
from lesion_core.types.segmentation import Segmentation
from lesion_edge.backends import load_runtime
from lesion_edge.backends.base import MIN_MEAN_DICE
from lesion_edge.model_files import ModelFiles
from lesion_edge.stopwatch import TimedGraphs

# Relative to an output's largest value. Reordered float arithmetic stays far below it.
TOLERANCE = 1e-3
_RANKED = ("boxes", "scores")


class ExportMismatchError(LesionError):
    """An exported graph does not compute what its original does."""


class Agreement(NamedTuple):
    images: int
    with_lesions: int
    largest_difference: float

    def __str__(self) -> str:
        return (
            f"matches torch to {self.largest_difference:.0e} on {self.images} images, "
            f"{self.with_lesions} with lesions"
        )


class Trial(NamedTuple):
    images: int
    dice: float
    ms: float
    fp32_ms: float
    megabytes: float = 0

    def __str__(self) -> str:
        return (
            f"{self.megabytes:.1f} MB, {self.ms:.1f} ms (FP32 on one core: {self.fp32_ms:.1f} ms), "
            f"mean Dice {self.dice:.4f} against FP32's masks on {self.images} images with lesions"
        )


@dataclass
class _Lockstep:
    """Runs both graphs on every call, and fails when they disagree.

    Where two proposals tie, either runtime may rank either first, so `ties_allowed` calls may
    differ in their boxes. A fault in the graph shows on far more.
    """

    original: Graph
    exported: Graph
    ties_allowed: int
    largest_difference: float = 0

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        expected, actual = self.original(**inputs), self.exported(**inputs)
        differences = {name: _difference(actual[name], expected[name]) for name in expected}
        wrong = [name for name, difference in differences.items() if not difference <= TOLERANCE]
        if not wrong:
            self.largest_difference = max(self.largest_difference, *differences.values())
        elif self.ties_allowed and all(
            n in _RANKED and math.isfinite(differences[n]) for n in wrong
        ):
            self.ties_allowed -= 1
        else:
            raise ExportMismatchError(
                f"{wrong[0]} differs from torch by {differences[wrong[0]]:.2g}"
            )
        return actual


def _difference(actual: np.ndarray, expected: np.ndarray) -> float:
    if actual.shape != expected.shape:
        return math.inf
    return float(np.abs(actual - expected).max() / max(1, np.abs(expected).max()))


def compare(
    spec: ModelSpec,
    originals: Mapping[str, Graph],
    exported: Mapping[str, Graph],
    images: Sequence[Path],
) -> Agreement:
    graphs = {
        name: _Lockstep(originals[name], exported[name], len(images) // 4) for name in originals
    }
    with_lesions = sum(bool(result.regions) for result in segment_all(spec, graphs, images))
    require_lesions(with_lesions, images)
    return Agreement(len(images), with_lesions, max(g.largest_difference for g in graphs.values()))


def try_against_fp32(
    files: ModelFiles, precision: Precision, graphs: Mapping[str, Graph], images: Sequence[Path]
) -> Trial:
    """By masks, because rounding may reorder a detector's lesser boxes without doing harm."""
    reference = TimedGraphs(load_runtime(files, "cpu", "fp32", threads=1).graphs)
    candidate = TimedGraphs(graphs)
    runs = (segment_all(files.spec, timed.graphs, images) for timed in (reference, candidate))
    dice, seconds, with_lesions = [], [], 0
    for expected, actual in zip(*runs, strict=True):
        seconds.append((candidate.take_seconds(), reference.take_seconds()))
        with_lesions += bool(expected.regions)
        if expected.regions or actual.regions:
            dice.append(Counts.of(actual.mask, expected.mask).ratios()["dice"])
    require_lesions(with_lesions, images)
    if mean(dice) < MIN_MEAN_DICE[precision]:
        raise ExportMismatchError(
            f"its {precision} masks agree with FP32's to a mean Dice of only {mean(dice):.3f}, "
            "so it was not kept"
        )
    ms, fp32_ms = (1000 * median(column) for column in zip(*seconds, strict=True))
    return Trial(len(dice), mean(dice), ms, fp32_ms)


def segment_all(
    spec: ModelSpec, graphs: Mapping[str, Graph], images: Sequence[Path]
) -> Iterator[Segmentation]:
    pipeline = build_pipeline(spec, graphs)
    for image in images:
        try:
            rgb = read_rgb(image, spec.decode_size, spec.window)
            yield pipeline(rgb, Prompt.central(rgb.size) if spec.needs_prompt else None)
        except ExportMismatchError as error:
            raise ExportMismatchError(f"on {image}, {error}; nothing was exported") from None


def require_lesions(found: int, images: Sequence[Path]) -> None:
    """Two graphs that both find nothing agree, however broken one of them is."""
    if not found:
        raise LesionError(
            f"the model outlines no lesion in the {len(images)} images tried, so its export "
            "cannot be checked: give --images with lesions that it finds, or train it further"
        )
