"""The instances pipeline: a detector, then a mask head on each box."""

import cv2
import numpy as np

from lesion_core.inference.base import Pipeline, Segmentation
from lesion_core.inference.confidence import certainty_of_boxes
from lesion_core.inference.detection import Detection, attention_maps, detections, run_detector
from lesion_core.inference.regions import Region, confine, filled_box, main_region
from lesion_core.types.geometry import Box, Size
from lesion_core.types.image import RgbImage

_SMOOTH_SIZE = Size(112, 112)


class InstancesPipeline(Pipeline):
    def _find(self, picture: RgbImage) -> Segmentation:
        return self._segment(picture, None)

    def _outline(self, picture: RgbImage, boxes: list[Box]) -> Segmentation:
        return self._segment(picture, [Detection(box, 1.0) for box in boxes])

    def _segment(self, picture: RgbImage, given: list[Detection] | None) -> Segmentation:
        outputs = run_detector(self.graphs["network"], self.spec, picture)
        found = detections(outputs, self.spec, picture) if given is None else given
        regions = (self._mask(outputs["features"], d, picture.size, bool(given)) for d in found)
        return Segmentation(
            picture.size,
            [region for region in regions if region],
            attention=attention_maps(outputs),
            certainty=certainty_of_boxes(score for _, score in found),
            make_stages=lambda: {
                "box": Segmentation(picture.size, [filled_box(*d) for d in found])
            },
        )

    def _mask(
        self, features: np.ndarray, found: Detection, size: Size, is_given: bool
    ) -> Region | None:
        input_frame = self.spec.input_size.frame
        corners = np.array([found.box.mapped(size.frame, input_frame).corners], np.float32)
        outputs = self.graphs["mask"](features=features, box=corners)
        covers = Box.from_corners(*outputs["covers"][0].tolist()).mapped(input_frame, size.frame)
        logits = cv2.resize(outputs["logits"][0, 0], _SMOOTH_SIZE, interpolation=cv2.INTER_CUBIC)
        if is_given:
            logits = confine(logits, found.box.mapped(covers, _SMOOTH_SIZE.frame))
        return main_region(logits, covers, size, self.spec.post_processing.fill_holes, found.score)
