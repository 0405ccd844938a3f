"""A simulated user, who prompts a model from the reference."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lesion_core.inference.clicks import next_click
from lesion_core.io.images import decode
from lesion_core.types.label_map import LabelMap
from lesion_core.types.masks import label_lesions, lesion_boxes
from lesion_core.types.segmentation import Segmentation
from lesion_edge.segmenter import Segmenter


class Prompting(NamedTuple):
    """What is given for each region of the reference. Each click goes to the largest error."""

    true_boxes: bool = False
    clicks: int = 0

    def __bool__(self) -> bool:
        return self.true_boxes or self.clicks > 0

    def __str__(self) -> str:
        clicks = f"{self.clicks} click{'s' * (self.clicks > 1)} a lesion"
        return " and ".join(["the true boxes"] * self.true_boxes + [clicks] * bool(self.clicks))

    def segment(
        self, segmenter: Segmenter, image: Path, reference: LabelMap, threshold: float | None
    ) -> Segmentation:
        if not self.clicks:
            boxes = lesion_boxes(reference.mask) if self.true_boxes else None
            return segmenter(image, boxes, threshold=threshold)
        segment = partial(segmenter, decode(image), threshold=threshold)
        numbers, lesions = label_lesions(reference.mask)
        result, regions = segment([]), []
        for number, box in lesions.items():
            true, given = numbers == number, box if self.true_boxes else None
            result, points, labels = segment(given or []), [], []
            for _ in range(self.clicks):
                ignored = reference.ignored
                predicted = result.mask if ignored is None else np.where(ignored, true, result.mask)
                if not (click := next_click(predicted, true)):
                    break
                points.append(click[0])
                labels.append(click[1])
                result = segment(given, points=points, point_labels=labels)
            regions += result.regions
        return replace(result, regions=regions)
