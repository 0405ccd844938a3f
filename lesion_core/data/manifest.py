"""`manifest.csv`: a row an image, with its label, split, patient and the origin of its label."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Literal, get_args

from lesion_core.data.split_names import split_named
from lesion_core.errors import UsageError
from lesion_core.io.files import path_cell, write_atomically
from lesion_core.io.labels.tables import Table, read_table

MANIFEST_FILE = "manifest.csv"
Origin = Literal["reviewed", "model-labelled"]

_COLUMNS = ("image", "label", "split", "patient", "origin")
_BOXES, _MODEL_CHECKSUM = "boxes", "modelchecksum"
_ORIGINS: dict[str, Origin] = {
    "": "reviewed",
    "reviewed": "reviewed",
    "model": "model-labelled",
    "modellabelled": "model-labelled",
    "modellabeled": "model-labelled",
}
# A spreadsheet would turn 007 into 7 and 1-2 into a date, and would run =1+2.
_PATIENT_PREFIX = "id "
_LABEL_FILE = re.compile(r".+\.[a-z]{3,4}", re.IGNORECASE)


@dataclass(frozen=True)
class ManifestRow:
    """Paths are ready to open. In the file, those inside its folder are relative to it."""

    image: Path
    label: Path | None = None  # a mask, or a file of shapes that may hold other images' too
    split: str | None = None  # train, val or test
    patient: str | None = None
    origin: Origin = "reviewed"
    boxes: Path | None = None  # if a file of boxes stands beside a label that has outlines
    extra: Mapping[str, str] = field(default_factory=dict)  # the user's own columns
    model_checksum: str = ""  # of a model's label as it was made; one that differs was corrected


def is_manifest(path: Path) -> bool:
    """Many data sets have a manifest.csv of their own, in which a label is a diagnosis."""

    def has_our_cells(table: Table) -> bool:
        return set(_COLUMNS) <= set(table.columns) or any(
            ("image" in row and _LABEL_FILE.fullmatch(row.get("label", "")))
            or row.get("origin", "").casefold() in get_args(Origin)
            for row in table.rows
        )

    if not path.is_file():
        return False
    # A wrong encoding must not hide a manifest: reading it then names the cause.
    text = path.read_bytes().replace(b"\0", b"").decode("ascii", "ignore")
    try:
        return bool(read_table(text, _is_header, has_our_cells))
    except ValueError:
        return False


def read_manifest(path: Path) -> list[ManifestRow]:
    try:
        rows = read_table(path.read_bytes().decode("utf-8-sig"), _is_header, partial(_rows, path))
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None
    if rows is None:
        raise UsageError(f"{path} needs the columns {','.join(_COLUMNS)}")
    return rows


def write_manifest(path: Path, rows: Iterable[ManifestRow]) -> None:
    """The file is replaced whole, or not at all."""
    folder = path.parent.absolute()
    records = [_cells(row, folder) for row in rows]
    columns = dict.fromkeys([*_COLUMNS, *(column for record in records for column in record)])
    table = csv.DictWriter(text := StringIO(), list(columns))
    table.writeheader()
    table.writerows(records)
    try:
        # The byte-order mark is how Excel learns that a name is UTF-8.
        write_atomically(path, text.getvalue().encode("utf-8-sig"))
    except UnicodeEncodeError as error:
        line = error.object[: error.end].rpartition("\n")[2]
        raise UsageError(f"{line!a}: its name is not Unicode text; rename it") from None


def update_manifest(path: Path, rows: Iterable[ManifestRow]) -> None:
    """Add rows, or replace those of the same images. The user's own columns are kept."""
    merged = {_identity(row.image): row for row in (read_manifest(path) if path.exists() else [])}
    for row in rows:
        earlier = merged.get(key := _identity(row.image), row)
        merged[key] = replace(row, extra={**earlier.extra, **row.extra})
    write_manifest(path, merged.values())


def _identity(image: Path) -> Path:
    return image.parent.resolve() / image.name


def _is_header(columns: list[str]) -> bool:
    return len(set(_COLUMNS).intersection(columns)) >= 2


def _rows(path: Path, table: Table) -> list[ManifestRow]:
    for column in _COLUMNS:
        if table.columns.count(column) > 1:
            raise ValueError(f"there is more than one {column} column")
        if column in ("image", "label") and column not in table.columns:
            raise ValueError(f"it has no {column} column; the columns are {','.join(_COLUMNS)}")
    titles = dict(zip(table.columns, table.titles, strict=True))
    ours = (*_COLUMNS, _BOXES, _MODEL_CHECKSUM)
    own = {c: title for c, title in titles.items() if title and c not in ours}
    rows: dict[Path, ManifestRow] = {}
    for cells in table.rows:
        if not (image := _path(cells["image"], path.parent)):
            raise ValueError("the image's name is missing")
        row = ManifestRow(
            image,
            _path(cells["label"], path.parent),
            _split(cells.get("split", "")),
            " ".join(cells.get("patient", "").split()).removeprefix(_PATIENT_PREFIX) or None,
            _origin(cells.get("origin", "")),
            _path(cells.get(_BOXES, ""), path.parent),
            {title: cells[column] for column, title in own.items()},
            " ".join(cells.get(_MODEL_CHECKSUM, "").split()),
        )
        if rows.setdefault(image, row) != row:
            raise ValueError(f"{cells['image']} has another row, which says something else")
    # With its split column renamed, the test images would be trained on.
    for title in own.values() if "split" not in table.columns else ():
        if rows and all(split_named(row.extra[title].casefold()) for row in rows.values()):
            raise ValueError(f"it has no split column; if {title!r} is that, call it split")
    return list(rows.values())


def _path(cell: str, folder: Path) -> Path | None:
    return folder / cell.replace("\\", "/") if cell else None


def _split(cell: str) -> str | None:
    if cell and not split_named(cell.casefold()):
        raise ValueError(f"the split is train, val, test or blank, not {cell!r}")
    return split_named(cell.casefold())


def _origin(cell: str) -> Origin:
    if (key := re.sub(r"[\W_]", "", cell.casefold())) not in _ORIGINS:
        raise ValueError(f"the origin is reviewed or model-labelled, not {cell!r}")
    return _ORIGINS[key]


def _cells(row: ManifestRow, folder: Path) -> dict[str, str]:
    def cell(path: Path | None) -> str:
        if not path:
            return ""
        whole = path.absolute()
        return path_cell(whole.relative_to(folder) if whole.is_relative_to(folder) else whole)

    patient = row.patient or ""
    if patient and (not patient[0].isalpha() or patient.startswith(_PATIENT_PREFIX)):
        patient = _PATIENT_PREFIX + patient
    values = cell(row.image), cell(row.label), row.split or "", patient, row.origin
    optional = {_BOXES: cell(row.boxes), "model_checksum": row.model_checksum}
    filled = {column: text for column, text in optional.items() if text}
    return {**dict(zip(_COLUMNS, values, strict=True)), **filled, **row.extra}
