"""Which masks a model wrote, so that they never pass for ground truth."""

import glob
import os
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from lesion_core.errors import UsageError
from lesion_core.io.files import append_line, write_atomically
from lesion_core.io.labels.tables import Table, read_table

RECORD_FOLDER = ".lesion-record"
_MASK_LIST = Path(RECORD_FOLDER, "model-labelled.txt")
_HEADER_BYTES = 2**13
# What a spreadsheet leaves of a letter that it saved in another encoding, or could not save.
_LOST_LETTERS = re.compile("[?\udc80-\udcff]+")
_Result = TypeVar("_Result")


def mark_model_labelled(folder: Path, masks: Iterable[str], are_all: bool = False) -> None:
    """Add paths below `folder` to its list, or with `are_all`, make them the list."""
    lines = b"\n".join(map(os.fsencode, masks))
    (write_atomically if are_all else append_line)(folder / _MASK_LIST, lines)


def model_labelled(masks: Collection[Path], files: Iterable[Path]) -> set[Path]:
    """The masks that a folder above them lists, or that a table in `files` credits to a model."""
    real = {Path(os.path.abspath(mask)): mask for mask in masks}  # noqa: PTH100 (keeps links)
    listed = set()
    for folder in {
        above for parent in {m.parent for m in real} for above in (parent, *parent.parents)
    }:
        with suppress(OSError):
            lines = (folder / _MASK_LIST).read_bytes().split(b"\n")
            listed |= {folder / os.fsdecode(line) for line in lines}
    for table in filter(is_model_table, files):
        folder = Path(os.path.abspath(table.parent))  # noqa: PTH100
        cells = read_model_table(table, lambda found: {row["mask"] for row in found.rows})
        listed |= {folder / existing_file(folder, cell) for cell in cells or ()}
    return {mask for path, mask in real.items() if path in listed}


def is_model_table(path: Path) -> bool:
    """Whether it is a CSV file of masks and the models that made them, and so holds no labels."""
    if path.suffix.lower() not in (".csv", ".tsv") or not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(read_table(_text(file.read(_HEADER_BYTES)), _is_header, lambda _: True))


def read_model_table(path: Path, read: Callable[[Table], _Result]) -> _Result | None:
    try:
        return read_table(_text(path.read_bytes()), _is_header, read)
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None


def existing_file(folder: Path, cell: str) -> Path:
    """The relative path in a table's cell, mended if just one file fits its lost letters."""
    if _LOST_LETTERS.search(cell) and not os.path.lexists(folder / cell):
        pattern = "*".join(map(glob.escape, _LOST_LETTERS.split(cell)))
        fitting = glob.glob(pattern, root_dir=folder)  # noqa: PTH207 (relative results)
        if len(fitting := [name for name in fitting if not name.isascii()]) == 1:
            return Path(fitting[0])
    return Path(cell)


def _is_header(columns: list[str]) -> bool:
    return {"image", "mask", "model", "confidence"}.issubset(columns)


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig", "surrogateescape")
