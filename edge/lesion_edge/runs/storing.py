"""Putting an image's outputs in place, and into the record, over nothing of the user's."""

import errno
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from lesion_core.io.files import path_cell, remove_drafts, replacing
from lesion_edge.runs.matching import Matcher
from lesion_edge.runs.names import MASK_ENDING, OVERLAY_ENDING, OutputNames, fits
from lesion_edge.runs.record import Entry, Record, new_id
from lesion_edge.runs.rows import FAILED, Row
from lesion_edge.runs.sources import Source

# After one of these, no other image could be stored either.
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)


class Outputs(NamedTuple):
    """An entry, and files that have no names yet. Without a mask, the one on disk is kept."""

    entry: Entry
    mask: bytes | None = None
    overlay: bytes | None = None


class Outcome(NamedTuple):
    source: Source
    row: Row
    kind: Literal["done", "failed", "kept"]


class Store:
    """For one thread. `earlier` is always the entry that the source had when the run began."""

    def __init__(self, record: Record, matcher: Matcher, sources: Sequence[Source]) -> None:
        self._record, self._matcher = record, matcher
        inputs = [(source.relative, source.frame) for source in sources]
        self._names = OutputNames(record.folder, record.outputs, inputs)
        for subfolder in {
            path.parent for path in [*map(Path, record.outputs), *(s.relative for s in sources)]
        }:
            with suppress(OSError):
                remove_drafts(record.folder / subfolder)

    def save(self, source: Source, earlier: Entry | None, outputs: Outputs) -> Outcome:
        # Asked again here, because the user may have saved the mask while the model ran.
        if outputs.mask and earlier and self._record.edit_of(earlier):
            if self._matcher.content(source).is_same(earlier.content):
                return self.keep(source, earlier)
            earlier = None
        if not (outputs.mask or outputs.overlay):
            return self.keep(source, outputs.entry)
        try:
            row = self._write(source, earlier, outputs)
        except OSError as error:
            if error.errno in _DISK_FAULTS:
                raise
            reason = f"its results cannot be written: {error.filename}: {error.strerror}"
            return self.fail(source, earlier, outputs.entry.row.model, reason)
        return Outcome(source, row, "done" if outputs.mask else "kept")

    def keep(self, source: Source, entry: Entry) -> Outcome:
        """Record that the entry's outputs stand for `source`, as and where that is now."""
        entry = self._placed(source, entry)
        if entry != self._record.get(entry.id) or not self._record.is_current(entry):
            self._record.add(entry)
        return Outcome(source, entry.row, "kept")

    def fail(self, source: Source, earlier: Entry | None, model: str, reason: str) -> Outcome:
        row = Row(status=FAILED, model=model, frame=source.key[1], error=reason)
        entry = self._placed(source, Entry(row, id=earlier.id if earlier else new_id()))
        # An earlier run's outputs are still on disk, so their entry stays too.
        if not (earlier and earlier.name):
            self._record.add(entry)
        return Outcome(source, entry.row, "failed")

    def _write(self, source: Source, earlier: Entry | None, outputs: Outputs) -> Row:
        mask, overlay = self._file_names(source, earlier, outputs)
        row = outputs.entry.row._replace(mask=mask, overlay=overlay)
        entry = replace(outputs.entry, row=row, id=earlier.id if earlier else new_id())
        stale = [earlier.row.mask if outputs.mask else "", earlier.row.overlay] if earlier else []
        # In an order that a full disk or a kill can stop anywhere.
        with ExitStack() as drafts:
            for name, content in ((mask, outputs.mask), (overlay, outputs.overlay)):
                if content:
                    drafts.enter_context(replacing(self._record.folder / name)).write_bytes(content)
            for name in filter(None, stale):
                (self._record.folder / name).unlink(missing_ok=True)
            # Before the files appear: one without an entry would look like the user's own.
            self._record.add(entry := self._placed(source, entry))
        return entry.row

    def _file_names(
        self, source: Source, earlier: Entry | None, outputs: Outputs
    ) -> tuple[str, str]:
        if earlier and (keeps_name(source, earlier) or not outputs.mask):
            name, overlay = earlier.name, earlier.row.overlay
        else:
            name = self._names.take(source.relative, source.frame, MASK_ENDING, OVERLAY_ENDING)
            overlay = name + OVERLAY_ENDING
        if outputs.overlay and not overlay:
            free = name
            if not self._names.is_free(name + OVERLAY_ENDING):
                free = self._names.take(source.relative, source.frame, OVERLAY_ENDING)
            overlay = free + OVERLAY_ENDING
        return path_cell(name + MASK_ENDING), path_cell(overlay) if outputs.overlay else ""

    def _placed(self, source: Source, entry: Entry) -> Entry:
        return self._record.placed(entry, source.identity, self._matcher.content(source))


def keeps_name(source: Source, entry: Entry) -> bool:
    """If not, the image was renamed, and its outputs are to be renamed too."""
    is_in_place = entry.row.image == source.identity
    return bool(entry.name) and (is_in_place or fits(entry.name, source.relative, source.frame))
