"""A results folder: its lock, its record and its reports."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lesion_core.io.files import locked
from lesion_core.io.provenance import is_model_table
from lesion_edge.runs.record import Record
from lesion_edge.runs.recovery import has_plain_header, recover
from lesion_edge.runs.reports import LESIONS_FILE, RESULTS_FILE, Reports

# While a run goes on, its reports are written this often, in at most this fraction of its time.
_REPORT_SECONDS, _REPORT_FRACTION = 5, 0.01


class ResultsFolder:
    """An output folder that this process alone is writing."""

    def __init__(self, path: Path, notify: Callable[[str], object]) -> None:
        self.path, self.record = path, Record(path)
        self._reports = Reports(self.record, notify)
        self._next_report = time.monotonic() + _REPORT_SECONDS
        self.record.load()
        if not self.record.entries and os.path.lexists(path / RESULTS_FILE):
            recover(self.record, with_videos=True)
            for table in filter(has_plain_header, (path / RESULTS_FILE, path / LESIONS_FILE)):
                self._reports.adopt(table)
            self.save()

    def report_progress(self) -> None:
        if (started := time.monotonic()) > self._next_report:
            with suppress(PermissionError):  # on Windows, while a spreadsheet shows them
                self._reports.write()
            pause = (time.monotonic() - started) / _REPORT_FRACTION
            self._next_report = started + max(_REPORT_SECONDS, pause)

    def save(self) -> None:
        if self.record.entries:
            self.record.compact()
            self._reports.write()


@contextmanager
def writing_results(
    path: Path, notify: Callable[[str], object] = lambda _: None
) -> Iterator[ResultsFolder]:
    """The reports are brought up to date however the block ends."""
    with locked(path):
        folder = ResultsFolder(path, notify)
        try:
            yield folder
        finally:
            folder.save()


def read_record(path: Path) -> Record | None:
    """Of the results in `path`, if it holds any. Nothing is written."""
    (record := Record(path)).load()
    if not record.entries and is_model_table(path / RESULTS_FILE):
        recover(record, with_videos=False)
    return record if record.entries else None
