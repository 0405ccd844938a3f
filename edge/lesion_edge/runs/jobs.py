"""Which images to segment, and names for their outputs that replace nothing of the user's."""

import os
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from lesion_core.errors import UsageError
from lesion_core.io.files import find_images, fold_name
from lesion_core.io.images import count_frames
from lesion_core.results_table import Key, Row, checksum

MASK_ENDING, OVERLAY_ENDING = "_segmentation.png", "_overlay.jpg"
VIDEO_ENDING = "_overlay.mp4"
_NOT_PHOTOS = (MASK_ENDING, OVERLAY_ENDING, "_superpixels.png")
_MAX_NAME_BYTES = 220  # leaves room for the endings in a file name's 255


class Source(NamedTuple):
    path: Path  # as the user gave it
    identity: str  # the same from any working folder
    relative: Path  # below the folder that it was found in
    frame: int | None = None  # of a file that has several

    @property
    def key(self) -> Key:
        return self.identity, str(self.frame or "")


class Job(NamedTuple):
    source: Source
    name: str  # of the outputs, below the output folder and without their endings


def find_photos(folder: Path) -> list[Path]:
    """The images below `folder`, but for masks and overlays."""
    return [path for path in find_images(folder) if not path.name.lower().endswith(_NOT_PHOTOS)]


def find_sources(inputs: Sequence[Path]) -> list[Source]:
    """Files as they are given, and the photos below each folder."""
    sources: dict[Key, Source] = {}
    for given in inputs:
        found = [(given, Path(given.name))]
        if given.is_dir():
            found = [(photo, photo.relative_to(given)) for photo in find_photos(given)]
            if not found:
                raise UsageError(f"{given}: no images in this folder; videos must be named")
        for path, relative in found:
            frames = count_frames(path)
            for frame in range(1, frames + 1) if frames > 1 else [None]:
                source = Source(path, identity_of(path), relative, frame)
                sources.setdefault(source.key, source)
    return list(sources.values())


def identity_of(path: Path) -> str:
    return str(path.parent.resolve() / path.name)


def was_corrected(row: Row, out: Path) -> bool:
    mask = out / row.mask
    return (
        _stays_inside(row.mask) and mask.is_file() and checksum(mask.read_bytes()) != row.checksum
    )


def name_outputs(
    sources: Sequence[Source], out: Path, earlier: Mapping[Key, Row], edited: Container[Source]
) -> list[Job]:
    """An image keeps the name it had in `out`, unless its mask was edited; else the first free."""
    previous = {
        key: Path(row.mask).as_posix().removesuffix(MASK_ENDING)
        for key, row in earlier.items()
        if _stays_inside(row.mask)
    }
    taken = {fold_name(name) for name in previous.values()}
    namesakes = Counter(map(_namesake_key, sources))
    inputs = {os.path.realpath(source.path) for source in sources}
    real_out = out.resolve()

    def is_ours(name: str, row: Row) -> bool:
        mask, overlay = (real_out / (name + end) for end in (MASK_ENDING, OVERLAY_ENDING))
        is_foreign = not row.overlay and os.path.lexists(overlay)
        return not is_foreign and inputs.isdisjoint([str(mask), str(overlay)])

    def is_free(name: str) -> bool:
        return fold_name(name) not in taken and not any(
            os.path.lexists(out / (name + end)) for end in (MASK_ENDING, OVERLAY_ENDING)
        )

    jobs = []
    for source in sources:
        name = previous.get(source.key)
        if source in edited or not (name and is_ours(name, earlier[source.key])):
            name = next(filter(is_free, _names(source, namesakes[_namesake_key(source)] == 1)))
            taken.add(fold_name(name))
        jobs.append(Job(source, name))
    return jobs


def name_video(source: Source, out: Path, earlier: Mapping[Key, Row]) -> str:
    """The file name of a video's overlay: the one it had in `out`, or the first that is free."""
    row = earlier.get((source.identity, "1"))
    if row and _stays_inside(row.overlay) and row.overlay.endswith(VIDEO_ENDING):
        return row.overlay
    names = (name + VIDEO_ENDING for name in _names(source, is_unique=True))
    return next(name for name in names if not os.path.lexists(out / name))


def _stays_inside(name: str) -> bool:
    return bool(name) and not Path(name).is_absolute() and ".." not in Path(name).parts


def _namesake_key(source: Source) -> tuple[str, int | None]:
    return fold_name(source.relative.with_suffix("").as_posix()), source.frame


def _names(source: Source, is_unique: bool) -> Iterator[str]:
    def shortened(name: str) -> str:
        name = os.fsdecode(os.fsencode(name)[:_MAX_NAME_BYTES])
        numbered = f"{name}_{source.frame:04}" if source.frame else name
        return (source.relative.parent / numbered).as_posix()

    if is_unique:
        yield shortened(source.relative.stem)
    full_name = shortened(source.relative.name)
    yield full_name
    yield from (f"{full_name}-{number}" for number in count(2))
