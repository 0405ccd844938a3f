"""What the names of files and folders say: image or mask, and which split."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from os.path import commonpath
from pathlib import Path, PurePath
from typing import Literal

from lesion_core.errors import UsageError
from lesion_core.io.files import fold_name

_MASK_WORDS = "masks?|segmentations?|seg|gt|ground[-_ ]?truth|labels?|annotations?"
_MASK_SUFFIX = re.compile(rf"[-_. ]({_MASK_WORDS})(?P<serial>_\d\d?)?$", re.IGNORECASE)
_MASK_FOLDER = re.compile(rf"(^|[-_. ])({_MASK_WORDS})($|[-_. ])", re.IGNORECASE)
_IMAGE_FOLDER = re.compile(r"(images?|(^|[-_. ])(data|input))$", re.IGNORECASE)
# ISIC's superpixels, PH2's regions of interest, VOC's instances, and our own overlays and sheet.
_CLUTTER = re.compile(
    r"_(superpixels|overlay)\.\w+$|_roi/[^/]+_r\d+[^/]*$|segmentationobject/|(^|/)sheet\.png$"
)
_PH2_MASK = re.compile(r"(imd\d+)_lesion", re.IGNORECASE)
_WILDCARDS = {"{name}": "(?P<name>[^/]+?)", "**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class Layout:
    """What the user says about a data set, where its own names do not."""

    images: str | None = None
    labels: str | None = None
    classes: tuple[str, ...] = ()
    unlabelled: Literal["stop", "skip", "empty"] = "stop"
    patient: str | None = None
    keep_classes: bool = False

    def __post_init__(self) -> None:
        if any(
            (pattern or "").count("{name}") > 1
            for pattern in vars(self).values()
            if isinstance(pattern, str)
        ):
            raise UsageError("a pattern may hold {name} only once")
        if self.patient and "{name}" not in self.patient:
            raise UsageError('--patient needs {name} where the patient is named, as in "{name}_*"')

    def sort(self, root: Path, pictures: Sequence[Path]) -> tuple[list[Path], list[Path]]:
        """Image files, into images and masks."""
        relatives = [path.relative_to(root) for path in pictures]
        # A folder that holds them all, such as `Lesion Segmentation`, tells neither.
        shared = len(Path(commonpath([r.parent for r in relatives] or [Path()])).parts)
        images, masks = [], []
        for path, relative in zip(pictures, relatives, strict=True):
            is_wanted = not _CLUTTER.search(relative.as_posix().casefold())
            like_mask = _looks_like_mask(relative, shared)
            is_image = (
                matches(self.images, relative) if self.images else is_wanted and not like_mask
            )
            if matches(self.labels, relative) if self.labels else is_wanted and like_mask:
                masks.append(path)
            elif is_image:
                images.append(path)
        return images, masks


def matches(pattern: str, relative: PurePath) -> bool:
    return bool(_compiled(pattern).search(fold_name(relative.as_posix())))


def named_by(pattern: str | None, relative: PurePath) -> str | None:
    """What stands for `{name}`."""
    found = _compiled(pattern).search(fold_name(relative.as_posix())) if pattern else None
    return found.groupdict().get("name") if found else None


def without_mask_suffix(stem: str) -> str:
    return ph2[1] if (ph2 := _PH2_MASK.fullmatch(stem)) else _MASK_SUFFIX.sub("", stem)


def first_mask(path: Path) -> Path:
    """`a_mask_1.png` holds a further lesion for `a_mask.png`, as in the BUSI set."""
    found = _MASK_SUFFIX.search(path.stem)
    return path.with_stem(path.stem[: found.start("serial")]) if found and found["serial"] else path


def words(*names: str) -> list[str]:
    return [word for name in names for word in re.split("[-_. ]", fold_name(_spaced(name)))]


def _spaced(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", name)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """A pattern matches the end of a path, in any letter case."""
    plain = fold_name(pattern).replace("\\", "/").removeprefix("./")
    parts = re.split(f"({'|'.join(map(re.escape, _WILDCARDS))})", plain)
    body = "".join(_WILDCARDS.get(part) or re.escape(part) for part in parts)
    return re.compile(f"(?:^|/){body}$")


def _looks_like_mask(relative: Path, shared: int) -> bool:
    if _PH2_MASK.fullmatch(relative.stem) or _MASK_SUFFIX.search(relative.stem):
        return True
    # The nearest folder that says either decides: `skin_segmentation/images` holds images.
    for folder in map(_spaced, reversed(relative.parent.parts[shared:])):
        if _MASK_FOLDER.search(folder):
            return True
        if _IMAGE_FOLDER.search(folder):
            return False
    return False
