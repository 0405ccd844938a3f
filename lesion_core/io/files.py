"""Finding files, and writing them so that each is whole or absent and has one writer."""

import errno
import os
import re
import shutil
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from lesion_core.errors import UsageError

_LOCK_FILE, _BUILDING = ".lesion-lock", ".lesion-building"
_MAX_STEM_BYTES = 220
_IMAGE_SUFFIX = re.compile(
    r"\.(avif|bmp|dcm|dicom|gif|hei[cf]|hif|ima|jfif|jpe|jpe?g|p[bgnp]m|png|tiff?|webp)"
)


class MemoryFile(NamedTuple):
    """A file's bytes, which are read as a path's are."""

    content: bytes

    def open(self, mode: str) -> BytesIO:
        return BytesIO(self.content)

    def read_bytes(self) -> bytes:
        return self.content


ImageFile = Path | MemoryFile


def find_images(folder: Path, on_unreadable: Callable[[Path], object] | None = None) -> list[Path]:
    return [path for path in find_files(folder, on_unreadable) if is_image(path)]


def is_image(path: Path) -> bool:
    """By its suffix. Hospitals' exports have none, or end in a number, and are looked into."""
    if path.suffix[1:].isdigit() or not path.suffix:
        try:
            return path.name.upper() != "DICOMDIR" and path.is_file() and is_dicom(path)
        except PermissionError:
            return True  # it may be one, so whoever opens it should name it
    return bool(_IMAGE_SUFFIX.fullmatch(path.suffix.lower()))


def signature(path: ImageFile) -> bytes:
    if isinstance(path, Path) and path.is_fifo():  # opening it would wait for ever
        raise OSError(errno.ESPIPE, "it is a pipe, not a file", str(path))
    with path.open("rb") as file:
        return file.read(132)


def is_dicom(path: ImageFile) -> bool:
    return signature(path).startswith(b"DICM", 128)


def find_files(folder: Path, on_unreadable: Callable[[Path], object] | None = None) -> list[Path]:
    """Every file below `folder`, sorted. Hidden files and folders are passed over.

    A folder that cannot be listed goes to `on_unreadable` or, without that, is an error.
    """

    def on_error(error: OSError) -> None:
        if not on_unreadable:
            raise error
        on_unreadable(Path(error.filename))

    found: list[Path] = []
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in sorted(folders)
            if not name.startswith(".") and os.path.realpath(Path(parent, name)) not in visited
        ]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found)


def fold_name(name: str) -> str:
    """The same text for names that macOS or Windows would take for the same file."""
    return unicodedata.normalize("NFC", name).casefold()


def path_cell(path: Path | str) -> str:
    """A relative path starts with a letter, a digit or ./ so that no spreadsheet runs it."""
    text = Path(path).as_posix()
    return text if text[0].isalnum() or text[0] == "/" else f"./{text}"


def shortened(name: str) -> str:
    """Cut between two letters, to leave room for an ending in a file name's 255 bytes."""
    while len(os.fsencode(name)) > _MAX_STEM_BYTES:
        name = name[:-1]
    return name


@contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """Yield a hidden neighbour of `path`, which is removed unless the block renames it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(_draft_name() + path.suffix)
    try:
        yield draft
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):  # a message names the real file
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft that takes the place of `path` if the block succeeds."""
    with draft_beside(path) as draft:
        yield draft
        draft.replace(path)


@contextmanager
def building_folder(path: Path) -> Iterator[Path]:
    """Yield a hidden folder that becomes `path`, which must be new or empty, if all goes well."""
    target = Path(os.path.realpath(path))
    for abandoned in target.parent.glob(f".*{_BUILDING}"):
        with suppress(UsageError, OSError):
            with _locked(abandoned, path, wait=0):
                pass
            abandoned.rmdir()
    staging = target.with_name(f".{zlib.crc32(os.fsencode(target.name)):08x}{_BUILDING}")
    with _locked(staging, path):
        if path.exists() and not is_empty_folder(path):
            raise UsageError(f"{path} is not empty: choose a new folder")
        (draft := staging / _draft_name()).mkdir()
        try:
            yield draft
            if not path.exists():
                draft.rename(target)
                return
            # The folder itself stays: it may be the shell's own, or a mount.
            for entry in list(draft.iterdir()):
                shutil.move(entry, path)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def locked(folder: Path) -> AbstractContextManager[None]:
    """Be the only writer of `folder`, and clear the drafts that a killed one left there.

    The lock dies with its process. The folder is made if need be, and removed again if unused.
    """
    return _locked(folder, folder)


@contextmanager
def _locked(folder: Path, named: Path, wait: float = 1) -> Iterator[None]:
    # Imported here because a program that only reads should not wait for it.
    from filelock import FileLock, Timeout

    made = [place for place in (folder, *folder.parents) if not place.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK_FILE, thread_local=False)
    try:
        lock.acquire(wait)
    except Timeout:
        raise UsageError(
            f"another run is writing {named}: wait for it to end, or choose another folder"
        ) from None
    try:
        remove_drafts(folder)
        yield
    finally:
        # While it is held, so that no other writer can own it. On Windows, releasing removes it.
        with suppress(OSError):
            (folder / _LOCK_FILE).unlink()
        lock.release()
        with suppress(OSError):
            for place in made:
                place.rmdir()


def is_empty_folder(path: Path) -> bool:
    """A lock does not count as content."""
    return path.is_dir() and all(entry.name == _LOCK_FILE for entry in path.iterdir())


def _draft_name() -> str:
    return f".{uuid4().hex}.partial"


def remove_drafts(folder: Path) -> None:
    """Remove what `replacing` left in `folder` when its process was killed."""
    for draft in folder.glob(f".{'[0-9a-f]' * 32}.partial*"):
        shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def append_line(path: Path, line: bytes) -> None:
    """The line break comes first, so that half a line from a full disk spoils no later one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(b"\n" + line)
