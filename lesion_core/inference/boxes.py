"""The boxes pipeline, or weak branch: a detector, then GrabCut and ConvCRF in each box."""

import numpy as np

from lesion_core.inference.base import Pipeline, Segmentation
from lesion_core.inference.confidence import certainty_of_boxes
from lesion_core.inference.detection import Detection, attention_maps, detections, run_detector
from lesion_core.inference.refinement import refine
from lesion_core.types.geometry import Box
from lesion_core.types.image import RgbImage


class BoxesPipeline(Pipeline):
    def _find(self, picture: RgbImage) -> Segmentation:
        outputs = run_detector(self.graphs["network"], self.spec, picture)
        return self._refine(
            picture, detections(outputs, self.spec, picture), attention_maps(outputs)
        )

    def _outline(self, picture: RgbImage, boxes: list[Box]) -> Segmentation:
        return self._refine(picture, [Detection(box, 1.0) for box in boxes])

    def _refine(
        self, picture: RgbImage, found: list[Detection], attention: np.ndarray | None = None
    ) -> Segmentation:
        settings = self.spec.refinement
        assert settings
        refined = [refine(picture, detection, settings, self.graphs["crf"]) for detection in found]
        size = picture.size
        return Segmentation(
            size,
            [lesion.region(settings.stop_after) for lesion in refined],
            attention=attention,
            certainty=certainty_of_boxes(score for _, score in found),
            make_stages=lambda: {
                stage: Segmentation(size, [lesion.region(stage) for lesion in refined])
                for stage in settings.stages
            },
        )
