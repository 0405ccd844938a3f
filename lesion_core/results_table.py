"""`results.csv`: a row per image or frame, and the record of which outputs belong to which."""

from __future__ import annotations

import csv
import os
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

from lesion_core.errors import UsageError
from lesion_core.io.files import MovedFiles, replacing, signature
from lesion_core.types.segmentation import Segmentation

RESULTS_FILE = "results.csv"
OUTLINED, EMPTY, FAILED = "outlined", "no lesion outlined", "failed"
_BEGINNING = b"image,status,model,mask,overlay,"
_LONGEST_ROW = 2**16
Key = tuple[str, str]


class Row(NamedTuple):
    """Areas are totals over the lesions; the other measurements are the largest lesion's."""

    image: str
    status: str
    model: str
    mask: str = ""
    overlay: str = ""
    frame: str = ""
    seconds: str = ""  # into a video
    width: str = ""
    height: str = ""
    lesions: str = ""
    confidence: str = ""
    area_px: str = ""
    score: str = ""
    box_x: str = ""
    box_y: str = ""
    box_width: str = ""
    box_height: str = ""
    diameter_px: str = ""
    perimeter_px: str = ""
    asymmetry: str = ""
    border_irregularity: str = ""
    mm_per_px: str = ""
    area_mm2: str = ""
    diameter_mm: str = ""
    perimeter_mm: str = ""
    settings: str = ""  # a fingerprint of the weights, the options and the input file
    checksum: str = ""  # of the mask, by which a corrected one is known and kept
    error: str = ""

    @property
    def key(self) -> Key:
        return self.image, self.frame

    def is_of(self, file: Path) -> bool:
        """Whether it was made from the file as that is now."""
        return bool(stamp := file_stamp(file)) and self.settings.endswith(stamp)


def describe(result: Segmentation) -> dict[str, str]:
    """The cells of a row that come from the result."""
    lesions = result.lesions
    area = sum(lesion.area_px for lesion in lesions)
    numbers = result.size._asdict() | {"lesions": len(lesions), "mm_per_px": result.mm_per_px}
    numbers["confidence"] = round(result.confidence, 3)
    if lesions:
        numbers |= vars(lesions[0]) | {f"box_{k}": v for k, v in lesions[0].box._asdict().items()}
    numbers |= {"area_px": area, "area_mm2": result.mm_per_px and area * result.mm_per_px**2}
    cells = {name: number_cell(value) for name, value in numbers.items() if name in Row._fields}
    return cells | {"status": OUTLINED if lesions else EMPTY}


def number_cell(value: float | None) -> str:
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def checksum(content: bytes) -> str:
    return f"crc {zlib.crc32(content):08x}"


def file_stamp(path: Path) -> str:
    """The end of a row's settings. It changes when the file does, and not when that is moved."""
    try:
        return f" file {(stat := path.stat()).st_size}@{stat.st_mtime_ns}"
    except OSError:
        return ""


class ResultsTable:
    """Rows are appended at once, so that a kill loses none. Leaving drops superseded ones."""

    def __init__(self, folder: Path, name: str = RESULTS_FILE) -> None:
        self.path = folder / name
        if self.is_at(self.path):
            self._mend()
        self._has_superseded, self._moved = False, MovedFiles(folder)
        # A video has too many rows to hold, and its first says where its output is.
        self.earlier = {row.key: row for row in self if not row.seconds or row.frame == "1"}

    @staticmethod
    def is_at(path: Path) -> bool:
        return path.is_file() and signature(path).removeprefix(BOM_UTF8).startswith(_BEGINNING)

    def __enter__(self) -> ResultsTable:
        return self

    def __exit__(self, *_: object) -> None:
        if self._has_superseded:
            last = {row.key: number for number, row in enumerate(self) if not row.seconds}
            self._rewrite(
                row for number, row in enumerate(self) if last.get(row.key, number) == number
            )

    def append(self, row: Row) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        size = self.path.stat().st_size if self.path.exists() else 0
        try:
            _write(self.path, "a", [row] if size else [Row._fields, row])
        except OSError:
            if self.path.is_file():
                os.truncate(self.path, size)  # half a row, on a full disk, would spoil the table
            raise
        self._has_superseded |= row.key in self.earlier

    def replace(self, image: str, rows: Iterable[Row]) -> None:
        """All of one input's rows, at once."""
        self._rewrite(chain((row for row in self if row.image != image), rows))

    def _rewrite(self, rows: Iterable[Row]) -> None:
        with replacing(self.path) as draft:
            _write(draft, "w", chain([Row._fields], rows))

    def _mend(self) -> None:
        """A power cut may leave half a row, and an editor a row without its line's end."""
        with self.path.open("rb") as file:
            start = file.seek(max(0, self.path.stat().st_size - _LONGEST_ROW))
            whole, end, rest = file.read().rpartition(b"\n")
        cells = next(csv.reader([rest.decode(errors="replace")]))
        if rest and end and len(cells) < len(Row._fields):
            os.truncate(self.path, start + len(whole + end))
        elif rest:
            _write(self.path, "a", [[]])

    def _followed(self, row: Row) -> Row:
        """An image that was moved together with its results is still the same image."""
        for place in self._moved.places_of(row.image):
            if row.is_of(place):
                self._has_superseded = True
                return row._replace(image=str(place))
        return row

    def __iter__(self) -> Iterator[Row]:
        if not self.path.exists():
            return
        with _open(self.path, "r") as file:
            lines = filter(any, csv.reader(file))
            try:
                if tuple(next(lines, Row._fields)) != Row._fields:
                    raise csv.Error
                yield from (self._followed(Row._make(line)) for line in lines)
            except (TypeError, csv.Error):
                raise UsageError(
                    f"{self.path} is not as lesion-segment writes it, so it will not be changed: "
                    "move it, or choose another --out"
                ) from None


def _write(path: Path, mode: str, rows: Iterable[Iterable[str]]) -> None:
    with _open(path, mode) as file:
        csv.writer(file).writerows(rows)


def _open(path: Path, mode: str) -> IO[str]:
    # The byte-order mark is how Excel learns that a name is UTF-8.
    return path.open(mode, encoding="utf-8-sig", errors="surrogateescape", newline="")
