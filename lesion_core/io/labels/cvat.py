"""CVAT for images: boxes, polygons, ellipses and run-length masks, all images in one XML file."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from lesion_core.io.labels.label_class import LabelClass
from lesion_core.io.labels.run_lengths import expand_runs
from lesion_core.io.labels.shapes import Annotation, Shape
from lesion_core.types.geometry import Box, Size


def read(path: Path, root: Element) -> list[Annotation] | None:
    if root.tag != "annotations" or not (root.findall("image") or root.findall("track")):
        return None
    if root.findall("track"):
        raise ValueError('it holds tracks of a video: export it as "CVAT for images"')
    names = [label.findtext("name", "") for label in root.iterfind("meta/*/labels/label")]
    values = {name: value for value, name in enumerate(names, 1)}
    annotations = []
    for image in root.findall("image"):
        # A tag says something of the whole image. Higher layers cover lower ones.
        drawn = sorted((e for e in image if e.tag != "tag"), key=lambda e: int(e.get("z_order", 0)))
        shapes = tuple(_shape(element, values) for element in drawn)
        name, size = image.attrib["name"], Size(*(int(image.attrib[side]) for side in Size._fields))
        annotations.append(
            Annotation(path, "CVAT", shapes, name, size, is_entry=True, is_unlabelled=not shapes)
        )
    return annotations


def _shape(element: Element, values: dict[str, int]) -> Shape:
    def numbers(*names: str) -> list[float]:
        return [float(element.attrib[name]) for name in names]

    label_class = LabelClass.named(name := element.attrib["label"])
    label_class = label_class._replace(value=label_class.value or values.get(name))
    degrees = float(element.get("rotation", 0))
    points = [float(n) for n in element.get("points", "").replace(";", ",").split(",") if n]
    match element.tag:
        case "box":
            box = Box.from_corners(*numbers("xtl", "ytl", "xbr", "ybr"))
            return Shape.rectangle(label_class, box, degrees)
        case "polygon":
            return Shape.outlined(label_class, points)
        case "polyline":
            return Shape.polyline(label_class, points)
        case "ellipse":
            centre, radii = numbers("cx", "cy"), numbers("rx", "ry")
            return Shape.ellipse(label_class, centre, radii, math.radians(degrees))
        case "mask":
            # Runs go along the rows of its box, and the first is background.
            x, y, width, height = map(round, numbers("left", "top", "width", "height"))
            lengths = np.array(element.attrib["rle"].split(","), np.int64)
            mask = expand_runs(np.arange(len(lengths)) % 2 == 1, lengths, Size(width, height))
            return Shape.painted(label_class, mask, x, y)
        case _:
            return Shape.mark(label_class)
