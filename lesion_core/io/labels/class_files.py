"""The files in which labelling and training tools name their classes."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from lesion_core.errors import UsageError
from lesion_core.io.labels.label_class import Colour, LabelClass
from lesion_core.io.labels.tables import Table, read_table
from lesion_core.types.label_map import LesionClass

_Content = TypeVar("_Content")
CLASS_LIST_FILE = "classes.txt"
_LISTS = (CLASS_LIST_FILE, "class_names.txt", "labels.txt", "labelmap.txt", "_darknet.labels")
_COLOURED = re.compile(r"(.+?) *: *(\d+) *, *(\d+) *, *(\d+) *(?::.*)?")  # CVAT's
_NUMBERED = re.compile(r"(\d+)(?: *[:=,;\t] *| +)(\S.*)")


def is_class_file(path: Path) -> bool:
    return _reader(path) is not None


def read_class_file(path: Path) -> list[LabelClass]:
    """`number` is a class's place in YOLO's count, and `value` is what it has in masks."""
    entries = _parsed(path, read) if (read := _reader(path)) else []
    return [entry for entry in entries if entry.key]


def read_yolo_settings(path: Path) -> dict[str, Any]:
    return _parsed(path, _yolo_settings)


def class_list(classes: Iterable[LesionClass]) -> str:
    return "".join(f"{value}: {name}\n" for value, name in classes)


def _parsed(path: Path, parse: Callable[[str], _Content]) -> _Content:
    try:
        return parse(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from None


def _yolo_settings(text: str) -> dict[str, Any]:
    """Empty, unless it is a `data.yaml`."""
    if not re.search(r"^names *:", text, re.MULTILINE):
        return {}
    import yaml

    try:
        # Every scalar stays text: a class may be called `no`.
        settings = yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None
    return settings if isinstance(settings, dict) else {}


def _reader(path: Path) -> Callable[[str], list[LabelClass]] | None:
    name = path.name.casefold()
    if name in _LISTS or name.endswith(".names"):
        return _from_lines
    if name.endswith((".yaml", ".yml")):
        return _from_yolo
    return {"dataset.json": _from_nnunet, "_classes.csv": _from_roboflow}.get(name)


def _from_lines(text: str) -> list[LabelClass]:
    lines = [line.strip() for line in text.splitlines() if line.strip() and line[:2] != "# "]
    if coloured := list(filter(None, map(_COLOURED.fullmatch, lines))):
        colours = [(int(found[2]), int(found[3]), int(found[4])) for found in coloured]
        return _in_order([found[1] for found in coloured], colours)
    numbered = list(filter(None, map(_NUMBERED.fullmatch, lines)))
    if len({found[1] for found in numbered}) == len(lines):
        return [_with_value(found[2], found[1]) for found in numbered]
    return _in_order(lines)


def _in_order(names: Sequence[str], colours: Sequence[Colour] = ()) -> list[LabelClass]:
    """Values count from the first foreground class, as LabelMe's do after its two others."""
    entries = [LabelClass(name, number) for number, name in enumerate(names)]
    first = next((number for number, entry in enumerate(entries) if entry.is_foreground), 0)
    return [
        entry._replace(value=number - first + 1, colour=colours[number] if colours else None)
        for number, entry in enumerate(entries)
    ]


def _with_value(name: str, value: str | int) -> LabelClass:
    return LabelClass(name, int(value), int(value))


def _from_yolo(text: str) -> list[LabelClass]:
    names = _yolo_settings(text).get("names")
    listed = names if isinstance(names, dict) else dict(enumerate(names or []))
    if isinstance(names, str) or not all(isinstance(name, str) for name in listed.values()):
        return []
    return [LabelClass(name, int(number), int(number) + 1) for number, name in listed.items()]


def _from_nnunet(text: str) -> list[LabelClass]:
    """Version 2 gives each name a value, or a list of them for a region. Version 1 is reversed."""
    content = json.loads(text) if '"labels"' in text else None
    labels = content.get("labels") if isinstance(content, dict) else None
    entries = []
    for key, value in labels.items() if isinstance(labels, dict) else ():
        match value:
            case int(number) | [int(number)]:
                entries.append(_with_value(key, number))
            case str() if value.isdecimal() or key.isdecimal():
                entries.append(_with_value(*(key, value) if value.isdecimal() else (value, key)))
    return entries


def _from_roboflow(text: str) -> list[LabelClass]:
    def entries(table: Table) -> list[LabelClass]:
        rows = [(row["class"], row["pixelvalue"]) for row in table.rows]
        if wrong := [value for _, value in rows if not value.isdecimal()]:
            raise ValueError(f"{wrong[0]!r} is not a pixel value")
        return [_with_value(name, value) for name, value in rows]

    return read_table(text, {"pixelvalue", "class"}.issubset, entries) or []
