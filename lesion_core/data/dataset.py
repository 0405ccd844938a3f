"""A folder of images and labels, in whatever layout and formats it came."""

from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from lesion_core.data.classes import ClassChoice
from lesion_core.data.discovery import LAYOUT_HINT, discover, read_listed, with_label
from lesion_core.data.labelled import Label, Labelled
from lesion_core.data.layout import Layout, below
from lesion_core.data.manifest import MANIFEST_FILE, ManifestRow, Origin, is_manifest
from lesion_core.data.origins import with_present_origin
from lesion_core.data.patients import guess_patients, patients_by_pattern
from lesion_core.errors import UsageError, list_some
from lesion_core.io.files import find_files
from lesion_core.io.labels.class_files import is_class_file, read_class_file
from lesion_core.io.labels.label_class import LabelClass
from lesion_core.io.labels.shapes import Annotation
from lesion_core.spec.model import LabelKind
from lesion_core.types.label_map import LesionClass


class Dataset:
    """A split is `train`, `val`, `test`, or None for the rest."""

    def __init__(
        self, root: Path, layout: Layout | None = None, add_unlisted: bool = False
    ) -> None:
        """With `add_unlisted`, the images that a manifest lacks are discovered and added."""
        if root.is_file():
            raise UsageError(f"{root} is a file: give the folder that holds the images and labels")
        if not root.is_dir():
            raise UsageError(f"{root}: no such folder")
        self.root, self.layout = root, layout or Layout()
        self.unreadable_folders: list[Path] = []
        files = find_files(root, self.unreadable_folders.append)
        self.has_manifest = is_manifest(root / MANIFEST_FILE)
        if self.has_manifest and add_unlisted:
            contents = read_listed(root, files, discover(root, files, self.layout))
        elif self.has_manifest and not (self.layout.images or self.layout.labels):
            contents = read_listed(root, files)
        else:
            contents = discover(root, files, self.layout)
        self.index, self.remarks = contents.index, contents.remarks
        self.unread, self._unlisted = contents.unread, contents.unlisted
        self._guessed = contents.guessed
        self._rows = {row.image: with_present_origin(row, self.index) for row in contents.rows}
        self._class_files = list(filter(is_class_file, files))
        self.images: dict[str | None, list[Path]] = defaultdict(list)
        for row in contents.rows:
            self.images[row.split].append(row.image)

    def __contains__(self, image: Path) -> bool:
        return image in self._rows

    @property
    def splits(self) -> list[str | None]:
        return [split for split, images in self.images.items() if images]

    @property
    def classes(self) -> tuple[LesionClass, ...]:
        """In the order of their values. `(LESION,)` unless the layout keeps classes."""
        return self._class_choice.classes

    @cached_property
    def declared_classes(self) -> list[LabelClass]:
        """What its class files say."""
        return [entry for path in self._class_files for entry in read_class_file(path)]

    @property
    def mask_levels(self) -> set[int]:
        """The grey levels and colours that its masks hold."""
        return set(self._class_choice.encoding.values)

    def with_classes_kept(self) -> "Dataset":
        kept = copy(self)
        kept.layout = replace(self.layout, keep_classes=True)
        vars(kept).pop("_class_choice", None)
        return kept

    @cached_property
    def has_labels(self) -> bool:
        return any(map(self.index.labels_of, self._rows))

    @cached_property
    def patients(self) -> dict[Path, str]:
        """Of the images whose patient is known: by `--patient`, by a manifest, or by a guess."""
        images = {self.name_of(image): image for image in self._rows}
        if self.layout.patient:
            found = patients_by_pattern(list(images), self.layout.patient)
            return {images[name]: patient for name, patient in found.items()}
        stated = {row.image: row.patient for row in self._rows.values() if row.patient}
        guesses = guess_patients(list(images)) if self._guessed else {}
        # A new image takes the stated name of those that it seems to go with.
        names = {guess: guess for name, guess in guesses.items() if images[name] in self._guessed}
        for name, guess in guesses.items():
            if guess in names and images[name] in stated:
                names[guess] = stated[images[name]]
        return {images[name]: names[g] for name, g in guesses.items() if g in names} | stated

    def name_of(self, image: Path) -> Path:
        """Such that `root / name` is the image."""
        return below(self.root, image)

    def split_of(self, image: Path) -> str | None:
        return self._rows[image].split

    def origin_of(self, image: Path) -> Origin:
        return self._rows[image].origin

    def omissions(self) -> Iterator[str]:
        """Which of the folder's photos are neither trained nor scored on, and what to do."""
        yield from self._folder_faults
        if unlisted := [self.name_of(image) for image in self._unlisted]:
            yield (
                f"{len(unlisted)} images are not in {MANIFEST_FILE}, and are not used: "
                f"{list_some(unlisted)}; `lesion-data split --add` adds those that are new"
            )
        if "train" in self.splits and (apart := [*map(self.name_of, self.images.get(None, []))]):
            yield (
                f"{len(apart)} images are in no split, and are not used: {list_some(apart)}; "
                "`lesion-data split` gives one to each that has a label"
            )

    def manifest_rows(self) -> list[ManifestRow]:
        """What was read or guessed about each image."""
        rows = (with_label(row, self.index) for row in self._rows.values())
        return [replace(row, patient=self.patients.get(row.image)) for row in rows]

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
                "only fast, fast-weak and weak train on boxes"
            )
        return items

    def label_of(self, image: Path, kind: LabelKind) -> Label | None:
        if label := self.index.find(image, outlines=kind == "masks"):
            return self._class_choice.apply(label)
        if self.layout.unlabelled == "empty" and self._is_surely_unlabelled(image):
            # The source is part of a run's fingerprint.
            listing = next(iter(self.index.labels_of(image)), None)
            return Annotation(listing.source if listing else image, "none", ())
        return None

    def may_skip(self, images: list[Path]) -> bool:
        return self.layout.unlabelled == "skip" and all(map(self._is_surely_unlabelled, images))

    def explain_unlabelled(self, images: list[Path]) -> str:
        causes = list(dict.fromkeys(filter(None, map(self.unread.cause_for, images))))
        causes += self._folder_faults
        if not self.has_labels:
            causes = [*self._folder_faults, *self.unread.causes.values()]
            advice = f"fill in the labels in {MANIFEST_FILE}" if self.has_manifest else LAYOUT_HINT
        elif causes:
            advice = "mend it, or name the right files with --labels"
        else:
            listings = (label.source for image in images for label in self.index.labels_of(image))
            causes = [
                f"{path} holds no shape with an area for them" for path in islice(listings, 1)
            ]
            advice = "add --unlabelled skip, or --unlabelled empty if they show no lesion"
        return "; ".join(
            [f"no label for {list_some(images)}", *causes[:3], *self.remarks[:1], advice]
        )

    @cached_property
    def _class_choice(self) -> ClassChoice:
        labels = [label for image in self._rows for label in self.index.labels_of(image)]
        keep = self.layout.keep_classes
        return ClassChoice.of(labels, self.layout.classes, keep, self.declared_classes)

    @property
    def _folder_faults(self) -> list[str]:
        return [f"{folder} cannot be read, and is not used" for folder in self.unreadable_folders]

    def _is_surely_unlabelled(self, image: Path) -> bool:
        return self.has_labels and not (self.unread.cause_for(image) or self.unreadable_folders)
