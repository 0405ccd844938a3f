"""One image's label as the mask files or the shapes that a new data set gets."""

from collections.abc import Sequence

import cv2
import numpy as np

from lesion_core.data.file_names import INSTANCES_ENDING
from lesion_core.data.labelled import Labelled
from lesion_core.data.outlining import outlines_and_boxes
from lesion_core.io.labels.label_class import IGNORE, LabelClass
from lesion_core.io.labels.masks import encode_label_map, encode_mask
from lesion_core.io.labels.polygons import trace_polygon
from lesion_core.io.labels.shapes import Annotation, Shape
from lesion_core.types.label_map import IGNORED, Instance, LabelMap, LesionClass

MASK_ENDING = "_mask.png"


def mask_files(label_map: LabelMap, may_be_bilevel: bool) -> dict[str, bytes]:
    """By the endings of their names. Instances get a file if the mask alone would lose them."""
    is_bilevel = may_be_bilevel and label_map.ignored is None
    mask = encode_mask(label_map.mask) if is_bilevel else encode_label_map(label_map.values)
    if label_map.instances is None:
        return {MASK_ENDING: mask}
    lesions, regions = label_map.lesions(), LabelMap(label_map.classes).lesions()
    if sorted((x.box, x.area) for x in lesions) == sorted((x.box, x.area) for x in regions):
        return {MASK_ENDING: mask}
    numbers = np.zeros(label_map.classes.shape, np.uint16)
    for number, lesion in enumerate(lesions, 1):
        numbers[lesion.box.slices][lesion.mask] = number
    return {MASK_ENDING: mask, INSTANCES_ENDING: cv2.imencode(".png", numbers)[1].tobytes()}


def shapes_of(
    item: Labelled, classes: Sequence[LesionClass], boxes: bool, tolerance: float
) -> list[Shape]:
    """A shape for each instance, after those of the ignored pixels, which boxes cannot hold."""
    by_value = {IGNORED: IGNORE} | {value: LabelClass(name) for value, name in classes}
    if boxes:
        return [Shape(by_value[value], box, value=value) for value, box in item.class_boxes()]
    if isinstance(annotation := item.label, Annotation) and not annotation.has_outlines:
        # Each shape stays what it was.
        outlined, boxed = outlines_and_boxes(item.image, annotation)
        return shapes_of(outlined, classes, False, tolerance) + shapes_of(
            boxed, classes, True, tolerance
        )
    if isinstance(annotation, Annotation) and not annotation.shapes:
        return []
    label_map = item.label_map()
    ignored = [] if label_map.ignored is None else _regions(label_map.ignored)
    return [
        Shape(by_value[lesion.value], lesion.box, _polygons(lesion, tolerance), value=lesion.value)
        for lesion in [
            *(region._replace(value=IGNORED) for region in ignored),
            *label_map.lesions(),
        ]
    ]


def _regions(mask: np.ndarray) -> list[Instance]:
    return LabelMap(mask.view(np.uint8)).lesions()


def _polygons(lesion: Instance, tolerance: float) -> tuple[np.ndarray, ...]:
    return tuple(
        trace_polygon(part.mask, tolerance) + part.box[:2] + lesion.box[:2]
        for part in _regions(lesion.mask)
    )
