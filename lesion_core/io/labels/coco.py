"""COCO: boxes, polygons and run-length masks, all images in one file."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from lesion_core.errors import needs_extra
from lesion_core.io.labels.shapes import Annotation, Shape, Sheet, rounded
from lesion_core.types.geometry import Box, Size


def read(path: Path, content: Any) -> list[Annotation] | None:
    if not (isinstance(content, dict) and {"images", "annotations"} <= content.keys()):
        return None
    if any("segments_info" in annotation for annotation in content["annotations"]):
        return None  # panoptic: the shapes are not in this file
    names = {category["id"]: category["name"] for category in content.get("categories", [])}
    shapes: dict[object, list[Shape]] = defaultdict(list)
    for annotation in content["annotations"]:
        name = str(names.get(category := annotation.get("category_id", ""), category))
        shapes[str(annotation["image_id"])] += _shapes(name, annotation)
    if strays := shapes.keys() - {str(image["id"]) for image in content["images"]}:
        raise ValueError(f"it labels the image id {strays.pop()}, which it does not list")
    return [
        Annotation(path, "COCO", tuple(shapes[str(image["id"])]), image["file_name"], _size(image))
        for image in content["images"]
    ]


def write(sheets: Iterable[Sheet]) -> Iterator[tuple[Path, str]]:
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    for number, sheet in enumerate(sheets, 1):
        images.append({"id": number, "file_name": sheet.image.as_posix(), **sheet.size._asdict()})
        for shape in sheet.shapes:
            outlined = sum(cv2.contourArea(p.astype(np.float32)) for p in shape.polygons)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": 1,
                    "iscrowd": 0,
                    "bbox": rounded(shape.box),
                    "area": round(outlined or shape.box.area, 2),
                    "segmentation": [rounded(polygon.ravel()) for polygon in shape.polygons],
                }
            )
    categories = [{"id": 1, "name": "lesion"}]
    content = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    yield Path("annotations.json"), json.dumps(content)


def _size(image: dict[str, Any]) -> Size | None:
    return Size(int(image["width"]), int(image["height"])) if image.get("width") else None


def _shapes(name: str, annotation: dict[str, Any]) -> list[Shape]:
    segmentation = annotation.get("segmentation")
    if isinstance(segmentation, dict):
        with needs_extra("formats"):
            from pycocotools import mask as rle

        runs: Any = segmentation
        if isinstance(runs["counts"], list):
            runs = rle.frPyObjects(runs, *runs["size"])
        box = Box(*rle.toBbox(runs).tolist())
        return [] if box.is_empty else [Shape(name, box, bitmap=partial(_crop, runs, box))]
    if polygons := [polygon for polygon in segmentation or [] if len(polygon) >= 6]:
        return [Shape.outlined(name, *polygons)]
    return [Shape(name, Box(*map(float, annotation["bbox"])))] if any(annotation["bbox"]) else []


def _crop(runs: Any, box: Box) -> np.ndarray:
    from pycocotools import mask as rle

    return rle.decode(runs)[box.slices]
