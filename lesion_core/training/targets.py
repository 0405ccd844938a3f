"""What a network is trained to draw. From boxes, only boxes get through: no pixel of any mask."""

from collections.abc import Callable, Sequence
from functools import cache

import cv2
import numpy as np

from lesion_core.data import Labelled
from lesion_core.inference.detection import Detection
from lesion_core.inference.refine import refine
from lesion_core.nets.convcrf import ConvCRF
from lesion_core.spec.model import Refinement
from lesion_core.training.augment.sample import Sample
from lesion_core.training.methods import Method
from lesion_core.types.ellipses import draw_ellipses
from lesion_core.types.geometry import Box, Size
from lesion_core.types.image import RgbImage
from lesion_core.types.label_map import IGNORED, LabelMap, LesionClass
from lesion_core.types.segmentation import paint

# An image with its label, at the given size.
Target = Callable[[Labelled, RgbImage, Size], Sample]

_GAP = np.ones((5, 5), np.uint8)
_crf = cache(lambda: ConvCRF().graph())


def target_of(method: Method, classes: Sequence[LesionClass]) -> Target:
    positions = np.zeros(256, np.uint8)
    positions[[value for value, _ in classes]] = range(1, len(classes) + 1)
    positions[IGNORED] = IGNORED

    def target(item: Labelled, image: RgbImage, size: Size) -> Sample:
        pixels = image.resized(size)
        if method.labels == "masks":
            label = item.label_map()
        else:
            label = _from_boxes(item, image, size, method.pipeline == "dense", classes)
        layers = label.mask * np.uint8(255), cv2.LUT(label.values, positions)
        sample = Sample(pixels, *layers).resized(size)
        if method.pipeline == "instances" and label.instances is not None:
            return sample._replace(mask=sample.mask * ~_contacts(label.instances, size))
        return sample

    return target


def _contacts(instances: np.ndarray, size: Size) -> np.ndarray:
    """Where two instances touch. A detector takes each connected region for one."""
    small = cv2.resize(instances.astype(np.float32), size, interpolation=cv2.INTER_NEAREST_EXACT)
    return cv2.dilate(small, _GAP) > cv2.erode(np.where(small > 0, small, np.inf), _GAP)


def _from_boxes(
    item: Labelled, image: RgbImage, size: Size, is_dense: bool, classes: Sequence[LesionClass]
) -> LabelMap:
    """Ellipses for a detector. For a dense network, the masks of the untrained weak branch."""
    originals = item.boxes()
    boxes = [box.mapped(image.size.frame, size.frame) for box in originals]
    if not is_dense:
        return LabelMap(draw_ellipses(boxes, size) * np.uint8(classes[0].value))
    shrunk, values = RgbImage.from_array(image.resized(size)), np.zeros(size[::-1], np.uint8)
    box_values = (
        _values_in(originals, item) if len(classes) > 1 else [classes[0].value] * len(boxes)
    )
    for box, value in sorted(zip(boxes, box_values, strict=True), key=lambda pair: -pair[0].area):
        refined = refine(shrunk, Detection(box.snapped().clipped(size)), Refinement(), _crf())
        values[paint([refined.region("crf")], size)] = value
    return LabelMap(values)


def _values_in(boxes: Sequence[Box], item: Labelled) -> list[int]:
    """The commonest class in each box."""
    classes = item.label_map().classes
    return [
        1 + int(np.bincount(classes[box.slices].ravel(), minlength=2)[1:].argmax()) for box in boxes
    ]
