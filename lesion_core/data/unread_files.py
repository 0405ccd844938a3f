"""Files that could not be read, but may hold labels. Their images do not count as unlabelled."""

import re
from collections import defaultdict
from pathlib import Path

from lesion_core.data.file_names import case_and_channel, without_mask_suffix
from lesion_core.io.files import fold_name
from lesion_core.io.labels.formats import (
    DamagedFileError,
    UnreadableFileError,
    explain_unread_type,
    unread_type,
)

# What tells labels in an unknown format from a table of diagnoses, ages and image sizes.
_GEOMETRY = re.compile(
    rb"(?<![a-z])(b?box(es)?|bndbox|c?x|x ?(min|cent(er|re))|left.{1,9}top|points?|polygons?"
    rb"|contours?|coordinates|vertices|segmentation|shapes|bitmap|rle|encoded ?pixels)(?![a-z])"
)
_FOUR_NUMBERS = re.compile(rb"(\d[ ,;\t|]+-?[\d.]*){3}\d")
_HEADER_LINES = 5


class UnreadFiles:
    def __init__(self) -> None:
        self.causes: dict[Path, str] = {}
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_word: dict[bytes, set[Path]] = defaultdict(set)

    def add_if_unread_type(self, path: Path) -> None:
        if ending := unread_type(path):
            self._add(path, path.name[: -len(ending)], explain_unread_type(path, ending))

    def add_unless_metadata(self, path: Path, error: UnreadableFileError) -> None:
        content = path.read_bytes().replace(b"\0", b"").lower()
        if isinstance(error, DamagedFileError) or _has_geometry(path, content):
            self._add(path, path.stem, str(error))
            for word in _words(content):
                self._by_word[word].add(path)

    def cause_for(self, image: Path) -> str | None:
        """Why a file that has its name, or speaks of it, was not read."""
        names = {fold_name(image.stem), fold_name(case_and_channel(image)[0])}
        if named := [paths[0] for name in names if (paths := self._by_name.get(name))]:
            return self.causes[named[0]]
        words = _words(image.stem.lower().encode(errors="replace"))
        rarest, *others = sorted((self._by_word[word] for word in words), key=len) or [set()]
        speaking = (path for path in rarest if all(path in paths for paths in others))
        return self.causes[path] if (path := next(speaking, None)) else None

    def _add(self, path: Path, stem: str, cause: str) -> None:
        self.causes[path] = cause
        self._by_name[fold_name(without_mask_suffix(stem))].append(path)


def _has_geometry(path: Path, content: bytes) -> bool:
    if path.suffix.lower() in (".json", ".xml"):
        return bool(_GEOMETRY.search(content))
    lines = content.strip().splitlines()[:_HEADER_LINES]
    # Below the header, a word is a value, such as the body site `left top lip`.
    headers = (line for line in lines if not re.search(rb"\d\d|\.[a-z]{3}", line))
    return any(map(_GEOMETRY.search, headers)) or any(map(_FOUR_NUMBERS.search, lines[:1]))


def _words(text: bytes) -> set[bytes]:
    return set(re.findall(rb"\w+", text))
