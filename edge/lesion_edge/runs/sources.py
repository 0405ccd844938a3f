"""The images to segment, and their frames."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from lesion_core.data.photos import find_photos
from lesion_core.errors import UsageError
from lesion_core.io.images import count_frames


class Source(NamedTuple):
    path: Path  # as the user gave it
    identity: str  # what its rows call it: the same from any working folder
    relative: Path  # below the folder that it was found in
    frame: int | None = None  # of a file that has several

    @classmethod
    def of(cls, path: Path, relative: Path | None = None) -> "Source":
        identity = Path(os.path.realpath(path.parent), path.name)
        return cls(path, str(identity), relative or Path(path.name))

    @property
    def key(self) -> tuple[str, str]:
        return self.identity, str(self.frame or "")

    def __str__(self) -> str:
        return f"{self.path}, frame {self.frame}" if self.frame else str(self.path)


def find_sources(inputs: Sequence[Path], say: Callable[[str], None] | None = None) -> list[Source]:
    """Files as they are given, and the photos below each folder.

    What cannot be looked into is a source too, which fails in its turn and so is named.
    """
    sources: dict[tuple[str, str], Source] = {}
    for given in inputs:
        found = [Source.of(given)]
        if os.path.isdir(given):  # noqa: PTH112 (never raises)
            unreadable: list[Path] = []
            paths = [*find_photos(given, unreadable.append, say), *unreadable]
            if not paths:
                raise UsageError(f"{given}: no images in this folder; videos must be named")
            found = [Source.of(path, path.relative_to(given)) for path in paths]
        for file in found:
            frames = count_frames(file.path)
            for frame in range(1, frames + 1) if frames > 1 else [None]:
                source = file._replace(frame=frame)
                sources.setdefault(source.key, source)
    return list(sources.values())
