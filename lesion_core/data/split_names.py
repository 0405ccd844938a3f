"""Which split an image is in, by what its folders, lists and label files are called."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from lesion_core.data.layout import words
from lesion_core.io.files import fold_name
from lesion_core.io.labels.class_files import read_yolo_settings

MOST_PROTECTED_FIRST = ("test", "val", "train")
_SPLIT_WORD = re.compile(r"(train|val|test)(?:ing|id|idation)?(?:set|data|x|y|\d*)")
_NNUNET = {"imagestr": "train", "labelstr": "train", "imagests": "test", "labelsts": "test"}
_LISTS = ("train.txt", "val.txt", "valid.txt", "test.txt")


def split_named(*names: str) -> str | None:
    """The innermost name that speaks of one split alone: `train_test_split` says nothing."""
    for name in reversed(names):
        if split := _NNUNET.get(name.casefold()):
            return split
        splits = {found[1] for word in words(name) if (found := _SPLIT_WORD.fullmatch(word))}
        if len(splits) == 1:
            return splits.pop()
    return None


def listed_splits(files: Sequence[Path], images: Sequence[Path]) -> dict[Path, set[str]]:
    """From lists such as VOC's `train.txt`, of names, stems or paths, and YOLO's `data.yaml`."""
    places = [(path, path.stem) for path in files if path.name.casefold() in _LISTS]
    places += [place for path in files if path.name == "data.yaml" for place in _yolo_places(path)]
    by_ending, listed = defaultdict(list), defaultdict(set)
    for image in images if places else []:
        for name in {image.name, image.stem}:
            for ending in _endings([*image.parent.parts, name]):
                by_ending[ending].append(image)
    for place, name in places:
        if place.is_dir():
            named = [image for image in images if image.is_relative_to(place)]
        else:
            lines = set(place.read_text("utf-8-sig", "replace").replace("\\", "/").splitlines())
            endings = (_endings(PurePosixPath(line.strip()).parts) for line in lines)
            named = [i for e in endings for i in next(filter(None, map(by_ending.get, e)), [])]
        for image in named:
            listed[image].add(split_named(name) or "")
    return listed


def settle(claims: Iterable[str | None]) -> str | None:
    """Where they disagree, an image is kept out of training."""
    claimed = set(claims)
    return next((split for split in MOST_PROTECTED_FIRST if split in claimed), None)


def _endings(parts: Sequence[str]) -> list[tuple[str, ...]]:
    """Of a path, from the longest to its name alone."""
    folded = tuple(map(fold_name, parts))
    return [folded[start:] for start in range(len(folded))]


def _yolo_places(path: Path) -> Iterator[tuple[Path, str]]:
    """Its folders and lists. One that serves as both `train` and `val` is in no split."""
    settings = read_yolo_settings(path)
    splits = defaultdict(list)
    for split in MOST_PROTECTED_FIRST:
        given = settings.get(split) or []
        for name in given if isinstance(given, list) else [given]:
            splits[path.parent / str(name)].append(split)
    for place, (split, *others) in splits.items():
        if place.exists() and not others:
            yield place, split
