"""A folder of images and labels, in whatever layout and formats it came."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from lesion_core.data.classes import ClassChoice
from lesion_core.data.labelled import Label, Labelled, MaskFile
from lesion_core.data.layout import Layout, first_mask, matches
from lesion_core.data.matching import LabelIndex, is_entry
from lesion_core.data.split_names import listed_splits, settle, split_named
from lesion_core.errors import UsageError, list_some
from lesion_core.io.files import find_files, fold_name, is_image
from lesion_core.io.labels.formats import LABEL_SUFFIXES, UnreadableFileError, read_annotations
from lesion_core.io.labels.shapes import Annotation
from lesion_core.io.provenance import is_model_table, model_labelled
from lesion_core.spec.model import LabelKind
from lesion_core.types.label_map import LesionClass

_LAYOUT_HINT = (
    "put images in images/ and masks of the same names in masks/, "
    'or give patterns, such as --images "scans/{name}.tif" --labels "truth/{name}_1.png"'
)


class NoImagesError(UsageError):
    """The folder holds no data set at all."""


class Dataset:
    """A split is `train`, `val`, `test`, or None for the rest."""

    def __init__(self, root: Path, layout: Layout | None = None) -> None:
        if root.is_file():
            raise UsageError(f"{root} is a file: give the folder that holds the images and labels")
        if not root.is_dir():
            raise UsageError(f"{root}: no such folder")
        self.root, self.layout = root, layout or Layout()
        files = find_files(root)
        pattern = self.layout.labels
        if pattern and not any(matches(pattern, path.relative_to(root)) for path in files):
            raise UsageError(
                f'--labels "{pattern}" matches no file in {root}: '
                "give a folder that holds both the images and the labels"
            )
        pictures = [path for path in files if is_image(path)]
        images, masks = self.layout.sort(root, pictures)
        if not images:
            raise NoImagesError(f"{root}: no images found; {_LAYOUT_HINT}")
        self.remarks: list[str] = []
        if not self.layout.labels and (passed_over := model_labelled(masks, files)):
            masks = [mask for mask in masks if mask not in passed_over]
            self.remarks.append(
                f"{len(passed_over)} masks that lesion-segment wrote are not taken as labels, "
                'unless you give --labels "*_segmentation.png"'
            )
        self._unreadable: dict[Path, str] = {}  # files that might have held labels
        annotations = self._annotations(files, images)
        self.index = LabelIndex(root, images, [*_joined(masks), *annotations], self.layout)
        self.images: dict[str | None, list[Path]] = defaultdict(list)
        listed = listed_splits(files, images)
        for image in images:
            tables = (label for label in self.index.labels_of(image) if is_entry(label))
            claims = {split_named(label.source.stem) for label in tables} | listed.get(image, set())
            split = settle([*claims, split_named(*image.relative_to(root).parent.parts)])
            if len(claims - {None}) > 1:
                self.remarks.append(f"{image} is listed in several splits, and counts as {split}")
            self.images[split].append(image)

    @property
    def splits(self) -> list[str | None]:
        return [split for split, images in self.images.items() if images]

    @cached_property
    def has_labels(self) -> bool:
        return any(self.index.labels_of(i) for images in self.images.values() for i in images)

    @property
    def classes(self) -> tuple[LesionClass, ...]:
        """In the order of their values. `(LESION,)` unless the layout keeps classes."""
        return self._class_choice.classes

    @cached_property
    def _class_choice(self) -> ClassChoice:
        images = (image for images in self.images.values() for image in images)
        labels = [label for image in images for label in self.index.labels_of(image)]
        return ClassChoice.of(labels, self.layout.classes, self.layout.keep_classes)

    def labelled(
        self, split: str | None, kind: LabelKind = "masks", or_boxes: bool = False
    ) -> list[Labelled]:
        """Every image of `split` with a label of this kind. Masks give boxes too."""
        found = {image: self.label_of(image, kind) for image in self.images[split]}
        unlabelled = [image for image, label in found.items() if not label]
        if unlabelled and not self.may_skip(unlabelled):
            raise UsageError(self.explain_unlabelled(unlabelled))
        items = [Labelled(image, label) for image, label in found.items() if label]
        if (
            kind == "masks"
            and not or_boxes
            and (boxed := [i.image for i in items if not i.label.has_outlines])
        ):
            raise UsageError(
                f"{list_some(boxed, 3)}: labelled with boxes, not outlines; "
                "only fast-weak and weak learn from boxes, as with `lesion-train --from fast-weak`"
            )
        return items

    def label_of(self, image: Path, kind: LabelKind) -> Label | None:
        label = self.index.find(image, outlines=kind == "masks")
        if not label and self.layout.unlabelled == "empty" and self._is_surely_unlabelled(image):
            return Annotation(image, "none", ())
        return self._class_choice.apply(label) if label else None

    def may_skip(self, images: list[Path]) -> bool:
        return self.layout.unlabelled == "skip" and all(map(self._is_surely_unlabelled, images))

    def explain_unlabelled(self, images: list[Path]) -> str:
        causes = list(self._unreadable.values())
        if not self.has_labels:
            advice = _LAYOUT_HINT
        elif suspects := [cause for image in images[:50] for cause in self._suspects(image)]:
            causes, advice = (
                list(dict.fromkeys(suspects)),
                "mend it, or name the right files with --labels",
            )
        else:
            causes, advice = (
                [],
                "add --unlabelled skip, or --unlabelled empty if they show no lesion",
            )
        return "; ".join(
            [f"no label for {list_some(images)}", *causes[:3], *self.remarks[:1], advice]
        )

    def _is_surely_unlabelled(self, image: Path) -> bool:
        return self.has_labels and not self._suspects(image)

    def _suspects(self, image: Path) -> list[str]:
        """Why files that speak of this image could not be read."""
        name = image.stem.casefold().encode("ascii", "ignore")
        return [
            self._unreadable[path]
            for path, content in self._unread_contents.items()
            if path.stem == image.stem or re.search(rb"\b%b\b" % re.escape(name), content)
        ]

    @cached_property
    def _unread_contents(self) -> dict[Path, bytes]:
        return {p: p.read_bytes().replace(b"\0", b"").lower() for p in self._unreadable}

    def _annotations(self, files: list[Path], images: list[Path]) -> Iterator[Annotation]:
        stems = {fold_name(name) for image in images for name in (image.stem, image.name)}
        for path in files:
            suffix = path.suffix.lower()
            if self.layout.labels:
                is_wanted = matches(self.layout.labels, path.relative_to(self.root))
            else:
                is_wanted = suffix != ".txt" or fold_name(path.stem) in stems
            if is_wanted and suffix in LABEL_SUFFIXES and not is_model_table(path):
                try:
                    yield from read_annotations(path)
                except UnreadableFileError as error:
                    self._unreadable[path] = str(error)


def _joined(masks: list[Path]) -> list[MaskFile]:
    known, further = set(masks), defaultdict(list)
    for mask in masks:
        further[first if (first := first_mask(mask)) in known else mask].append(mask)
    return [MaskFile(mask, tuple(m for m in all_ if m != mask)) for mask, all_ in further.items()]
