"""Which label belongs to which image: by name and, among namesakes, by the folders they share."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os.path import commonpath
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from lesion_core.data.labelled import Label
from lesion_core.data.layout import Layout, named_by, without_mask_suffix, words
from lesion_core.data.split_names import split_named
from lesion_core.errors import UsageError, list_some
from lesion_core.io.files import fold_name
from lesion_core.io.labels.shapes import Annotation

_FILE_PER_IMAGE = ("mask image", "LabelMe", "Pascal VOC", "YOLO")


class _Claim(NamedTuple):
    label: Label
    rivals: list[Path]  # every image that the label fits as well


class LabelIndex:
    def __init__(
        self,
        root: Path,
        images: Sequence[Path],
        labels: Iterable[Label],
        layout: Layout,
        labels_root: Path | None = None,
        option: str = "--labels",
    ) -> None:
        """`option` is how the user gives the layout's pattern for labels."""
        self._option = option
        self._root, self._labels_root, self._layout = root, labels_root or root, layout
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for image in images:
            given = named_by(layout.images, image.relative_to(root))
            for name in {given} if given else {fold_name(image.name), fold_name(image.stem)}:
                self._by_name[name].append(image)
        self._claims: dict[Path, list[_Claim]] = defaultdict(list)
        self.unused = [label for label in labels if not self._place(label)]

    def labels_of(self, image: Path) -> list[Label]:
        return [claim.label for claim in self._claims[image]]

    def find(self, image: Path, outlines: bool) -> Label | None:
        """Its one label. Where boxes will do, labels that hold only boxes come first."""
        claims = self._claims[image]
        claims = [claim for claim in claims if claim.label.has_outlines == outlines] or claims
        if not claims:
            return None
        # Nothing is assumed between two files: one may hold the corrections to the other.
        if len(found := sorted({claim.label.source for claim in claims})) > 1:
            example = found[0].relative_to(self._labels_root).parts[-2:]
            pattern = "/".join(example).replace(image.stem, "*")
            raise UsageError(
                f"{image} has more than one label: {list_some(found)}; remove one, or choose "
                f'with a pattern such as {self._option} "{pattern}"'
            )
        label, rivals = max(claims, key=lambda claim: len(claim.rivals))
        if len(rivals) > 1:
            raise UsageError(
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

    def _place(self, label: Label) -> bool:
        source = label.source.relative_to(self._labels_root)
        stated = PurePosixPath((label.image_name or "").replace("\\", "/"))
        names, folders = [stated.name, stated.stem], [*source.parent.parts]
        if not is_entry(label):
            # Files get renamed together, and then the name inside is stale.
            given = named_by(self._layout.labels, source)
            names = [given] if given else [source.stem, without_mask_suffix(source.stem), *names]
        else:
            # Of a path on another computer, only the end can mean anything here.
            is_foreign = stated.is_absolute() or ":" in str(stated)
            folders += stated.parent.parts[-1 if is_foreign else 0 :]
        namesakes = next(filter(None, (self._by_name.get(fold_name(n)) for n in names)), [])
        split = split_named(*folders, source.stem if is_entry(label) else "")
        likeness = {
            image: _likeness(folders, parts)
            for image in namesakes
            for parts in [image.relative_to(self._root).parent.parts]
            if (not split or split_named(*parts) in (split, None))
            and ((is_entry(label) and len(namesakes) == 1) or not _conflict(folders, parts))
        }
        most = max(likeness.values(), default=None)
        rivals = [image for image in likeness if likeness[image] == most]
        for image in rivals:
            self._claims[image].append(_Claim(label, rivals))
        return bool(rivals)


def index_beside(
    images: Sequence[Path], labels: Iterable[Label], folder: Path, layout: Layout, option: str
) -> LabelIndex:
    """For labels in a `folder` of their own, apart from the images."""
    shared = Path(commonpath([image.parent for image in images]))
    return LabelIndex(shared, images, labels, layout, folder, option)


def _likeness(first: Sequence[str], second: Sequence[str]) -> tuple[int, ...]:
    """Whole folders that both are in, then words that both have, then fewest that differ."""
    ours, theirs = set(words(*first)), set(words(*second))
    return (
        len({*map(fold_name, first)} & {*map(fold_name, second)}),
        len(ours & theirs),
        -len(ours ^ theirs),
    )


def _conflict(first: Sequence[str], second: Sequence[str]) -> bool:
    """Each has a number that the other lacks, as `patient_1/images` and `patient_2/masks` do."""
    ours, theirs = (
        Counter(int(n) for n in re.findall("[0-9]+", " ".join(f))) for f in (first, second)
    )
    return bool(ours - theirs and theirs - ours)


def is_entry(label: Label) -> bool:
    """In a file that labels many images."""
    return label.format not in _FILE_PER_IMAGE


def describe(label: Label) -> str:
    return f"{label.image_name!r} in {label.source}" if is_entry(label) else str(label.source)
