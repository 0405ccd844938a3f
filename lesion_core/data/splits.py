"""Dividing images so that no patient, and no picture, is on both sides."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from lesion_core.data.duplicates import merge_overlapping
from lesion_core.data.layout import named_by
from lesion_core.data.split_names import split_named
from lesion_core.errors import UsageError
from lesion_core.io.files import fold_name

_SERIAL_NUMBER = re.compile(r"[-_. ]+\(?\d+\)?$")
# A name without a digit that more images share is a diagnosis or a camera, not a person.
_MOST_PER_NAME = 12


def patient_groups(
    images: Sequence[Path], duplicates: Iterable[Iterable[Path]], pattern: str | None = None
) -> list[list[Path]]:
    """`images` are relative to their data set. `pattern` replaces the guess from their names."""
    if pattern:
        if missed := [image for image in images if not named_by(pattern, image)]:
            raise UsageError(f"--patient {pattern} does not fit {missed[0]}")
        patients = list(_grouped(images, lambda image: named_by(pattern, image) or "").values())
    else:
        patients = _guessed_patients(images)
    present = set(images)
    twins = ([image for image in group if image in present] for group in duplicates)
    merged = merge_overlapping([*([image] for image in images), *patients, *twins])
    return sorted(sorted(group) for group in merged)


def group_k_fold(groups: Sequence[list[Path]], folds: int, seed: int) -> list[list[list[Path]]]:
    """Whole groups, at random, into `folds` that hold about as many images each."""
    shuffled = random.Random(seed).sample(groups, len(groups))
    dealt: list[list[list[Path]]] = [[] for _ in range(folds)]
    counts = [0] * folds
    for group in sorted(shuffled, key=len, reverse=True):
        smallest = counts.index(min(counts))
        dealt[smallest].append(group)
        counts[smallest] += len(group)
    return dealt


def _guessed_patients(images: Sequence[Path]) -> list[list[Path]]:
    """`12_1` goes with `12_2`, and what is in one patient's folder stays together."""
    by_name = _grouped(images, lambda image: _SERIAL_NUMBER.sub("", image.stem, count=1))
    # `1.png` in each patient's folder is not one person.
    named = {n: g for n, g in by_name.items() if len({image.stem for image in g}) > 1}
    depths = range(max(len(image.parts) for image in images) - 1)
    folders = [_grouped(images, partial(_folder_at, depth)) for depth in depths]
    return [
        group
        for groups in (named, *folders)
        for name, group in groups.items()
        if name
        and not split_named(name)
        and len(group) <= len(images) / 2
        and (len(group) <= _MOST_PER_NAME or any(map(str.isdigit, name)))
    ]


def _folder_at(depth: int, image: Path) -> str:
    return "".join(image.parent.parts[depth : depth + 1])


def _grouped(images: Iterable[Path], key: Callable[[Path], str]) -> dict[str, list[Path]]:
    groups = defaultdict(list)
    for image in images:
        groups[fold_name(key(image))].append(image)
    return groups
