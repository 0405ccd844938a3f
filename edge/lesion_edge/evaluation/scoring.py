"""Scoring one predictor, image by image."""

from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from lesion_core.data import Labelled
from lesion_core.errors import ImageError
from lesion_core.io.files import is_dicom
from lesion_core.io.images import decode, read_header
from lesion_core.io.labels.mask_pixels import rim_of
from lesion_core.metrics import Counts, LesionCounts, score_image
from lesion_core.types.geometry import Size
from lesion_core.types.label_map import LESION, LabelMap, LesionClass
from lesion_core.types.masks import mask_box
from lesion_core.types.scale import Scale, Spacing
from lesion_edge.evaluation.classes import ClassMatch
from lesion_edge.evaluation.lesions import Lesions
from lesion_edge.evaluation.predictors import Predictor

CLASS_METRICS = ("dice", "jaccard")


class Rules(NamedTuple):
    on_boxes: bool  # each lesion, on both sides, is its filled box
    largest: bool
    match_iou: float
    scale: Scale | None  # in place of each image's own


class ImageScores(NamedTuple):
    """`counts` and `scores` are of all classes merged."""

    counts: Counts
    scores: dict[str, float]
    by_class: dict[LesionClass, Counts]  # those that either side holds
    lesions: LesionCounts
    confidence: float | None
    spacing: Spacing | None
    # The fraction of the image's rim that is lesion.
    predicted_rim: float
    reference_rim: float

    @property
    def jaccard(self) -> float:
        """With several classes, the mean over those that the image holds."""
        return fmean(c.ratios()["jaccard"] for c in self.by_class.values() or [self.counts])


@dataclass(frozen=True)
class Scorer:
    predictor: Predictor
    match: ClassMatch
    rules: Rules

    def __call__(self, item: Labelled) -> ImageScores:
        predicted, reference, confidence = self.sides(item)
        ours, theirs = predicted.label_map, reference.label_map
        masks, ignored, spacing = (ours.mask, theirs.mask), theirs.ignored, None
        if scale := self.rules.scale or _scale_of(item.image):
            window = mask_box(masks[0] | masks[1])
            spacing = (scale if window.is_empty else scale.at(window)).spacing
        if self.rules.on_boxes:
            counts = Counts.of(*masks)
            scores = {f"box_{metric}": counts.ratios()[metric] for metric in CLASS_METRICS}
        else:
            counts, scores = score_image(*masks, ignored, spacing)
        by_class = {
            each: Counts.of(ours.classes == each.value, theirs.classes == each.value, ignored)
            for each in self.match.scored
        }
        return ImageScores(
            counts,
            scores,
            {each: c for each, c in by_class.items() if c.tp + c.fp + c.fn},
            LesionCounts.of(
                predicted.instances, reference.instances, self.rules.match_iou, reference.specks
            ),
            confidence,
            spacing,
            *(float(rim_of(mask).mean()) for mask in masks),
        )

    def sides(self, item: Labelled) -> tuple[Lesions, Lesions, float | None]:
        """The prediction and the reference as they are compared, and the confidence."""
        reference = self._reference(item)
        prediction, confidence = self.predictor.predict(item.image, reference.label_map)
        if (size := Size.of(prediction.classes.shape)) != reference.size:
            raise ImageError(f"it is {reference.size}, but the prediction is {size}", item.image)
        classes, ignored = self.match.apply(prediction).classes, reference.label_map.ignored
        labels = LabelMap(classes if ignored is None else classes * ~ignored)
        predicted = Lesions.of(self._merged(labels))
        # A prompted model was asked for that lesion alone, and answers for all that it drew.
        if self.rules.largest and not self.predictor.given:
            predicted = predicted.largest()
        return predicted.boxed() if self.rules.on_boxes else predicted, reference, confidence

    def _reference(self, item: Labelled) -> Lesions:
        if self.rules.on_boxes:
            boxes = ((v if self.match.scored else LESION.value, b) for v, b in item.class_boxes())
            reference = Lesions.of_boxes(boxes, read_header(item.image).size)
        else:
            reference = Lesions.of(self._merged(item.label_map()))
        return reference.largest() if self.rules.largest else reference

    def _merged(self, labels: LabelMap) -> LabelMap:
        return labels if self.match.scored else replace(labels, classes=labels.mask.view(np.uint8))


def _scale_of(image: Path) -> Scale | None:
    """No other kind of file has one."""
    return decode(image).scale if is_dicom(image) else None
