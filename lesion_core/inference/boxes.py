"""The boxes pipeline, or weak branch: a detector, then GrabCut and ConvCRF in each box."""

from dataclasses import replace
from functools import partial

from lesion_core.inference.base import Candidate, Findings, Pipeline
from lesion_core.inference.detection import Detection, attention_maps, detections
from lesion_core.inference.refine import refine
from lesion_core.inference.views import View, Viewer
from lesion_core.spec.model import Refinement
from lesion_core.types.image import RgbImage
from lesion_core.types.prompt import Prompt


class BoxesPipeline(Pipeline):
    @property
    def stage_names(self) -> tuple[str, ...]:
        return self._settings.stages

    def _find(self, viewer: Viewer, view: View) -> Findings:
        outputs = self._by_role["image"](image=view.pixels[None])
        found = [self._refined(viewer.image, d) for d in detections(outputs, self.spec, view)]
        return Findings(view, found, attention_maps(outputs, view, viewer.image.size))

    def _prompted(self, viewer: Viewer, prompt: Prompt) -> Findings:
        found = [self._refined(viewer.image, Detection(box)) for box in prompt.boxes]
        return Findings(self._first_view(viewer), found)

    def _refined(self, image: RgbImage, found: Detection) -> Candidate:
        refined = refine(image, found, self._settings, self._by_role["refiner"])
        region = replace(
            refined.region(self._settings.stop_after),
            make_stages=partial(refined.regions, self.stage_names),
        )
        return Candidate(region, found.evidence)

    @property
    def _settings(self) -> Refinement:
        assert self.spec.refinement
        return self.spec.refinement
