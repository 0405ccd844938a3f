"""LabelMe: a JSON file beside each image."""

import base64
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lesion_core.io.labels.label_class import LabelClass
from lesion_core.io.labels.shapes import Annotation, ExportFile, ExportRecord, Shape, rounded
from lesion_core.types.geometry import Size
from lesion_core.types.label_map import LesionClass


def read(path: Path, content: Any) -> list[Annotation] | None:
    if not (isinstance(content, dict) and {"shapes", "imagePath"} <= content.keys()):
        return None
    instances: dict[object, Shape] = {}
    for number, drawn in enumerate(content["shapes"]):
        shape, group = _shape(drawn), drawn.get("group_id")
        key = (shape.label_class.key, group) if shape.polygons and group is not None else number
        if first := instances.get(key):
            shape = Shape.outlined(shape.label_class, *first.polygons, *shape.polygons)
        instances[key] = shape
    stated = [int(content.get(side) or 0) for side in ("imageWidth", "imageHeight")]
    size = Size(*stated) if all(stated) else None
    return [Annotation(path, "LabelMe", tuple(instances.values()), content["imagePath"], size)]


def write(records: Iterable[ExportRecord], classes: Sequence[LesionClass]) -> Iterator[ExportFile]:
    for record in records:
        shapes: list[dict[str, object]] = [
            {
                "label": shape.label_class.name,
                "points": rounded(points),
                "group_id": number if len(shape.polygons) > 1 else None,
                "shape_type": "polygon" if shape.polygons else "rectangle",
                "flags": {},
            }
            for number, shape in enumerate(record.shapes, 1)
            for points in shape.polygons or [np.reshape(shape.box.corners, (2, 2))]
        ]
        content: dict[str, object] = {
            "version": "5.0.0",
            "flags": {},
            "shapes": shapes,
            "imagePath": record.image.name,
            "imageData": None,
            "imageHeight": record.size.height,
            "imageWidth": record.size.width,
        }
        yield ExportFile(record.image.with_suffix(".json"), json.dumps(content), [record.image])


def _shape(shape: dict[str, Any]) -> Shape:
    label_class, points = LabelClass.named(shape["label"]), shape["points"]
    match shape.get("shape_type") or "polygon":
        case "polygon":
            return Shape.outlined(label_class, points)
        case "linestrip":
            return Shape.polyline(label_class, points)
        case "rectangle" | "oriented_rectangle":
            return Shape.between(label_class, points)
        case "circle":
            return Shape.ellipse(label_class, points[0], [math.dist(points[0], points[-1])] * 2)
        case "mask":
            # The corners name the first and the last pixel of the bitmap.
            box = Shape.between(label_class, np.floor(points) + np.array([[0], [1]])).box
            return Shape(label_class, box, bitmap=partial(_bitmap, shape["mask"]))
        case "point" | "points" | "line":
            return Shape.mark(label_class)
        case other:
            raise ValueError(f"{other!r} is not a kind of shape that can be read")


def _bitmap(encoded: str) -> np.ndarray:
    with Image.open(BytesIO(base64.b64decode(encoded)), formats=["PNG"]) as image:
        return np.asarray(image.convert("L")) > 0
