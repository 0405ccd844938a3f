"""The photos to label, least confident first. They are ranked in the background."""

import hashlib
import math
import os
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lesion_demo.protocol import PHOTO, Refusal
from lesion_edge import LesionError, Segmenter

_RANKING_WAIT = 4  # seconds, after which the least confident so far will do


class Photo(NamedTuple):
    id: str  # the same after a restart, and another if the file changes
    name: str
    path: Path


class Queue:
    def __init__(self, folder: Path, paths: Sequence[Path]) -> None:
        names = (str(path.relative_to(folder)).encode(errors="replace").decode() for path in paths)
        self.photos = {photo.id: photo for photo in map(Photo, map(_id_of, paths), names, paths)}
        self.reviewed: dict[str, Photo] = {}  # the latest last
        self.confidences: dict[str, float] = {}  # without those that the model refuses
        self.unranked: list[Photo] = []
        self._ranked_since = 0.0
        self._ranker = ThreadPoolExecutor(1)

    def photo(self, photo_id: str) -> Photo:
        if not (photo := self.photos.get(photo_id)):
            raise Refusal("That photo is no longer in the queue: reload the page.")
        if _id_of(photo.path) != photo_id:
            raise Refusal(f"{photo.name} has changed or moved: skip it, or start the demo again.")
        return photo

    def waiting(self, skipped: Sequence[str] = ()) -> list[Photo]:
        """Those that were skipped come last, in that order."""
        turns = {photo_id: turn for turn, photo_id in enumerate(skipped)}
        return sorted(
            (photo for photo in self.photos.values() if photo.id not in self.reviewed),
            key=lambda p: (turns.get(p.id, -1), self.confidences.get(p.id, math.inf)),
        )

    def mark_reviewed(self, photos: Collection[Photo]) -> None:
        ids = {photo.id for photo in photos}
        earlier = (photo for photo in self.reviewed.values() if photo.id not in ids)
        self.reviewed = {photo.id: photo for photo in (*earlier, *photos)}

    @property
    def is_worth_waiting(self) -> bool:
        return bool(self.unranked) and time.monotonic() < self._ranked_since + _RANKING_WAIT

    def rank(self, model: Segmenter | None) -> None:
        """Start again with this model. Without one, the photos go by name."""
        self.confidences, self.unranked = {}, []
        if model:
            self.unranked, self._ranked_since = self.waiting()[::-1], time.monotonic()
            self._ranker.submit(self._rank, model, self.unranked, self.confidences)

    def close(self) -> None:
        self.rank(None)
        self._ranker.shutdown()

    def _rank(self, model: Segmenter, unranked: list[Photo], found: dict[str, float]) -> None:
        try:
            while unranked and unranked is self.unranked:
                with suppress(LesionError):  # named when the photo is opened
                    found[unranked[-1].id] = model(unranked[-1].path).confidence
                unranked.pop()
        finally:
            unranked.clear()


def _id_of(path: Path) -> str:
    stamp = b""
    with suppress(OSError):
        stat = path.stat()
        stamp = b"%d %d" % (stat.st_size, stat.st_mtime_ns)
    return PHOTO + hashlib.sha256(os.fsencode(path.resolve()) + stamp).hexdigest()[:32]
