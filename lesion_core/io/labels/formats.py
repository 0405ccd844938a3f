"""Every label format that is text, behind one reader and one table of writers."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from lesion_core.errors import LesionError, UsageError
from lesion_core.io.labels import box_table, coco, labelme, via, voc, yolo
from lesion_core.io.labels.shapes import Annotation, Sheet

_Reader = Callable[[Path, Any], list[Annotation] | None]
Writer = Callable[[Iterable[Sheet]], Iterator[tuple[Path, str]]]


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig")


# By suffix: how to parse such a file, and the readers that may recognise what it holds.
_READERS: dict[str, tuple[Callable[[bytes], Any], list[_Reader]]] = {
    ".json": (json.loads, [coco.read, labelme.read, via.read]),
    ".xml": (ElementTree.fromstring, [voc.read]),
    ".txt": (_text, [yolo.read]),
    ".csv": (_text, [via.read_csv, box_table.read]),
    ".tsv": (_text, [box_table.read]),
}
LABEL_SUFFIXES = frozenset(_READERS)
WRITERS: dict[str, Writer] = {
    "coco": coco.write,
    "labelme": labelme.write,
    "via": via.write,
    "voc": voc.write,
    "yolo": yolo.write,
    "csv": box_table.write,
}
BOX_FORMATS = ("voc", "csv")


class UnreadableFileError(LesionError):
    """A file that may or may not have been meant to hold labels."""


def read_annotations(path: Path) -> list[Annotation]:
    """A file that holds labels and has a fault is a `UsageError`."""
    suffix = path.suffix.lower()
    parse, readers = _READERS[suffix]
    try:
        content = parse(path.read_bytes())
    except UnicodeDecodeError:
        raise UnreadableFileError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except (ValueError, LookupError, RecursionError, ElementTree.ParseError) as error:
        raise UnreadableFileError(f"{path} is damaged: {error}") from None
    try:
        for read in readers:
            if (annotations := read(path, content)) is not None:
                return annotations
    except KeyError as error:
        raise UsageError(f"{path}: an entry lacks {error}") from None
    except (ValueError, TypeError, IndexError, AttributeError, csv.Error) as error:
        raise UsageError(f"{path}: {error}") from None
    columns = f": boxes need the columns {box_table.COLUMNS}" if suffix.endswith("sv") else ""
    raise UnreadableFileError(f"{path} is in no known label format{columns}")
