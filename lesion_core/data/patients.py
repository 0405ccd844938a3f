"""Whose each image is, by the user's pattern or by a guess from its path."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from lesion_core.data.duplicates import merge_overlapping
from lesion_core.data.file_names import case_and_channel, roboflow_source
from lesion_core.data.layout import named_by
from lesion_core.data.split_names import split_named
from lesion_core.errors import UsageError
from lesion_core.io.files import fold_name

_SERIAL_NUMBER = re.compile(r"[-_. ]+\(?\d+\)?$")
_DOWNLOAD = re.compile(r"\D+ \(\d+\)")  # `images (1)`: what browsers call a second `images`
_PERSON = re.compile(r"patient|pat|pt|p|case|subject|subj|sub|participant|person|id|slide|study")
# These sort images into a few kinds, whatever else is in the name.
_CATEGORY = re.compile(r"(class|cls|label|categor(y|ie)|grade|stage|type|fold|split|batch|part)s?")
# Alone, with or without a number, these sort images by diagnosis, source or time.
_KIND = re.compile(
    r"(group|level|cluster|set|dataset|data|v|version|visit|day|week|month|year|cam|camera|nevus"
    r"|naevus|nevi|nv|mel|melanoma|bcc|scc|cancer|benign|malignant|normal|abnormal|healthy"
    r"|positive|negative|pos|neg)s?"
)
# Alone, these name any image. With a number, as in `scan_12`, they name one case.
_ANY_IMAGE = re.compile(
    r"(image|img|im|photo|foto|picture|pic|bild|download|unnamed|untitled|screenshot|file|frame"
    r"|scan|sample|dsc|dscn|dcim|isic|raw|original|aug|augmented|new|lesion|wound|ulcer|polyp|mole"
    r"|tumou?r|synthetic)s?"
)
_DATE = re.compile(r"(?<!\d)(19|20)\d\d[-_.]?(0[1-9]|1[0-2])[-_.]?[0-3]\d(?!\d)")
# A name with no digit that more images share is a diagnosis or a camera, not a person.
_MOST_PER_NAME = 12
_MOST_KINDS = 7


def patients_by_pattern(images: Sequence[Path], pattern: str) -> dict[Path, str]:
    if missed := [image for image in images if not named_by(pattern, image)]:
        raise UsageError(f"--patient {pattern} does not fit {missed[0]}")
    return {image: named_by(pattern, image) or "" for image in images}


def guess_patients(images: Sequence[Path]) -> dict[Path, str]:
    """`12_1` goes with `12_2`, and what is in one patient's folder stays together.

    `images` are relative to their data set. Those that go with no other are left out.
    """
    # `1.png` in each patient's folder is not one person.
    names = {n: g for n, g in _grouped(images, _name).items() if len(set(map(_stem, g))) > 1}
    depths = range(max(len(image.parts) for image in images) - 1)
    folders = (_grouped(images, partial(_folder_at, depth)) for depth in depths)
    levels = [*(level for level in folders if not _are_class_numbers(level.keys() - {""})), names]
    groups = [
        (name, group)
        for level in levels
        for name, group in level.items()
        if 1 < len(group) <= len(images) / 2 and _may_be_person(name, len(group), len(level))
    ]
    # Outer folders come first, so theirs are the names that last.
    first_name = {
        image: (-rank, name) for rank, (name, g) in enumerate(groups[::-1]) for image in g
    }
    patients: dict[Path, str] = {}
    for merged in merge_overlapping(group for _, group in groups):
        patients |= dict.fromkeys(merged, min(first_name[image] for image in merged)[1])
    return patients


def _are_class_numbers(names: set[str]) -> bool:
    return len(names) <= _MOST_KINDS and names == set(map(str, range(len(names))))


def _may_be_person(name: str, images: int, peers: int) -> bool:
    words = re.findall(r"[^\W\d_]+", name)
    has_number = any(map(str.isdigit, name))
    if has_number and any(map(_PERSON.fullmatch, words)):
        return True
    if not name or split_named(name) or any(map(_CATEGORY.fullmatch, words)):
        return False
    if not all(_KIND.fullmatch(word) or _ANY_IMAGE.fullmatch(word) for word in words):
        return has_number or images <= _MOST_PER_NAME
    is_one_of_many = peers > _MOST_KINDS and images <= _MOST_PER_NAME
    is_kind = any(map(_KIND.fullmatch, words)) and not is_one_of_many
    return has_number and not (is_kind or _DATE.search(name))


def _stem(image: Path) -> str:
    return roboflow_source(image) or case_and_channel(image)[0]


def _name(image: Path) -> str:
    stem = _stem(image)
    return "" if _DOWNLOAD.fullmatch(stem) else _SERIAL_NUMBER.sub("", stem, count=1)


def _folder_at(depth: int, image: Path) -> str:
    return "".join(image.parts[:-1][depth : depth + 1])


def _grouped(images: Iterable[Path], key: Callable[[Path], str]) -> dict[str, list[Path]]:
    groups = defaultdict(list)
    for image in images:
        groups[fold_name(key(image))].append(image)
    return groups
