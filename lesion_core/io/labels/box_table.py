"""A table of boxes, as a spreadsheet saves it."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from io import StringIO
from pathlib import Path

from lesion_core.io.files import path_cell
from lesion_core.io.labels.label_class import LabelClass
from lesion_core.io.labels.shapes import Annotation, ExportFile, ExportRecord, Shape, rounded
from lesion_core.io.labels.tables import Table, read_table
from lesion_core.types.geometry import Box, Size
from lesion_core.types.label_map import LESION, LesionClass

COLUMNS = "image,x,y,width,height or image,xmin,ymin,xmax,ymax"
_CLASS_COLUMNS = (
    "class",
    "classname",
    "classid",
    "label",
    "labelname",
    "category",
    "categoryname",
    "categoryid",
    "type",
    "name",
)
_NAME_COLUMNS = ("image", "imagename", "imageid", "imagepath", "file", "filename", "path", "name")
# Beside any of the others, a plain width and height are the image's.
_SIZE_COLUMNS = [
    *((f"{box}x", f"{box}y", f"{box}width", f"{box}height") for box in ("bbox", "box")),
    *((f"{box}x", f"{box}y", f"{box}w", f"{box}h") for box in ("bbox", "box", "")),
    *(("x", "y", f"{box}width", f"{box}height") for box in ("bbox", "box", "")),
]
_CORNER_COLUMNS = [
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
    ("left", "top", "right", "bottom"),
]


def read(path: Path, text: str) -> list[Annotation] | None:
    """A row whose box is blank or 0,0,0,0 marks an image with no lesion."""
    return read_table(text, _find_columns, partial(_annotations, path))


def write(records: Iterable[ExportRecord], classes: Sequence[LesionClass]) -> Iterator[ExportFile]:
    has_classes = tuple(classes) != (LESION,)
    columns = ["image", *Box._fields, *["class"] * has_classes]
    (table := csv.writer(text := StringIO())).writerow(columns)
    names = []
    for record in records:
        names.append(record.image)
        boxes = [(shape.box, shape.label_class.name) for shape in record.shapes]
        for box, name in boxes or [(Box(0, 0, 0, 0), "")]:
            # A spreadsheet would run a name that starts like a formula.
            text_cell = f"'{name}" if name.startswith(tuple("=+-@'")) else name
            cells = [path_cell(record.image), *(f"{side:g}" for side in rounded(box)), text_cell]
            table.writerow(cells[: len(columns)])
    yield ExportFile(Path("boxes.csv"), "\ufeff" + text.getvalue(), names)


def _find_columns(columns: list[str]) -> tuple[str, tuple[str, ...]] | None:
    """Those of the image's name, and of the box. Corners come first."""
    image = next((name for name in _NAME_COLUMNS if name in columns), None)
    box = next((box for box in _CORNER_COLUMNS + _SIZE_COLUMNS if set(box) <= set(columns)), None)
    return (image, box) if image and box else None


def _annotations(path: Path, table: Table) -> list[Annotation]:
    image, sides = _find_columns(table.columns) or ("", ())
    if repeated := [name for name in (image, *sides) if table.columns.count(name) > 1]:
        raise ValueError(f"there is more than one {repeated[0]} column")
    kind = next((name for name in _CLASS_COLUMNS if name in table.columns and name != image), "")
    shapes: dict[str, dict[tuple[Box, str], Shape]] = {}
    sizes: dict[str, Size | None] = {}
    for row in table.rows:
        name, cells = row[image], [row[side] for side in sides]
        if any(cells) and not name:
            raise ValueError("the image's name is missing")
        drawn = shapes.setdefault(name, {})
        if box := _box(cells, sides in _CORNER_COLUMNS, table.separator):
            label_class = LabelClass.named(row[kind].removeprefix("'") if kind else "")
            drawn[box, label_class.key] = Shape(label_class, box)
            sizes[name] = _image_size(row, box, table.separator)
    return [
        Annotation(
            path,
            "CSV",
            tuple(drawn.values()),
            name,
            sizes.get(name),
            is_entry=True,
            boxes_only=True,
        )
        for name, drawn in shapes.items()
        if name
    ]


def _box(cells: list[str], has_corners: bool, separator: str) -> Box | None:
    numbers = [_number(cell, separator) for cell in cells] if any(cells) else []
    if not any(numbers):
        return None
    box = Box.from_corners(*numbers) if has_corners else Box(*numbers)
    if min(box[2:]) < 0:
        raise ValueError(f"the box {box} has no area")
    if Box(*numbers).looks_like_fractions:
        raise ValueError(f"the box {box} looks like fractions of the image; give pixels")
    return box


def _image_size(row: dict[str, str], box: Box, separator: str) -> Size | None:
    """A width and a height that are not the box's own are the image's."""
    cells = [row.get(f"image{side}") or row.get(side, "") for side in Size._fields]
    if not all(cells):
        return None
    size = Size(*(round(_number(cell, separator)) for cell in cells))
    return None if math.dist(size, box[2:]) < 2 else size


def _number(cell: str, separator: str) -> float:
    # Where semicolons part the cells, a point may part the thousands.
    if re.fullmatch(rf"[1-9]\d{{0,2}}[{',.' if separator == ';' else ','}]\d{{3}}", cell):
        raise ValueError(f"{cell!r} may be thousands or decimals; round it to whole pixels")
    plain = re.sub(r"[\s,.](?=\d{3}[,.])|\s(?=\d{3}$)", "", cell).replace(",", ".")
    with suppress(ValueError):
        if math.isfinite(number := float(plain)):
            return number
    raise ValueError(f"{cell!r} is not a number of pixels")
