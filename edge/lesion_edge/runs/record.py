"""The record of a results folder: which outputs belong to which image, and how they were made.

It is hidden, and apart from the CSV reports, so that nothing people do to those can harm it.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from lesion_core.errors import UsageError
from lesion_core.io.files import append_line, remove_drafts, replacing
from lesion_core.io.provenance import RECORD_FOLDER, mark_model_labelled
from lesion_core.types.label_map import LESION, LesionClass
from lesion_edge.runs.contents import Content, checksum, size_of
from lesion_edge.runs.names import frame_mask, is_output, name_of
from lesion_edge.runs.rows import Described, Row

_JOURNAL = "entries.jsonl"
_FRAMES = ".frames.jsonl"
_VERSION = 1
_Parsed = TypeVar("_Parsed")


class Boxes(IntEnum):
    """Where a run's boxes came from. No run replaces a result that ranks above its own."""

    NONE = 0
    FROM_FILE = 1
    TYPED = 2


def new_id() -> str:
    return uuid4().hex[:16]


@dataclass(frozen=True)
class Entry:
    """An image, a frame of a stack, or a whole video."""

    row: Row
    lesions: list[str] = field(default_factory=list)
    content: Content = field(default_factory=Content)
    nearby: str = ""  # the input's path from the results folder, which survives a move of both
    settings: str = ""  # a fingerprint of the weights and options
    boxes: Boxes = Boxes.NONE
    classes: tuple[LesionClass, ...] = (LESION,)
    edit: str = ""  # the checksum of the edited mask that `row` describes
    frames: str = ""  # the id of the file that holds a video's rows
    masks: str = ""  # the folder that holds a video's masks
    id: str = field(default_factory=new_id)

    @property
    def name(self) -> str:
        return name_of(self.row.mask or self.row.overlay)

    @property
    def has_every_lesion(self) -> bool:
        """Version 0.1 kept the measurements of the largest alone."""
        return self.row.lesions == str(len(self.lesions))


class Record:
    """A journal of entries, in which a later one replaces an earlier one of the same id."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._real = folder, os.path.realpath(folder)
        self._journal = folder / RECORD_FOLDER / _JOURNAL
        self._entries: dict[str, Entry] = {}
        self._current: dict[tuple[str, str], str] = {}
        self._read_content = lru_cache(maxsize=1)(Content.of)  # once for all of a stack's frames

    @property
    def entries(self) -> list[Entry]:
        return list(self._entries.values())

    @property
    def outputs(self) -> list[str]:
        return [
            name for e in self._entries.values() for name in (e.row.mask, e.row.overlay) if name
        ]

    def get(self, entry_id: str) -> Entry | None:
        return self._entries.get(entry_id)

    def current(self) -> list[Entry]:
        """Without the corrected masks of photos whose place another has taken."""
        return [entry for entry in self._entries.values() if self.is_current(entry)]

    def is_current(self, entry: Entry) -> bool:
        return self._current.get(entry.row.key) == entry.id

    def load(self) -> None:
        latest: dict[str, Entry] = {}
        for entry in _read(self._journal, _entry):
            latest.pop(entry.id, None)
            latest[entry.id] = entry
        for entry in latest.values():
            self.remember(self._followed(entry))

    def remember(self, entry: Entry) -> None:
        """In memory only."""
        self._entries.pop(entry.id, None)
        self._entries[entry.id], self._current[entry.row.key] = entry, entry.id

    def add(self, entry: Entry) -> None:
        """On disk at once, so that a kill loses nothing."""
        if entry.row.mask:
            mark_model_labelled(self.folder, [entry.row.mask])
        append_line(self._journal, _line(entry))
        self.remember(entry)

    def add_frame(self, frames: str, frame: Described) -> None:
        append_line(self._frames_file(frames), _json([_cells(frame.row), frame.lesions]))

    def described(self) -> Iterator[Described]:
        """Every image and frame. A video has too many to hold in memory."""
        for entry in self.current():
            if not entry.frames:
                yield Described(entry.row, entry.lesions)
            else:
                yield from self.frames_of(entry)

    def frames_of(self, video: Entry) -> Iterator[Described]:
        shared = _cells(video.row)
        for cells, lesions in _read(self._frames_file(video.frames), tuple):
            mask = video.masks and f"{video.masks}/{frame_mask(int(cells['frame']))}"
            yield Described(Row(**cells | shared | {"mask": mask}), lesions)

    def compact(self) -> None:
        """Drop all that later entries replaced, and all that killed runs left."""
        with replacing(self._journal) as draft, draft.open("wb") as file:
            file.writelines(b"\n" + _line(entry) for entry in self._entries.values())
        masks = [entry.row.mask for entry in self._entries.values() if entry.row.mask]
        mark_model_labelled(self.folder, masks, are_all=True)
        in_use = {self._frames_file(entry.frames) for entry in self._entries.values()}
        for unused in set(self._journal.parent.glob(f"*{_FRAMES}")) - in_use:
            unused.unlink()
        remove_drafts(self._journal.parent)

    def has(self, output: str) -> bool:
        return bool(output) and size_of(self.folder / output) is not None

    def is_corrected(self, entry: Entry, above: Boxes = Boxes.NONE) -> bool:
        """Whether its mask was edited, or made with boxes of a higher rank."""
        return (entry.boxes > above and self.has(entry.row.mask)) or bool(self.edit_of(entry))

    def edit_of(self, entry: Entry) -> str:
        """The checksum of the entry's mask, if the user has changed that."""
        try:
            found = checksum((self.folder / entry.row.mask).read_bytes()) if entry.row.mask else ""
        except (FileNotFoundError, NotADirectoryError):
            return ""
        except OSError:
            return "unreadable"  # so it may be the user's
        return "" if found == entry.row.checksum else found

    def placed(self, entry: Entry, image: str, content: Content) -> Entry:
        """The entry, with where its input is and what that holds."""
        nearby = ""
        if Path(image).is_absolute():
            with suppress(ValueError):  # on another drive
                nearby = Path(os.path.relpath(image, self._real)).as_posix()
        stamp = f" file {content.size}@{content.modified}" if content.size >= 0 else ""
        settings = entry.settings and entry.settings + stamp
        row = entry.row._replace(image=image, settings=settings)
        return replace(entry, row=row, content=content, nearby=nearby)

    def _followed(self, entry: Entry) -> Entry:
        """An input that was moved or copied together with its results is the same input."""
        here = Path(os.path.normpath(Path(self._real, entry.nearby)))
        has_moved = entry.nearby and str(here) != entry.row.image
        if not has_moved or size_of(here) != entry.content.size:
            return entry
        content = self._read_content(here) if entry.content.digest else entry.content
        return self.placed(entry, str(here), content) if content.is_same(entry.content) else entry

    def _frames_file(self, frames: str) -> Path:
        return self._journal.with_name(frames + _FRAMES)


def _cells(row: Row) -> dict[str, str]:
    return {name: cell for name, cell in zip(Row._fields, row, strict=True) if cell}


def _line(entry: Entry) -> bytes:
    return _json({"version": _VERSION, **vars(entry), "row": _cells(entry.row)})


def _json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _entry(fields: dict[str, Any]) -> Entry:
    if fields.pop("version") != _VERSION:
        raise ValueError("a newer version of lesion-toolkit wrote it")
    row = Row(**fields["row"])
    first_mask = fields.get("masks") and f"{fields['masks']}/{frame_mask(1)}"
    if not all(is_output(cell) for cell in (row.mask, row.overlay, first_mask) if cell):
        raise ValueError("it names a file that lesion-segment did not write")
    typed: dict[str, Any] = {
        "row": row,
        "content": Content(*fields["content"]),
        "boxes": Boxes(fields["boxes"]),
        "classes": tuple(LesionClass(*each) for each in fields["classes"]),
    }
    return Entry(**fields | typed)


def _read(path: Path, parse: Callable[[Any], _Parsed]) -> Iterator[_Parsed]:
    if not path.exists():
        return
    with path.open("rb") as file:
        for line in file:
            try:
                yield parse(json.loads(line))
            except (json.JSONDecodeError, UnicodeDecodeError):
                continue  # blank, or torn before the files that it names were in place
            except (ValueError, TypeError, KeyError, AttributeError) as error:
                raise UsageError(f"{path} cannot be used: {error}") from None
