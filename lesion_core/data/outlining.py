"""Boxes become masks: a label's boxes, outlined by a model that takes them as prompts."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from lesion_core.data.labelled import Labelled
from lesion_core.io.images import decode
from lesion_core.io.labels.shapes import Annotation
from lesion_core.types.geometry import Box
from lesion_core.types.image import Image
from lesion_core.types.label_map import LabelMap
from lesion_core.types.segmentation import Segmentation

Outliner = Callable[[Image, Box], Segmentation]


def outlines_and_boxes(image: Path, annotation: Annotation) -> tuple[Labelled, Labelled]:
    """The lesions that are only boxes, apart from all other shapes."""
    boxes = tuple(s for s in annotation.shapes if s.is_foreground and not s.has_outline)
    others = tuple(s for s in annotation.shapes if s not in boxes)
    return (
        Labelled(image, replace(annotation, shapes=others, boxes_only=False)),
        Labelled(image, replace(annotation, shapes=boxes)),
    )


def has_plain_boxes(item: Labelled) -> bool:
    shapes = item.label.shapes if isinstance(item.label, Annotation) else ()
    return any(shape.is_foreground and not shape.has_outline for shape in shapes)


def outline_boxes(item: Labelled, outline: Outliner) -> LabelMap:
    """Each box becomes an instance of its class. Drawn outlines lie on top, then smaller boxes."""
    if not (isinstance(item.label, Annotation) and has_plain_boxes(item)):
        return item.label_map()
    outlined, boxed = outlines_and_boxes(item.image, item.label)
    drawn, image = outlined.label_map(), decode(item.image)
    values, numbers = drawn.values.copy(), drawn.numbered().copy()
    boxes = sorted(boxed.class_boxes(), key=lambda each: each[1].area)
    for number, (value, box) in enumerate(boxes, numbers.max() + 1):
        for region in outline(image, box).regions:
            window = region.box.slices
            free = region.mask & (values[window] == 0)
            values[window][free], numbers[window][free] = value, number
    return LabelMap.from_values(values, numbers)
