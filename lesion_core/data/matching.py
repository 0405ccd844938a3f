"""Which label belongs to which image: by name and, among namesakes, by the folders they share."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from os.path import commonpath
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from lesion_core.data.file_names import case_and_channel, without_mask_suffix
from lesion_core.data.labelled import Label, MaskFile
from lesion_core.data.layout import Layout, below, named_by, words
from lesion_core.data.split_names import split_named
from lesion_core.errors import UsageError, list_some
from lesion_core.io.files import fold_name
from lesion_core.io.labels.shapes import Annotation

_JPEG = (".jpg", ".jpeg")
_MOST_COMPARED = 16
_UPLOAD_PREFIX = re.compile("^[0-9a-f]{8}-")  # Label Studio's
_Folders = tuple[str, ...]


class SeveralLabelsError(UsageError):
    """An image has more than one label."""


class SeveralImagesError(UsageError):
    """A label fits more than one image."""


class _Claim(NamedTuple):
    label: Label
    rivals: list[Path]  # every image that the label fits as well


class _Namesakes(dict[Path, _Folders]):
    """Images of one name, with their folders. Each patient's folder may hold a `photo.jpg`."""

    def near(self, folders: _Folders) -> Iterable[Path]:
        """A few that share the rarest of these folders, words and numbers."""
        if len(self) <= _MOST_COMPARED:
            return self
        order, holders = self._by_feature
        found: set[int] = set()
        shared = _features(folders) & holders.keys()
        for feature in sorted(shared, key=lambda f: (f[0], len(holders[f]), f)):
            found = (found & holders[feature] or found) if found else holders[feature]
            if len(found) <= _MOST_COMPARED:
                break
        return [order[n] for n in heapq.nsmallest(_MOST_COMPARED, found or range(_MOST_COMPARED))]

    @cached_property
    def _by_feature(self) -> tuple[list[Path], dict[tuple[int, str], set[int]]]:
        order, holders = sorted(self, key=lambda image: len(self[image])), defaultdict(set)
        for number, image in enumerate(order):
            for feature in _features(self[image]):
                holders[feature].add(number)
        return order, holders


class LabelIndex:
    def __init__(
        self,
        root: Path,
        images: Iterable[Path],
        labels: Iterable[Label],
        layout: Layout,
        labels_root: Path | None = None,
        option: str = "--labels",
    ) -> None:
        """`option` is how the user gives the layout's pattern for labels."""
        self._option, self._labels_root, self._layout = option, labels_root or root, layout
        self._by_name: dict[str, _Namesakes] = defaultdict(_Namesakes)
        for image in images:
            given = named_by(layout.images, relative := below(root, image))
            for name in {given} if given else {image.name, image.stem, case_and_channel(image)[0]}:
                self._by_name[fold_name(name)][image] = relative.parts[:-1]
        self._claims: dict[Path, list[_Claim]] = defaultdict(list)
        self.unused = [label for label in labels if not self._place(label)]

    def assign(self, image: Path, labels: Iterable[Label], files: Collection[Path]) -> None:
        """Give it these labels, and of those that name it only the ones in `files`."""
        kept = [claim for claim in self._claims[image] if claim.label.source in files]
        self._claims[image] = kept + [_Claim(label, [image]) for label in labels]

    def labels_of(self, image: Path) -> list[Label]:
        """Also the entries that only list it."""
        return [claim.label for claim in self._without_jpeg_twins(image)]

    def find(self, image: Path, outlines: bool) -> Label | None:
        """Its one label. Where boxes will do, labels that hold only boxes come first."""
        claims = [c for c in self._without_jpeg_twins(image) if not c.label.is_unlabelled]
        claims = [claim for claim in claims if claim.label.has_outlines == outlines] or claims
        if not claims:
            return None
        # Nothing is assumed between two files: one may hold the corrections to the other.
        if len(found := sorted({claim.label.source for claim in claims})) > 1:
            example = below(self._labels_root, found[0]).parts[-2:]
            pattern = "/".join(example).replace(image.stem, "*")
            raise SeveralLabelsError(
                f"{image} has more than one label: {list_some(found)}; remove one, or choose "
                f'with a pattern such as {self._option} "{pattern}"'
            )
        label, rivals = max(claims, key=lambda claim: len(claim.rivals))
        if len(rivals) > 1:
            raise SeveralImagesError(
                f"{describe(label)} could belong to {list_some(rivals)}; "
                f'name its folder too, or give a pattern, such as --images "*{rivals[0].suffix}"'
            )
        if isinstance(label, Annotation) and len(claims) > 1:
            # A table may spell one image's name in several ways.
            annotations = [claim.label for claim in claims if isinstance(claim.label, Annotation)]
            return replace(
                label, shapes=tuple(s for annotation in annotations for s in annotation.shapes)
            )
        return label

    def _without_jpeg_twins(self, image: Path) -> list[_Claim]:
        """A lossless mask serves in place of a JPEG of the same name."""
        if len(claims := self._claims[image]) < 2:
            return claims
        masks = [claim.label.source for claim in claims if isinstance(claim.label, MaskFile)]
        lossless = {fold_name(mask.stem) for mask in masks if mask.suffix.lower() not in _JPEG}
        twins = {m for m in masks if m.suffix.lower() in _JPEG and fold_name(m.stem) in lossless}
        return [claim for claim in claims if claim.label.source not in twins]

    def _place(self, label: Label) -> bool:
        source = below(self._labels_root, label.source)
        stated = PurePosixPath((label.image_name or "").replace("\\", "/"))
        names, folders = [stated.name, stated.stem], source.parts[:-1]
        if not label.is_entry:
            # Files get renamed together, and then the name inside is stale.
            given = named_by(self._layout.labels, source)
            names = [given] if given else [source.stem, without_mask_suffix(source.stem), *names]
        else:
            # Of a path on another computer, only the end can mean anything here.
            is_foreign = stated.is_absolute() or ":" in str(stated)
            folders += stated.parent.parts[-1 if is_foreign else 0 :]
        if not (namesakes := self._named(names)):
            return False
        split = split_named(*folders, source.stem if label.is_entry else "")
        fitting = [
            image
            for image in namesakes.near(folders)
            if (not split or split_named(*namesakes[image]) in (split, None))
            and (
                (label.is_entry and len(namesakes) == 1) or not _conflict(folders, namesakes[image])
            )
        ]
        if len(fitting) > 1:
            likeness = {image: _likeness(folders, namesakes[image]) for image in fitting}
            fitting = [image for image in fitting if likeness[image] == max(likeness.values())]
        for image in fitting:
            self._claims[image].append(_Claim(label, fitting))
        return bool(fitting)

    def _named(self, names: Sequence[str]) -> _Namesakes | None:
        for name in map(fold_name, names):
            if name in self._by_name:
                return self._by_name[name]
        originals = (_UPLOAD_PREFIX.sub("", fold_name(name)) for name in names)
        return next(filter(None, map(self._by_uploaded_name.get, originals)), None)

    @cached_property
    def _by_uploaded_name(self) -> dict[str, _Namesakes]:
        """Label Studio replaces spaces, and drops punctuation, in the name of an upload."""
        by_name: dict[str, _Namesakes] = defaultdict(_Namesakes)
        for name, namesakes in self._by_name.items():
            by_name[re.sub(r"[^-\w.]", "", name.replace(" ", "_"))].update(namesakes)
        return by_name


def index_beside(
    images: Sequence[Path], labels: Iterable[Label], folder: Path, layout: Layout, option: str
) -> LabelIndex:
    """For labels in a `folder` of their own, apart from the images."""
    shared = Path(commonpath([image.parent for image in images]))
    return LabelIndex(shared, images, labels, layout, folder, option)


def describe(label: Label) -> str:
    return f"{label.image_name!r} in {label.source}" if label.is_entry else str(label.source)


def _features(folders: _Folders) -> set[tuple[int, str]]:
    """Whole folders, words and numbers, each with its rank as evidence."""
    kinds = map(fold_name, folders), _words(folders), map(str, _numbers(folders))
    return {(rank, feature) for rank, kind in enumerate(kinds) for feature in kind}


def _likeness(first: _Folders, second: _Folders) -> tuple[int, ...]:
    """Whole folders that both are in, then words that both have, then fewest that differ."""
    ours, theirs = _words(first), _words(second)
    return (
        len({*map(fold_name, first)} & {*map(fold_name, second)}),
        len(ours & theirs),
        -len(ours ^ theirs),
    )


def _conflict(first: _Folders, second: _Folders) -> bool:
    """Each has a number that the other lacks, as `patient_1/images` and `patient_2/masks` do."""
    ours, theirs = _numbers(first), _numbers(second)
    return bool(ours and theirs and ours - theirs and theirs - ours)


def _words(folders: _Folders) -> set[str]:
    return {word for folder in folders for word in words(folder)}


def _numbers(folders: _Folders) -> Counter[int]:
    return Counter(map(int, re.findall("[0-9]+", " ".join(folders))))
