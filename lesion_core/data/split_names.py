"""Which split an image is in, by what its folders, lists and label files are called."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from lesion_core.data.layout import words
from lesion_core.io.files import fold_name

_SPLIT_WORD = re.compile(r"(train|val|test)(?:ing|id|idation)?(?:set|data|x|y|\d*)")
_LISTS = ("train.txt", "val.txt", "valid.txt", "test.txt")
_MOST_PROTECTED_FIRST = ("test", "val", "train")


def split_named(*names: str) -> str | None:
    """The innermost name that speaks of one split alone: `train_test_split` says nothing."""
    for name in reversed(names):
        splits = {found[1] for word in words(name) if (found := _SPLIT_WORD.fullmatch(word))}
        if len(splits) == 1:
            return splits.pop()
    return None


def listed_splits(files: Iterable[Path], images: Sequence[Path]) -> dict[Path, set[str]]:
    """From lists such as VOC's and YOLO's `train.txt`, of names, stems or paths."""
    by_name, listed = defaultdict(list), defaultdict(set)
    for image in images:
        for name in {image.name, image.stem}:
            by_name[fold_name(name)].append(image)
    for path in (path for path in files if path.name.casefold() in _LISTS):
        for line in path.read_text("utf-8-sig", "replace").splitlines():
            entry = PurePosixPath(fold_name(line.strip().replace("\\", "/")))
            shared = {image: _shared_folders(entry, image) for image in by_name[entry.name]}
            for image, count in shared.items():
                if count == max(shared.values()):
                    listed[image].add(split_named(path.stem) or "")
    return listed


def settle(claims: Iterable[str | None]) -> str | None:
    """Where they disagree, an image is kept out of training."""
    claimed = set(claims)
    return next((split for split in _MOST_PROTECTED_FIRST if split in claimed), None)


def _shared_folders(entry: PurePosixPath, image: Path) -> int:
    theirs, ours = entry.parent.parts[::-1], [fold_name(part) for part in image.parent.parts[::-1]]
    same = [first == second for first, second in zip(theirs, ours, strict=False)]
    return [*same, False].index(False)
