"""VGG Image Annotator 1 and 2: projects, and exports as JSON or CSV."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lesion_core.io.labels.label_class import LabelClass
from lesion_core.io.labels.shapes import Annotation, ExportFile, ExportRecord, Shape, rounded
from lesion_core.io.labels.tables import Table, read_table
from lesion_core.types.geometry import Box
from lesion_core.types.label_map import LESION, LesionClass

_FILE = "via.json"
# VIA lists every image of a project, labelled or not, so exports say which are lesion-free.
_LESION_FREE = "lesion_free"


def read(path: Path, content: Any) -> list[Annotation] | None:
    if not isinstance(content, dict):
        return None
    images = content.get("_via_img_metadata", content).values()
    if not (
        images and all(isinstance(i, dict) and {"filename", "regions"} <= i.keys() for i in images)
    ):
        return None
    # The exports of version 0.1 listed only labelled images, and did not mark the lesion-free ones.
    is_complete = path.name == _FILE and all(
        (image.get("size"), image.get("file_attributes")) == (-1, {}) for image in content.values()
    )
    return [_annotation(path, image, is_complete) for image in images]


def read_csv(path: Path, text: str) -> list[Annotation] | None:
    def annotations(table: Table) -> list[Annotation]:
        images: dict[str, dict[str, Any]] = {}
        for row in table.rows:
            image = images.setdefault(row["filename"], {"filename": row["filename"], "regions": []})
            image["file_attributes"] = json.loads(row.get("fileattributes") or "{}")
            if shape := json.loads(row["regionshapeattributes"] or "{}"):
                attributes = json.loads(row.get("regionattributes") or "{}")
                image["regions"] += [{"shape_attributes": shape, "region_attributes": attributes}]
        return [_annotation(path, image) for name, image in images.items() if name]

    return read_table(text, {"filename", "regionshapeattributes"}.issubset, annotations)


def write(records: Iterable[ExportRecord], classes: Sequence[LesionClass]) -> Iterator[ExportFile]:
    images, names = {}, []
    for record in records:
        names.append(record.image)
        name = record.image.as_posix()
        regions = [
            {"shape_attributes": attributes, "region_attributes": {"class": shape.label_class.name}}
            for shape in record.shapes
            for attributes in _attributes(shape)
        ]
        # VIA's key is the name and the size, which is -1 for a file given by its path.
        images[f"{name}-1"] = {
            "filename": name,
            "size": -1,
            "regions": regions,
            "file_attributes": {_LESION_FREE: "no" if regions else "yes"},
        }
    yield ExportFile(Path(_FILE), json.dumps(images), names)


def _attributes(shape: Shape) -> list[dict[str, object]]:
    if not shape.polygons:
        return [{"name": "rect", **Box(*rounded(shape.box))._asdict()}]
    return [
        {"name": "polygon", "all_points_x": rounded(p[:, 0]), "all_points_y": rounded(p[:, 1])}
        for p in shape.polygons
    ]


def _annotation(path: Path, image: dict[str, Any], is_complete: bool = False) -> Annotation:
    regions = image["regions"]
    shapes = tuple(map(_shape, regions.values() if isinstance(regions, dict) else regions))
    is_marked = str((image.get("file_attributes") or {}).get(_LESION_FREE)).casefold() == "yes"
    is_unlabelled = not (shapes or is_complete or is_marked)
    name = image["filename"]
    return Annotation(path, "VIA", shapes, name, is_entry=True, is_unlabelled=is_unlabelled)


def _shape(region: dict[str, Any]) -> Shape:
    values = region.get("region_attributes", {}).values()
    # A checkbox's value lists what is ticked.
    texts = (" ".join(filter(v.get, v)) if isinstance(v, dict) else str(v) for v in values)
    label_class = LabelClass.named(" ".join(filter(None, texts)) or LESION.name)
    match region["shape_attributes"]:
        case {"name": "polyline", "all_points_x": x, "all_points_y": y}:
            return Shape.polyline(label_class, np.column_stack([x, y]))
        case {"all_points_x": x, "all_points_y": y}:
            return Shape.outlined(label_class, np.column_stack([x, y]))
        case {"name": "rect"} as rect:
            return Shape(label_class, Box(*(float(rect[side]) for side in Box._fields)))
        case {"cx": x, "cy": y, "r": radius}:
            return Shape.ellipse(label_class, (x, y), (radius, radius))
        case {"cx": x, "cy": y, "rx": across, "ry": down} as ellipse:
            return Shape.ellipse(label_class, (x, y), (across, down), ellipse.get("theta", 0))
        case {"name": "point"}:
            return Shape.mark(label_class)
        case other:
            raise ValueError(f"{other['name']!r} is not a kind of shape that can be read")
