"""Which entry of a results folder's record belongs to which input."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from lesion_edge.runs.contents import Content, size_of
from lesion_edge.runs.names import fits
from lesion_edge.runs.record import Entry, Record
from lesion_edge.runs.sources import Source

_Candidates = Callable[[Source], Sequence[Entry]]
_Rule = Callable[[Source, Entry], object]


class Matcher:
    """An image is known by its content, and among identical copies by its path and name."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._by_place: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        self._by_digest: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        for entry in reversed(record.entries):
            self._by_place[entry.row.key].append(entry)
            self._by_digest[entry.content.digest, entry.row.frame].append(entry)
        self._sizes = {entry.content.size for entry in record.entries}
        self._known = {entry.row.image: entry.content for entry in record.entries}
        self._content = cache(lambda path, image: Content.of(path, self._known.get(image)))

    def content(self, source: Source) -> Content:
        """A file is read once at most, and not at all if it is as the record has it."""
        return self._content(source.path, source.identity)

    def match(self, sources: Sequence[Source]) -> dict[Source, Entry]:
        """Each entry goes to one source at most, by the first rule that gives it one."""
        is_corrected = self._record.is_corrected
        rules: list[tuple[_Candidates, _Rule]] = [
            # It is where it was, if perhaps touched.
            (self._at_place, lambda source, entry: self.content(source).is_same(entry.content)),
            # Its folder was moved or copied.
            (self._of_content, lambda source, e: fits(e.name, source.relative, source.frame)),
            # It was renamed, and its correction follows it.
            (self._of_content, lambda _, entry: is_corrected(entry) and self._is_gone(entry)),
            # Another image took its place, and takes over the outputs that hold no one's work.
            (self._at_place, lambda _, entry: not is_corrected(entry)),
            # It was renamed.
            (self._of_content, lambda _, entry: self._is_gone(entry)),
        ]
        matched: dict[Source, Entry] = {}
        claimed = set()
        for candidates, applies in rules:
            for source in (source for source in sources if source not in matched):
                free = (entry for entry in candidates(source) if entry.id not in claimed)
                if entry := next((entry for entry in free if applies(source, entry)), None):
                    matched[source] = entry
                    claimed.add(entry.id)
        return matched

    def _at_place(self, source: Source) -> list[Entry]:
        # A stack that could not be opened failed as a whole, with no frame.
        whole = self._by_place.get((source.identity, ""), []) if source.frame else []
        return self._by_place.get(source.key, []) + [entry for entry in whole if not entry.name]

    def _of_content(self, source: Source) -> list[Entry]:
        if not self._sizes or size_of(source.path) not in self._sizes:
            return []  # so new photos are first read by the threads that decode them
        digest = self.content(source).digest
        return self._by_digest.get((digest, source.key[1]), []) if digest else []

    def _is_gone(self, entry: Entry) -> bool:
        path = Path(entry.row.image)
        return path.is_absolute() and not self._content(path, str(path)).is_same(entry.content)
