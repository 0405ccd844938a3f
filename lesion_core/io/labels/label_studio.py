"""Label Studio's JSON and JSON-MIN exports: a list of tasks, with shapes in percent."""

import math
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from lesion_core.io.labels.label_class import LabelClass
from lesion_core.io.labels.run_lengths import expand_runs
from lesion_core.io.labels.shapes import Annotation, Shape
from lesion_core.types.geometry import Box, Size
from lesion_core.types.label_map import LESION

_Region = dict[str, Any]


def read(path: Path, content: Any) -> list[Annotation] | None:
    tasks = content if isinstance(content, list) else [content]
    if not (tasks and all(map(_is_task, tasks))):
        return None
    return [_annotation(path, task) for task in tasks]


def _is_task(task: Any) -> bool:
    return isinstance(task, dict) and (
        (isinstance(task.get("data"), dict) and "annotations" in task)
        or {"id", "annotation_id"} <= task.keys()
    )


def _annotation(path: Path, task: dict[str, Any]) -> Annotation:
    """Predictions and drafts are no labels. An empty annotation that was submitted is one."""
    regions = _submitted_regions(task) if "data" in task else _flat_regions(task)
    drawn = [region for region in regions or [] if region.keys() & {"x", "points", "rle"}]
    shapes, size = tuple(map(_shape, drawn)), _size(drawn[0]) if drawn else None
    name = _image_name(task.get("data", task))
    return Annotation(
        path, "Label Studio", shapes, name, size, is_entry=True, is_unlabelled=regions is None
    )


def _submitted_regions(task: dict[str, Any]) -> list[_Region] | None:
    submitted = [one for one in task["annotations"] if not one.get("was_cancelled")]
    if not submitted:
        return None
    chosen = max(submitted, key=lambda a: (bool(a.get("ground_truth")), a.get("updated_at") or ""))
    regions: dict[object, _Region] = {}
    # A shape and its label may be two results with one id.
    for number, result in enumerate(chosen["result"]):
        regions.setdefault(result.get("id", number), {}).update(result | result.get("value", {}))
    return list(regions.values())


def _flat_regions(task: dict[str, Any]) -> list[_Region] | None:
    cells = (cell for value in task.values() if isinstance(value, list) for cell in value)
    return [cell for cell in cells if isinstance(cell, dict)] or None


def _image_name(data: dict[str, Any]) -> str:
    """From an upload's path, an address, or `/data/local-files/?d=folder/name`."""
    texts = (text for text in data.values() if isinstance(text, str) and "/" in text)
    address = urlsplit(next(texts, "") if "image" not in data else data["image"])
    return parse_qs(address.query).get("d", [unquote(address.path)])[0]


def _size(region: _Region) -> Size:
    return Size(int(region["original_width"]), int(region["original_height"]))


def _shape(region: _Region) -> Shape:
    names = (name for key, value in region.items() if key.endswith("labels") for name in value)
    label_class = LabelClass.named(next(names, LESION.name))
    percent, degrees = np.array(_size(region)) / 100, region.get("rotation") or 0
    match region:
        case {"rle": encoded}:
            return Shape.painted(label_class, _brush(bytes(encoded), _size(region)))
        case {"points": points}:
            return Shape.outlined(label_class, np.reshape(points, (-1, 2)) * percent)
        case {"x": x, "y": y, "radiusX": across, "radiusY": down}:
            centre, radii = percent * (x, y), percent * (across, down)
            return Shape.ellipse(label_class, centre, radii, math.radians(degrees))
        case {"x": x, "y": y, "width": width, "height": height}:
            box = Box(*(np.tile(percent, 2) * (x, y, width, height)).round(6).tolist())
            return Shape.rectangle(label_class, box, degrees, pivot=box[:2])
        case _:
            return Shape.mark(label_class)


def _brush(encoded: bytes, size: Size) -> np.ndarray:
    """A stream of bits that holds RGBA bytes, in blocks that repeat one byte or list several."""
    bits, position = f"{int.from_bytes(encoded, 'big'):0{8 * len(encoded)}b}", 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        if position > len(bits):
            raise ValueError("a brush mask is cut short")
        return int(bits[position - count : position], 2)

    remaining, value_bits = take(32), take(5) + 1
    length_bits = [take(4) + 1 for _ in range(4)]
    values, lengths = [], []
    while remaining > 0:
        repeats = take(1)
        length = take(length_bits[take(2)]) + 1
        block = [length] if repeats else [1] * length
        values += [take(value_bits) for _ in block]
        lengths += block
        remaining -= length
    alpha_lengths = np.diff(np.cumsum(lengths, dtype=np.int64) // 4, prepend=0)
    alpha = np.array(values) * (alpha_lengths > 0)
    return expand_runs(alpha > alpha.max(initial=0) / 2, alpha_lengths, size)
