"""`results.csv` and `lesions.csv`: written from the record, and never over the user's changes."""

import csv
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from lesion_core.io.files import draft_beside, write_atomically
from lesion_core.io.provenance import RECORD_FOLDER, is_model_table
from lesion_core.types.lesion import LESION_COLUMNS
from lesion_edge.runs.contents import digest_of
from lesion_edge.runs.record import Record
from lesion_edge.runs.rows import SHARED_COLUMNS, Row

RESULTS_FILE, LESIONS_FILE = "results.csv", "lesions.csv"


class Reports:
    def __init__(self, record: Record, notify: Callable[[str], object]) -> None:
        self._record, self._notify = record, notify
        self._digests_file = record.folder / RECORD_FOLDER / "reports.json"
        # By file name: those of the last two versions, since a kill may leave either in place.
        self._digests: dict[str, list[str]] = {}
        if self._digests_file.exists():
            with suppress(ValueError):
                self._digests = json.loads(self._digests_file.read_bytes())

    def write(self) -> None:
        folder, described = self._record.folder, self._record.described
        self._write(folder / RESULTS_FILE, Row._fields, (each.row for each in described()))
        # Users keep tables of their own by this name.
        lesions = next(filter(self._is_ours_or_free, _numbered(folder / LESIONS_FILE)))
        rows = (row for each in described() for row in each.lesion_rows())
        self._write(lesions, SHARED_COLUMNS + LESION_COLUMNS, rows)

    def adopt(self, path: Path) -> None:
        """Allow this file to be replaced as it is now."""
        self._digests[path.name] = [digest_of(path)]

    def _write(self, path: Path, header: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
        with draft_beside(path) as draft:
            # The byte-order mark is how Excel learns that a name is UTF-8.
            with draft.open(
                "w", encoding="utf-8-sig", errors="surrogateescape", newline=""
            ) as file:
                (table := csv.writer(file)).writerow(header)
                table.writerows(rows)
            old, new = digest_of(path) if path.exists() else None, digest_of(draft)
            is_edited = old and old != new and old not in self._digests.get(path.name, ())
            if is_edited:
                aside = _numbered(path.with_stem(f"{path.stem}-edited"))
                kept = path.rename(next(p for p in aside if not os.path.lexists(p)))
                self._notify(f"{path} was saved by another program, and is kept as {kept}")
            self._digests[path.name] = [new, old] if old and not is_edited else [new]
            write_atomically(self._digests_file, json.dumps(self._digests).encode())
            if old != new:
                draft.replace(path)

    def _is_ours_or_free(self, path: Path) -> bool:
        return path.name in self._digests or not os.path.lexists(path) or is_model_table(path)


def _numbered(path: Path) -> Iterator[Path]:
    return (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))
