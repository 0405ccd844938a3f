"""YOLO: a text file for each image, with a box or a polygon a line, in shares of its sides."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from lesion_core.io.labels.shapes import Annotation, Shape, Sheet
from lesion_core.types.geometry import Box, Size

_OVERSHOOT = 0.1  # tools let a shape hang a little over the edge


def read(path: Path, text: str) -> list[Annotation] | None:
    rows = [line.split() for line in text.splitlines() if line.strip() and line[0] != "#"]
    if rows and not any(len(row) >= 5 and row[1][-1].isdigit() for row in rows):
        return None
    shapes = tuple(_shape(row[0], [float(n.replace(",", ".")) for n in row[1:]]) for row in rows)
    return [Annotation(path, "YOLO", tuple(filter(None, shapes)), in_shares=True)]


def write(sheets: Iterable[Sheet]) -> Iterator[tuple[Path, str]]:
    for sheet in sheets:
        rows = (row for shape in sheet.shapes for row in _rows(shape, sheet.size))
        text = "".join(f"0 {' '.join(f'{n:.6f}' for n in row)}\n" for row in rows)
        yield sheet.image.with_suffix(".txt"), text


def _rows(shape: Shape, size: Size) -> list[np.ndarray]:
    box = np.array([shape.box.centre, shape.box[2:]])
    return [(points / size).ravel() for points in shape.polygons or [box]]


def _shape(name: str, numbers: list[float]) -> Shape | None:
    if len(numbers) == 5:
        raise ValueError("a line has 5 numbers after its class: save it without the confidence")
    if len(numbers) != 4 and (len(numbers) < 6 or len(numbers) % 2):
        raise ValueError(f"a line has {len(numbers)} numbers after its class: no box or polygon")
    if not all(-_OVERSHOOT <= number <= 1 + _OVERSHOOT for number in numbers):
        raise ValueError("its numbers must be shares of the image, from 0 to 1, not pixels")
    if not any(numbers):
        return None
    if len(numbers) == 4:
        return Shape(name, Box.around(numbers[:2], *numbers[2:]))
    return Shape.outlined(name, numbers)
