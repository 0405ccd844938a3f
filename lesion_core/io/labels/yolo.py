"""YOLO: a text file for each image, with a box or a polygon a line, in fractions of its sides."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from lesion_core.io.labels.label_class import IGNORE, LabelClass
from lesion_core.io.labels.shapes import Annotation, ExportFile, ExportRecord, Shape
from lesion_core.types.geometry import Box, Size
from lesion_core.types.label_map import IGNORED, LesionClass

FORMAT = "YOLO"
_OVERSHOOT = 0.1  # tools let a shape hang a little over the edge


def read(path: Path, text: str) -> list[Annotation] | None:
    rows = [line.split() for line in text.splitlines() if line.strip() and line[0] != "#"]
    if rows and not any(len(row) >= 5 and row[1][-1].isdigit() for row in rows):
        return None
    shapes = tuple(_shape(row[0], [float(n.replace(",", ".")) for n in row[1:]]) for row in rows)
    return [Annotation(path, FORMAT, tuple(filter(None, shapes)), in_fractions=True)]


def write(records: Iterable[ExportRecord], classes: Sequence[LesionClass]) -> Iterator[ExportFile]:
    import yaml

    names = dict(classes)
    folders: dict[str | None, set[str]] = defaultdict(set)
    for record in records:
        if any(shape.value == IGNORED for shape in record.shapes):
            names[IGNORED] = IGNORE.name
        numbers = {value: number for number, value in enumerate(names)}
        lines = (
            f"{numbers[shape.value]} {' '.join(f'{n:.6f}' for n in row)}\n"
            for shape in record.shapes
            for row in _rows(shape, record.size)
        )
        folders[record.split].add(record.image.parent.as_posix())
        yield ExportFile(_label_path(record.image), "".join(lines), [record.image])
    # Ultralytics needs both `train` and `val`.
    train = sorted(folders["train"] or folders[None])
    splits = {
        "train": train,
        "val": sorted(folders["val"] or train),
        "test": sorted(folders["test"]),
    }
    settings = {split: paths for split, paths in splits.items() if paths}
    content = {**settings, "names": dict(enumerate(names.values()))}
    yield ExportFile(
        Path("data.yaml"), yaml.safe_dump(content, allow_unicode=True, sort_keys=False)
    )
    yield ExportFile(Path("classes.txt"), "".join(f"{name}\n" for name in names.values()))


def _label_path(image: Path) -> Path:
    """Where Ultralytics looks: in `labels` for the last folder called `images`, or else beside."""
    before, found, after = f"/{image.as_posix()}".rpartition("/images/")
    return (Path(before[1:], "labels", after) if found else image).with_suffix(".txt")


def _rows(shape: Shape, size: Size) -> list[np.ndarray]:
    box = np.array([shape.box.centre, shape.box[2:]])
    return [(points / size).ravel() for points in shape.polygons or [box]]


def _shape(name: str, numbers: list[float]) -> Shape | None:
    if len(numbers) == 5:
        raise ValueError("a line has 5 numbers after its class: save it without the confidence")
    if len(numbers) != 4 and (len(numbers) < 6 or len(numbers) % 2):
        raise ValueError(f"a line has {len(numbers)} numbers after its class: no box or polygon")
    if not all(-_OVERSHOOT <= number <= 1 + _OVERSHOOT for number in numbers):
        raise ValueError("its numbers must be fractions of the image, from 0 to 1, not pixels")
    if not any(numbers):
        return None
    label_class = LabelClass.named(name.removesuffix(".0"))
    if label_class.number is not None:  # from 0, which in a label map is the background
        label_class = label_class._replace(value=label_class.number + 1)
    if len(numbers) == 4:
        return Shape(label_class, Box.around(numbers[:2], *numbers[2:]))
    return Shape.outlined(label_class, numbers)
