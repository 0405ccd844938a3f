"""Fitting the confidence to the Jaccard that a trained model reaches on validation."""

from collections.abc import Iterator

import cv2
import numpy as np

from lesion_core.inference import Pipeline
from lesion_core.inference.confidence import Evidence, sigmoid
from lesion_core.training.augment.sample import Sample
from lesion_core.training.recipe import Recipe
from lesion_core.training.samples import SampleStore
from lesion_core.types.image import RgbImage
from lesion_core.types.label_map import IGNORED

_MAX_IMAGES, _AUGMENTED_VIEWS = 300, 2
_RIDGE = 1.0  # holds a fit on few images near the pipeline's own estimate
_NEWTON_STEPS = 12


def calibrate(pipeline: Pipeline, validation: SampleStore, recipe: Recipe) -> dict[str, float]:
    """Logistic regression of each region's IoU on its evidence, in images and scenes of them."""
    rows = [row for sample in _samples(validation, recipe) for row in _regions(pipeline, sample)]
    if not rows:
        return {}
    evidence, iou, weight = zip(*rows, strict=True)
    names = ["bias", *evidence[0]]
    inputs = np.array([[1, *(row[name] for name in names[1:])] for row in evidence])
    prior = np.array([name == "certainty" for name in names], float)
    fitted = prior.copy()
    for _ in range(_NEWTON_STEPS):
        error = weight * (sigmoid(inputs @ fitted) - iou)
        # A quarter bounds the curvature, so no step overshoots.
        curvature = inputs.T * weight @ inputs / 4 + _RIDGE * np.eye(len(names))
        fitted -= np.linalg.solve(curvature, inputs.T @ error + _RIDGE * (fitted - prior))
    return {name: round(float(value), 4) for name, value in zip(names, fitted, strict=True)}


def _samples(validation: SampleStore, recipe: Recipe) -> Iterator[Sample]:
    random = np.random.default_rng(recipe.seed)
    for index in random.permutation(validation.count)[:_MAX_IMAGES]:
        yield validation[index]
        yield from (validation.augmented(index, recipe, random) for _ in range(_AUGMENTED_VIEWS))


def _regions(pipeline: Pipeline, sample: Sample) -> Iterator[tuple[Evidence, float, float]]:
    """Each region's evidence, its IoU with the lesions it touches, and its part of the mask."""
    found, classes = (
        pipeline.lesions(pipeline.find(RgbImage.from_array(sample.image))),
        pipeline.spec.classes,
    )
    total = sum(region.area for region, _ in found)
    for position, lesion_class in enumerate(classes, 1):
        true = (sample.mask > 127) & ((sample.classes == position) | (len(classes) == 1))
        _, lesions, stats, _ = cv2.connectedComponentsWithStats(true.view(np.uint8))
        for region, evidence in found:
            if region.lesion_class == lesion_class:
                counted = region.mask & (sample.classes[region.box.slices] != IGNORED)
                covered = lesions[region.box.slices][counted]
                touched = stats[np.unique(covered[covered > 0]), cv2.CC_STAT_AREA].sum()
                overlap = np.count_nonzero(covered)
                yield (
                    evidence,
                    overlap / max(1, len(covered) + touched - overlap),
                    region.area / total,
                )
