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
# Names made only of these and numbers sort images by kind, source or date, and not by person.
_NOT_A_PERSON = re.compile(
    r"(class|cls|label|categor(y|ie)|cat|grade|stage|type|level|group|cluster|fold|split|batch|part"
    r"|set|dataset|data|raw|original|aug|augmented|new|v|version|visit|day|week|month|year|cam"
    r"|camera|image|img|im|photo|foto|picture|pic|bild|download|unnamed|untitled|screenshot|file"
    r"|frame|scan|sample|dsc|dscn|dcim|isic|lesion|wound|ulcer|polyp|mole|nevus|naevus|nevi|nv|mel"
    r"|melanoma|bcc|scc|tumou?r|cancer|benign|malignant|normal|abnormal|healthy|positive|negative"
    r"|pos|neg|synthetic)s?"
)
_DATE = re.compile(r"(?<!\d)(19|20)\d\d[-_.]?(0[1-9]|1[0-2])[-_.]?[0-3]\d(?!\d)")
# More images than this under one name are a diagnosis or a camera, unless the name is numbered
# and is one of many.
_MOST_PER_NAME = 12
_FEWEST_PATIENTS = 8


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
    return len(names) < _FEWEST_PATIENTS and names == set(map(str, range(len(names))))


def _may_be_person(name: str, images: int, peers: int) -> bool:
    words = re.findall(r"[^\W\d_]+", name)
    has_number = any(map(str.isdigit, name))
    if has_number and any(map(_PERSON.fullmatch, words)):
        return True
    if not name or split_named(name) or _DATE.search(name):
        return False
    if words and all(map(_NOT_A_PERSON.fullmatch, words)):
        # `img_12_1` may go with `img_12_2`, but there are never many classes, grades or folds.
        return has_number and peers >= _FEWEST_PATIENTS and images <= _MOST_PER_NAME
    return images <= _MOST_PER_NAME or (has_number and peers >= _FEWEST_PATIENTS)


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
