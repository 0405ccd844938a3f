"""A record from `results.csv` alone: for version 0.1 folders, and those that lost their record."""

import filecmp
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path

from lesion_core.errors import UsageError
from lesion_core.io.files import path_cell
from lesion_core.io.labels.tables import Table
from lesion_core.io.provenance import existing_file, read_model_table
from lesion_core.types.scale import GIVEN
from lesion_edge.runs.contents import Content, size_of
from lesion_edge.runs.names import is_output
from lesion_edge.runs.record import Boxes, Entry, Record, new_id
from lesion_edge.runs.rows import BOXED, Described, Row

_FILE_STAMP = re.compile(r" file (\d+)@(\d+)$")
_COLUMNS = {name.replace("_", ""): name for name in Row._fields}  # as `read_table` spells them
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=[\dEe+-]+$)")
_LEAST_COLUMNS = {"image", "status", "settings", "checksum"}
# Version 0.1 ended with this column.
_PLAIN_HEADERS = [Row._fields, Row._fields[: Row._fields.index("error") + 1]]


def recover(record: Record, table: Path, with_videos: bool) -> None:
    """Fill `record` in memory. The rows of videos, if wanted, are written beside it."""

    def read(found: Table) -> bool:
        if not _LEAST_COLUMNS.issubset(found.columns):
            return False
        locate = cache(_Locator(record.folder))
        rows = (_row(cells, record.folder) for cells in found.rows if cells["image"])
        latest: dict[tuple[str, str], Entry] = {}
        for (_, is_video), group in groupby(rows, lambda row: (row.image, bool(row.seconds))):
            if not is_video:
                latest |= {row.key: _entry(record, row, locate) for row in group}
            elif with_videos:
                frames = new_id()
                for row in group:
                    record.add_frame(frames, Described(row, []))
                whole = Row(row.image, overlay=row.overlay, settings=row.settings, error=row.error)
                latest[whole.key] = replace(_entry(record, whole, locate), frames=frames)
        for entry in latest.values():
            record.remember(entry)
        return True

    if not read_model_table(table, read):
        raise UsageError(
            f"{table} is not as lesion-segment writes it, so it will not be changed: "
            "move it, or choose another --out"
        )


def has_plain_header(table: Path) -> bool:
    """Then it holds nothing that the record does not take over."""
    with table.open(encoding="utf-8-sig", errors="replace") as file:
        return tuple(file.readline().rstrip().split(",")) in _PLAIN_HEADERS


def _row(cells: dict[str, str], folder: Path) -> Row:
    row = Row(**{name: cells.get(column, "") for column, name in _COLUMNS.items()})
    numbers = {
        name: _DECIMAL_COMMA.sub(".", cell)
        for name, cell in row._asdict().items()
        if cell.count(",") == 1 and cell[0].isdigit() and name not in ("image", "mask", "overlay")
    }
    outputs = {
        name: path_cell(existing_file(folder, cell)) if is_output(cell) else ""
        for name, cell in (("mask", row.mask), ("overlay", row.overlay))
    }
    return row._replace(**numbers, **outputs)


def _entry(record: Record, row: Row, locate: Callable[[str, Content], str]) -> Entry:
    options, content = row.settings, Content()
    if stamp := _FILE_STAMP.search(options):
        options, content = options[: stamp.start()], Content(int(stamp[1]), int(stamp[2]))
    boxes = Boxes.TYPED if " box " in options else Boxes.NONE
    row = row._replace(
        correction=row.correction or (BOXED if boxes else ""),
        scale_source=row.scale_source or (GIVEN if " scale " in options else ""),
    )
    entry = Entry(row, settings=options, boxes=boxes)
    return record.placed(entry, locate(row.image, content), content)


class _Locator:
    """Where an input is now, if a folder that held both it and its results was moved or copied."""

    def __init__(self, folder: Path) -> None:
        self._folder = Path(os.path.realpath(folder))
        self._places = cache(lambda old: list(self._places_of(old)))

    def __call__(self, image: str, content: Content) -> str:
        if not (old := Path(image)).is_absolute():
            return image
        old = old.anchor / existing_file(Path(old.anchor), str(old.relative_to(old.anchor)))
        for folder, is_likely in self._places(old.parent):
            place = folder / existing_file(folder, old.name)
            if place == old:
                break
            if size_of(place) != content.size:
                continue
            if size_of(old) is not None:
                is_same = is_likely and filecmp.cmp(old, place, shallow=False)
            else:
                is_same = is_likely or place.stat().st_mtime_ns == content.modified
            if is_same:
                return str(place)
        return str(old)

    def _places_of(self, old: Path) -> Iterator[tuple[Path, bool]]:
        """Nearest first. One is likely if it has the old folder's name, or holds the results."""
        tails = [old.relative_to(root) for root in (*reversed(old.parents), old)]
        for root in (self._folder, *self._folder.parents):
            for tail in tails:
                if os.path.isdir(root / tail):  # noqa: PTH112 (never raises)
                    yield (
                        root / tail,
                        bool(tail.parts) or root in (self._folder, self._folder.parent),
                    )
