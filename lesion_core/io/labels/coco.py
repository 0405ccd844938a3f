"""COCO: boxes, polygons and run-length masks, all images in one file."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from lesion_core.errors import needs_extra
from lesion_core.io.labels.label_class import IGNORE, LabelClass
from lesion_core.io.labels.shapes import Annotation, ExportFile, ExportRecord, Shape, rounded
from lesion_core.types.geometry import Box, Size
from lesion_core.types.label_map import IGNORED, LESION, LesionClass

# COCO cannot tell a lesion-free image from one that nobody has labelled yet, so exports say it.
_LESION_FREE = "lesion_free"


def read(path: Path, content: Any) -> list[Annotation] | None:
    if not (isinstance(content, dict) and {"images", "annotations"} <= content.keys()):
        return None
    if any("segments_info" in annotation for annotation in content["annotations"]):
        return None  # panoptic: the shapes are not in this file
    names = {str(c["id"]): str(c["name"]) for c in content.get("categories", [])}
    shapes: dict[str, list[Shape]] = defaultdict(list)
    for annotation in content["annotations"]:
        category = LabelClass.named(annotation.get("category_id", ""))
        label_class = category._replace(name=names.get(category.name, category.name))
        shapes[str(annotation["image_id"])] += _shapes(label_class, annotation)
    if strays := shapes.keys() - {str(image["id"]) for image in content["images"]}:
        raise ValueError(f"it labels the image id {strays.pop()}, which it does not list")
    is_complete = _is_export_of_version_0_1(content)
    return [
        Annotation(
            path,
            "COCO",
            drawn := tuple(shapes[str(image["id"])]),
            image["file_name"],
            _size(image),
            is_entry=True,
            is_unlabelled=not (drawn or is_complete or image.get(_LESION_FREE)),
        )
        for image in content["images"]
    ]


def write(records: Iterable[ExportRecord], classes: Sequence[LesionClass]) -> Iterator[ExportFile]:
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    for number, record in enumerate(records, 1):
        image = {"id": number, "file_name": record.image.as_posix(), **record.size._asdict()}
        images.append(image if record.shapes else image | {_LESION_FREE: True})
        for shape in record.shapes:
            outlined = sum(cv2.contourArea(p.astype(np.float32)) for p in shape.polygons)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": shape.value,
                    "iscrowd": 0,
                    "bbox": rounded(shape.box),
                    "area": round(outlined or shape.box.area, 2),
                    "segmentation": [rounded(polygon.ravel()) for polygon in shape.polygons],
                }
            )
    categories = [{"id": value, "name": name} for value, name in classes]
    if any(annotation["category_id"] == IGNORED for annotation in annotations):
        categories.append({"id": IGNORED, "name": IGNORE.name})
    info = {"description": "Written by lesion-data convert"}
    content = {"info": info, "images": images, "annotations": annotations, "categories": categories}
    names = [Path(str(image["file_name"])) for image in images]
    yield ExportFile(Path("annotations.json"), json.dumps(content), names)


def _is_export_of_version_0_1(content: dict[str, Any]) -> bool:
    """Those listed only labelled images, and did not mark the lesion-free ones."""
    fields = ["id", "image_id", "category_id", "iscrowd", "bbox", "area", "segmentation"]
    return (
        list(content) == ["info", "images", "annotations", "categories"]
        and (content["info"], content["categories"]) == ({}, [{"id": 1, "name": LESION.name}])
        and all(list(annotation) == fields for annotation in content["annotations"])
    )


def _size(image: dict[str, Any]) -> Size | None:
    return Size(int(image["width"]), int(image["height"])) if image.get("width") else None


def _shapes(label_class: LabelClass, annotation: dict[str, Any]) -> list[Shape]:
    segmentation = annotation.get("segmentation")
    if isinstance(segmentation, dict):
        with needs_extra("formats"):
            from pycocotools import mask as rle

        runs: Any = segmentation
        if isinstance(runs["counts"], list):
            runs = rle.frPyObjects(runs, *runs["size"])
        box = Box(*rle.toBbox(runs).tolist())
        return [Shape(label_class, box, bitmap=partial(_crop, runs, box))]
    if polygons := [polygon for polygon in segmentation or [] if len(polygon) >= 6]:
        return [Shape.outlined(label_class, *polygons)]
    if not any(annotation["bbox"]):
        return [Shape.mark(label_class)]
    attributes = annotation.get("attributes")  # CVAT's
    degrees = float(attributes.get("rotation") or 0) if isinstance(attributes, dict) else 0
    return [Shape.rectangle(label_class, Box(*map(float, annotation["bbox"])), degrees)]


def _crop(runs: Any, box: Box) -> np.ndarray:
    from pycocotools import mask as rle

    return rle.decode(runs)[box.slices]
