"""The dense pipeline: a network that scores every pixel."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from lesion_core.inference.base import Candidate, Findings, Pipeline
from lesion_core.inference.confidence import logit
from lesion_core.inference.regions import ClassLogits, components, confine, upsampled
from lesion_core.inference.tiling import blend_tiles
from lesion_core.inference.views import View, Viewer
from lesion_core.types.geometry import Box, Size
from lesion_core.types.image import RgbImage, resize
from lesion_core.types.prompt import Prompt
from lesion_core.types.segmentation import LogitMap

# Skin shown on each side of a given box, as a fraction of the box.
_CONTEXT = 0.3
# No network is trained on a covered lens, and a black frame looks like one large lesion.
BLANK_LEVELS = 1.5
SURE = 10
CLEAR, AS_GOOD = 0.0, 0.5  # in logits of the predicted IoU


class _Prediction(NamedTuple):
    logits: np.ndarray
    classes: np.ndarray | None = None  # a plane of logits for each
    presence: float = SURE
    region_scores: np.ndarray | None = None  # coarse planes: a region's presence, and its IoU


class DensePipeline(Pipeline):
    def _find(self, viewer: Viewer, view: View) -> Findings:
        prediction = self._tiled(viewer.image) if self.spec.tile_scale else self._run(view.pixels)
        threshold = self.spec.post_processing.presence_threshold + self._cut
        found = self._candidates(prediction, view.covers, viewer.image.size, threshold)
        logits = np.minimum(prediction.logits, prediction.presence - threshold)
        return Findings(view, list(found), logits=LogitMap(logits, view.covers))

    def _prompted(self, viewer: Viewer, prompt: Prompt) -> Findings:
        found = [candidate for box in prompt.boxes for candidate in self._inside(viewer.image, box)]
        return Findings(self._first_view(viewer), found)

    def _inside(self, image: RgbImage, box: Box) -> list[Candidate]:
        """Whoever gives a box says that it holds a lesion, so its presence is not asked for."""
        pixels, covers = image.crop(box.padded(box.width * _CONTEXT, box.height * _CONTEXT))
        if self.spec.tile_scale:
            prediction = self._tiled(RgbImage(pixels, Size(*map(round, covers[2:])), image.scale))
        else:
            prediction = self._run(resize(pixels, self.spec.input_size))
        logits = confine(
            prediction.logits, box.mapped(covers, Size.of(prediction.logits.shape).frame)
        )
        return list(
            self._candidates(prediction._replace(logits=logits), covers, image.size, -math.inf)
        )

    def _candidates(
        self, prediction: _Prediction, covers: Box, size: Size, threshold: float
    ) -> Iterator[Candidate]:
        rules, logits = self.spec.post_processing, prediction.logits
        scores = {}
        if prediction.region_scores is not None:
            planes = (
                cv2.resize(plane, Size.of(logits.shape)) for plane in prediction.region_scores
            )
            scores = dict(zip(("region_presence", "iou"), planes, strict=True))
        classes = None if prediction.classes is None else ClassLogits(prediction.classes, covers)
        found = []
        for part in components(logits, rules.min_area * self.spec.input_size.frame.area):
            evidence = {name: part.mean(plane) for name, plane in scores.items()}
            evidence |= {"presence": prediction.presence, "certainty": logit(part.expected_iou)}
            found.append((part, evidence))
        best = max((evidence.get("iou", math.inf) for _, evidence in found), default=0)
        for part, evidence in found:
            presence = min(prediction.presence, evidence.get("region_presence", math.inf))
            # The best region may be faint. Beside it, a further one must be clear, or as good.
            is_clear = evidence.get("iou", math.inf) >= min(CLEAR, best - AS_GOOD)
            if (
                presence > threshold
                and is_clear
                and (region := part.region(covers, size, rules.fill_holes))
            ):
                yield Candidate(region, evidence, classes)

    def _tiled(self, image: RgbImage) -> _Prediction:
        """Each tile's presence is applied to its own logits."""

        def run(tile: np.ndarray) -> np.ndarray:
            logits, classes, presence, _ = self._run(tile)
            logits = np.minimum(logits, presence - self._cut)
            return np.stack([logits, *(() if classes is None else classes)])

        scaled = image.resized(image.undistorted_size.scaled(self.spec.tile_scale or 1))
        planes = blend_tiles(scaled, self.spec.input_size, run)
        return _Prediction(planes[0], planes[1:] if len(planes) > 1 else None)

    def _run(self, pixels: np.ndarray) -> _Prediction:
        outputs, size = self._by_role["image"](image=pixels[None]), self.spec.input_size
        presence = outputs["presence"].item() if "presence" in outputs else SURE
        classes, scores = outputs.get("classes"), outputs.get("region_scores")
        return _Prediction(
            upsampled(outputs["logits"][0, 0], size),
            None if classes is None else np.stack([upsampled(plane, size) for plane in classes[0]]),
            -SURE if cv2.meanStdDev(pixels)[1].max() < BLANK_LEVELS else presence,
            None if scores is None else scores[0],
        )
