"""The instances pipeline: a detector, then a mask head on each box."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lesion_core.inference.base import Candidate, Findings, Pipeline
from lesion_core.inference.confidence import logit
from lesion_core.inference.detection import Detection, attention_maps, detections
from lesion_core.inference.regions import ClassLogits, components, confine, filled_box, upsampled
from lesion_core.inference.views import View, Viewer
from lesion_core.types.geometry import Box, Size
from lesion_core.types.prompt import Prompt
from lesion_core.types.segmentation import Region

_SMOOTH_SIZE = Size(112, 112)


class InstancesPipeline(Pipeline):
    @property
    def stage_names(self) -> tuple[str, ...]:
        return ("box",)

    def _find(self, viewer: Viewer, view: View) -> Findings:
        return self._segment(view, viewer.image.size, None)

    def _prompted(self, viewer: Viewer, prompt: Prompt) -> Findings:
        view = self._first_view(viewer)
        is_seen = all(box.within(view.covers) == box for box in prompt.boxes)
        return self._segment(view if is_seen else viewer.whole(), viewer.image.size, prompt.boxes)

    def _segment(self, view: View, size: Size, given: Sequence[Box] | None) -> Findings:
        outputs = self._by_role["image"](image=view.pixels[None])
        found = detections(outputs, self.spec, view) if given is None else map(Detection, given)
        masks = (self._mask(outputs["features"], d, view, size, bool(given)) for d in found)
        return Findings(view, [*filter(None, masks)], attention_maps(outputs, view, size))

    def _mask(
        self, features: np.ndarray, found: Detection, view: View, size: Size, is_given: bool
    ) -> Candidate | None:
        input_frame = self.spec.input_size.frame
        corners = np.array([found.box.mapped(view.covers, input_frame).corners], np.float32)
        outputs = self._by_role["mask_head"](features=features, box=corners)
        covers = Box.from_corners(*outputs["covers"][0].tolist()).mapped(input_frame, view.covers)
        logits = upsampled(outputs["logits"][0, 0], _SMOOTH_SIZE)
        if is_given:
            logits = confine(logits, found.box.mapped(covers, _SMOOTH_SIZE.frame))
        largest = next(components(logits), None)
        if not (
            largest
            and (region := largest.region(covers, size, self.spec.post_processing.fill_holes))
        ):
            return None
        region = replace(region, score=found.score, make_stages=partial(_stages, found))
        evidence = {**found.evidence, "mask_certainty": logit(largest.expected_iou)}
        classes = ClassLogits(outputs["classes"][0], covers) if "classes" in outputs else None
        return Candidate(region, evidence, classes)


def _stages(found: Detection) -> dict[str, Region]:
    return {"box": filled_box(found.box, found.score)}
