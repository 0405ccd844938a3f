"""Dividing images so that no patient, and no copy of an image, is on both sides."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from lesion_core.data.duplicates import merge_overlapping
from lesion_core.io.files import fold_name

Groups = list[list[Path]]


def by_patient(patients: Mapping[Path, str]) -> Groups:
    groups = defaultdict(list)
    for image, patient in patients.items():
        groups[fold_name(patient)].append(image)
    return sorted(map(sorted, groups.values()))


def inseparable(images: Iterable[Path], related: Iterable[Iterable[Path]]) -> Groups:
    """`images` in the smallest groups that part none of the `related` ones."""
    present = set(images)
    merged = merge_overlapping([*([image] for image in present), *related])
    return sorted(sorted(kept) for group in merged if (kept := group & present))


def relatives_of(scored: Iterable[Path], related: Iterable[Sequence[Path]]) -> dict[Path, Path]:
    """Each image that shares a group with a scored one, and which."""
    apart = set(scored)
    found: dict[Path, Path] = {}
    for group in related:
        if relative := next((image for image in group if image in apart), None):
            found |= {image: relative for image in group if image not in apart}
    return found


def group_k_fold(groups: Sequence[list[Path]], folds: int, seed: int) -> list[Groups]:
    """Whole groups, at random, into `folds` that hold about as many images each."""
    shuffled = random.Random(seed).sample(groups, len(groups))
    assigned: list[Groups] = [[] for _ in range(folds)]
    counts = [0] * folds
    for group in sorted(shuffled, key=len, reverse=True):
        smallest = counts.index(min(counts))
        assigned[smallest].append(group)
        counts[smallest] += len(group)
    return assigned


def draw_groups(groups: Sequence[list[Path]], images: float, seed: int) -> Groups:
    """Whole groups, at random and at least one, that hold about this many images."""
    shuffled, drawn, count = random.Random(seed).sample(groups, len(groups)), [], 0
    for group in shuffled:
        if count + len(group) / 2 < images:
            drawn.append(group)
            count += len(group)
    return drawn or [min(shuffled, key=len)]
