"""A record from the reports alone: for version 0.1 folders, and those that lost their record."""

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path

from lesion_core.errors import UsageError
from lesion_core.io.files import path_cell
from lesion_core.io.labels.tables import Table
from lesion_core.io.provenance import existing_file, is_model_table, read_model_table
from lesion_core.types.label_map import LESION, LesionClass
from lesion_core.types.lesion import LESION_COLUMNS
from lesion_core.types.scale import GIVEN
from lesion_edge.runs.contents import Content, size_of
from lesion_edge.runs.names import is_output
from lesion_edge.runs.record import Boxes, Entry, Record, new_id
from lesion_edge.runs.reports import LESIONS_FILE, RESULTS_FILE
from lesion_edge.runs.rows import BOXED, SHARED_COLUMNS, Described, Row

_FILE_STAMP = re.compile(r" file (\d+)@(\d+)$")
_NUMBER = re.compile(r"\d+[.,][\dEe+-]+")  # as a spreadsheet may have saved it: 0,5 or 1.0
_NEEDED_COLUMNS = {"status", "settings", "checksum"}
_PLAIN_HEADERS = [
    Row._fields,
    Row._fields[: Row._fields.index("error") + 1],  # of version 0.1
    SHARED_COLUMNS + LESION_COLUMNS,
]


def recover(record: Record, with_videos: bool) -> None:
    """Fill `record` in memory. The rows of videos, if wanted, are written beside it."""
    table, recovery = record.folder / RESULTS_FILE, _Recovery(record, with_videos)
    if is_model_table(lesions := record.folder / LESIONS_FILE):
        read_model_table(lesions, recovery.read_lesions)
    if not read_model_table(table, recovery.read_results):
        raise UsageError(
            f"{table} lacks columns that lesion-segment writes, so it will not be changed: "
            "move it, or choose another --out"
        )


def has_plain_header(table: Path) -> bool:
    """Then it holds nothing that the record does not take over."""
    if not table.is_file():
        return False
    with table.open(encoding="utf-8-sig", errors="replace") as file:
        return tuple(file.readline().rstrip().split(",")) in _PLAIN_HEADERS


class _Recovery:
    def __init__(self, record: Record, with_videos: bool) -> None:
        self._record, self._with_videos = record, with_videos
        self._locate = cache(_Locator(record.folder))
        self._lesions: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._classes: dict[str, set[LesionClass]] = defaultdict(set)  # by model

    def read_lesions(self, table: Table) -> None:
        for cells in (_cells(row, SHARED_COLUMNS + LESION_COLUMNS) for row in table.rows):
            if cells["class_value"].isdecimal():
                self._lesions[cells["image"], cells["frame"]].append(_lesion(cells))
                found = LesionClass(int(cells["class_value"]), cells["class"].removeprefix("'"))
                self._classes[cells["model"]].add(found)

    def read_results(self, table: Table) -> bool:
        if not _NEEDED_COLUMNS.issubset(table.columns):
            return False
        described = (
            self._described(_cells(row, Row._fields)) for row in table.rows if row["status"]
        )
        latest: dict[tuple[str, str], Entry] = {}
        for (_, is_video), group in groupby(
            described, lambda d: (d.row.image, bool(d.row.seconds))
        ):
            if not is_video:
                latest |= {each.row.key: self._entry(each) for each in group}
            elif self._with_videos:
                video = self._video(group)
                latest[video.row.key] = video
        for entry in latest.values():
            self._record.remember(entry)
        return True

    def _described(self, cells: dict[str, str]) -> Described:
        for output in ("mask", "overlay"):
            name = cells[output]
            cells[output] = (
                path_cell(existing_file(self._record.folder, name)) if is_output(name) else ""
            )
        # Version 0.1 said these only in the settings.
        if " box " in cells["settings"]:
            cells["correction"] = cells["correction"] or BOXED
        if " scale " in cells["settings"] and cells["mm_per_px"]:
            cells["scale_source"] = GIVEN
        row = Row(**cells)
        only = {"lesion": "1", "class": LESION.name, "class_value": str(LESION.value)}
        lone = [_lesion(cells | only)] if row.lesions == "1" else []
        return Described(row, self._lesions.get(row.key, lone))

    def _video(self, frames: Iterable[Described]) -> Entry:
        frames_id = new_id()
        for frame in frames:
            self._record.add_frame(frames_id, frame)
        row = frame.row
        whole = Row(row.image, overlay=row.overlay, settings=row.settings, error=row.error)
        masks = row.mask.rpartition("/")[0]
        return replace(self._entry(Described(whole, [])), frames=frames_id, masks=masks)

    def _entry(self, described: Described) -> Entry:
        row = described.row
        options, content = row.settings, Content()
        if stamp := _FILE_STAMP.search(options):
            options, content = options[: stamp.start()], Content(int(stamp[1]), int(stamp[2]))
        entry = Entry(
            *described,
            settings=options,
            # The reports do not say whether a box was typed, and a file's must stay replaceable.
            boxes=Boxes.FROM_FILE if " box " in options else Boxes.NONE,
            classes=tuple(sorted(self._classes[row.model])) or (LESION,),
        )
        return self._record.placed(entry, self._locate(row.image, content), content)


def _cells(row: dict[str, str], columns: Iterable[str]) -> dict[str, str]:
    """`read_table` spells columns without their underscores."""
    cells = {column: row.get(column.replace("_", ""), "") for column in columns}
    return {
        column: cell.replace(",", ".").removesuffix(".0") if _NUMBER.fullmatch(cell) else cell
        for column, cell in cells.items()
    }


def _lesion(cells: dict[str, str]) -> str:
    return "\t".join(cells[column] for column in LESION_COLUMNS)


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
