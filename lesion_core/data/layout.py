"""What the user says about a data set, and the patterns in which they say it."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path, PurePath
from typing import Literal

from lesion_core.errors import UsageError
from lesion_core.io.files import fold_name

_WILDCARDS = {"{name}": "(?P<name>[^/]+?)", "**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class Layout:
    """The options that describe a data set, where its own names do not."""

    images: str | None = None
    labels: str | None = None
    classes: tuple[str, ...] = ()
    unlabelled: Literal["stop", "skip", "empty"] = "stop"
    patient: str | None = None
    keep_classes: bool = False

    def __post_init__(self) -> None:
        if any((p or "").count("{name}") > 1 for p in (self.images, self.labels, self.patient)):
            raise UsageError("a pattern may hold {name} only once")
        if self.patient and "{name}" not in self.patient:
            raise UsageError('--patient needs {name} where the patient is named, as in "{name}_*"')


def matches(pattern: str, relative: PurePath) -> bool:
    return bool(_compiled(pattern).search(fold_name(relative.as_posix())))


def named_by(pattern: str | None, relative: PurePath) -> str | None:
    """What stands for `{name}`."""
    found = _compiled(pattern).search(fold_name(relative.as_posix())) if pattern else None
    return found.groupdict().get("name") if found else None


def below(root: Path, path: Path) -> Path:
    """`path` relative to `root`. A manifest may list files elsewhere, and those stay whole."""
    depth = len(root.parts)
    return Path(*path.parts[depth:]) if path.parts[:depth] == root.parts else path


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """Of a file's or folder's name, in lower case: `TrainImages` has two."""
    return tuple(re.split("[-_. ]", fold_name(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))))


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """A pattern matches the end of a path, in any letter case."""
    plain = fold_name(pattern).replace("\\", "/").removeprefix("./")
    parts = re.split(f"({'|'.join(map(re.escape, _WILDCARDS))})", plain)
    body = "".join(_WILDCARDS.get(part) or re.escape(part) for part in parts)
    return re.compile(f"(?:^|/){body}$")
