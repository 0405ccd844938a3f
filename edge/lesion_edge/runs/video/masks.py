"""The folder that holds a mask for each frame of a video."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lesion_core.io.files import draft_beside
from lesion_edge.runs.contents import checksum
from lesion_edge.runs.record import Entry, Record


@contextmanager
def draft_folder_beside(path: Path) -> Iterator[Path]:
    """Yield a hidden folder, which is removed unless the block renames it."""
    with draft_beside(path) as draft:
        draft.mkdir()
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def remove_masks(record: Record, entry: Entry) -> None:
    """Those that are as the model wrote them. Any other file stays, and so does its folder."""
    for row, _ in record.frames_of(entry):
        with suppress(OSError):
            if checksum((mask := record.folder / row.mask).read_bytes()) == row.checksum:
                mask.unlink()
    with suppress(OSError):
        (record.folder / entry.masks).rmdir()
