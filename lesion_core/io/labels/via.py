"""VGG Image Annotator 1 and 2: projects, and exports as JSON or CSV."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lesion_core.io.labels.shapes import Annotation, Shape, Sheet, rounded
from lesion_core.io.labels.tables import Table, read_table
from lesion_core.types.geometry import Box


def read(path: Path, content: Any) -> list[Annotation] | None:
    if not isinstance(content, dict):
        return None
    images = content.get("_via_img_metadata", content).values()
    if not (
        images and all(isinstance(i, dict) and {"filename", "regions"} <= i.keys() for i in images)
    ):
        return None
    return [_drawing(path, image["filename"], image["regions"]) for image in images]


def read_csv(path: Path, text: str) -> list[Annotation] | None:
    def annotations(table: Table) -> list[Annotation]:
        regions: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for row in table.rows:
            drawn = regions[row["filename"]]
            if shape := json.loads(row["regionshapeattributes"] or "{}"):
                attributes = json.loads(row.get("regionattributes") or "{}")
                drawn.append({"shape_attributes": shape, "region_attributes": attributes})
        return [_drawing(path, name, drawn) for name, drawn in regions.items() if name]

    return read_table(text, {"filename", "regionshapeattributes"}.issubset, annotations)


def write(sheets: Iterable[Sheet]) -> Iterator[tuple[Path, str]]:
    images = {}
    for sheet in sheets:
        name = sheet.image.as_posix()
        regions = [
            {"shape_attributes": attributes, "region_attributes": {}}
            for shape in sheet.shapes
            for attributes in _attributes(shape)
        ]
        # VIA's key is the name and the size, which is -1 for a file given by its path.
        images[f"{name}-1"] = {
            "filename": name,
            "size": -1,
            "regions": regions,
            "file_attributes": {},
        }
    yield Path("via.json"), json.dumps(images)


def _attributes(shape: Shape) -> list[dict[str, object]]:
    if not shape.polygons:
        return [{"name": "rect", **Box(*rounded(shape.box))._asdict()}]
    return [
        {"name": "polygon", "all_points_x": rounded(p[:, 0]), "all_points_y": rounded(p[:, 1])}
        for p in shape.polygons
    ]


def _drawing(path: Path, image_name: str, regions: Any) -> Annotation:
    regions = list(regions.values() if isinstance(regions, dict) else regions)
    shapes = tuple(_shape(r) for r in regions if r["shape_attributes"]["name"] != "point")
    if regions and not shapes:
        raise ValueError(f"{image_name} has only points; draw polygons or rectangles")
    return Annotation(path, "VIA", shapes, image_name)


def _shape(region: dict[str, Any]) -> Shape:
    values = region.get("region_attributes", {}).values()
    # A checkbox's value lists what is ticked.
    texts = (" ".join(filter(v.get, v)) if isinstance(v, dict) else str(v) for v in values)
    name = " ".join(filter(None, texts))
    match region["shape_attributes"]:
        case {"all_points_x": x, "all_points_y": y}:
            return Shape.outlined(name, np.column_stack([x, y]))
        case {"name": "rect"} as rect:
            return Shape(name, Box(*(float(rect[side]) for side in Box._fields)))
        case {"cx": x, "cy": y, "r": radius}:
            return Shape.ellipse(name, (x, y), (radius, radius))
        case {"cx": x, "cy": y, "rx": across, "ry": down} as ellipse:
            return Shape.ellipse(name, (x, y), (across, down), ellipse.get("theta", 0))
        case other:
            raise ValueError(f"{other['name']!r} is not a kind of shape that can be read")
