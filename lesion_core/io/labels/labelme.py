"""LabelMe: a JSON file beside each image."""

import base64
import json
import math
from collections.abc import Iterable, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lesion_core.io.labels.shapes import Annotation, Shape, Sheet, rounded
from lesion_core.types.geometry import Size

# Measuring marks, which enclose nothing.
_MARKS = ("point", "points", "line")


def read(path: Path, content: Any) -> list[Annotation] | None:
    if not (isinstance(content, dict) and {"shapes", "imagePath"} <= content.keys()):
        return None
    drawn = content["shapes"]
    shapes = tuple(_shape(shape) for shape in drawn if shape.get("shape_type") not in _MARKS)
    if drawn and not shapes:
        raise ValueError("it has only points and lines; draw polygons or rectangles")
    stated = [int(content.get(side) or 0) for side in ("imageWidth", "imageHeight")]
    size = Size(*stated) if all(stated) else None
    return [Annotation(path, "LabelMe", shapes, content["imagePath"], size)]


def write(sheets: Iterable[Sheet]) -> Iterator[tuple[Path, str]]:
    for sheet in sheets:
        shapes: list[dict[str, object]] = [
            {
                "label": "lesion",
                "points": rounded(points),
                "group_id": None,
                "shape_type": "polygon" if shape.polygons else "rectangle",
                "flags": {},
            }
            for shape in sheet.shapes
            for points in shape.polygons or [np.reshape(shape.box.corners, (2, 2))]
        ]
        content: dict[str, object] = {
            "version": "5.0.0",
            "flags": {},
            "shapes": shapes,
            "imagePath": sheet.image.name,
            "imageData": None,
            "imageHeight": sheet.size.height,
            "imageWidth": sheet.size.width,
        }
        yield sheet.image.with_suffix(".json"), json.dumps(content)


def _shape(shape: dict[str, Any]) -> Shape:
    name, points = str(shape["label"]), shape["points"]
    match shape.get("shape_type") or "polygon":
        case "polygon" | "linestrip" | "oriented_rectangle":
            return Shape.outlined(name, points)
        case "rectangle":
            return Shape.between(name, points)
        case "circle":
            return Shape.ellipse(name, points[0], [math.dist(*points)] * 2)
        case "mask":
            # The corners name the first and the last pixel of the bitmap.
            box = Shape.between(name, np.floor(points) + np.array([[0], [1]])).box
            return Shape(name, box, bitmap=partial(_bitmap, shape["mask"]))
        case other:
            raise ValueError(f"{other!r} is not a kind of shape that can be read")


def _bitmap(encoded: str) -> np.ndarray:
    with Image.open(BytesIO(base64.b64decode(encoded)), formats=["PNG"]) as image:
        return np.asarray(image.convert("L")) > 0
