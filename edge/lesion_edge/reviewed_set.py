"""A data set that grows by one reviewed photo at a time, and is whole after each."""

import shutil
from collections.abc import Sequence
from itertools import combinations, count
from pathlib import Path

import cv2
import numpy as np

from lesion_core.data.exporting import MASK_ENDING, mask_files
from lesion_core.data.file_names import INSTANCES_ENDING, instances_file
from lesion_core.data.labelled import MaskFile
from lesion_core.data.manifest import (
    MANIFEST_FILE,
    ManifestRow,
    is_manifest,
    read_manifest,
    write_manifest,
)
from lesion_core.data.patients import guess_patients
from lesion_core.data.split_names import split_named
from lesion_core.errors import UsageError
from lesion_core.io.files import find_files, fold_name, replacing, shortened, write_atomically
from lesion_core.io.images import read_header
from lesion_core.io.labels.class_files import CLASS_LIST_FILE, class_list, read_class_file
from lesion_core.io.labels.label_class import LabelClass, class_key
from lesion_core.types.geometry import Size
from lesion_core.types.label_map import IGNORED, LESION, LabelMap, LesionClass
from lesion_core.types.segmentation import Region
from lesion_edge.runs.contents import Content, size_of
from lesion_edge.runs.mask_files import encoding_of

_IMAGES, _MASKS = "images", "masks"
_MAX_NAME = 60


class ReviewedSet:
    """Copies of `photos` from `source`, their palette masks, `classes.txt` and a manifest.

    A photo is known by its content, so it may be renamed or moved. Use it from one thread at a
    time, and hold the folder's lock.
    """

    def __init__(self, root: Path, source: Path, photos: Sequence[Path]) -> None:
        self.root, self._source = root, source
        self._manifest, self._class_file = root / MANIFEST_FILE, root / CLASS_LIST_FILE
        self._patients = guess_patients([photo.relative_to(source) for photo in photos])
        self._contents: dict[Path, Content] = {}
        if not (root.exists() and find_files(root)):
            write_manifest(self._manifest, [])
        rows = read_manifest(self._manifest) if is_manifest(self._manifest) else None
        if rows is None or any(row.label != self._mask_of(row.image) for row in rows):
            raise UsageError(
                f"{root} holds other files than those of a labelling: choose a new one"
            )
        if not (rows or self._class_file.exists()):
            self._write_classes([LESION])
        self._sizes = {size_of(row.image) for row in rows}  # so that most photos are never hashed
        self._copies = {self._digest(row.image): row.image for row in rows}
        declared = read_class_file(self._class_file)
        self.classes = [LesionClass(c.value, c.name) for c in declared if c.value] or [LESION]

    def __contains__(self, photo: Path) -> bool:
        return self._copy_of(photo) is not None

    def class_named(self, typed: str) -> LesionClass:
        """The class of that name in any letter case, which is added if it is new."""
        name = " ".join(typed.split())
        if known := [each for each in self.classes if class_key(each.name) == class_key(name)]:
            return known[0]
        # With a colon, a line of the class file could be read as a colour.
        if not (0 < len(name) <= _MAX_NAME and name.isprintable()) or ":" in name:
            raise UsageError(f"a class's name has 1 to {_MAX_NAME} characters, and no colon")
        if not LabelClass(name).is_foreground:
            raise UsageError(f"in label files, {name!r} marks what is no lesion")
        if (value := max(each.value for each in self.classes) + 1) == IGNORED:
            raise UsageError(f"a data set has up to {IGNORED - 1} classes")
        self._write_classes([*self.classes, LesionClass(value, name)])
        return self.classes[-1]

    def read(self, photo: Path) -> list[Region] | None:
        """None if it has not been saved."""
        if not (image := self._copy_of(photo)):
            return None
        instances = instances_file(mask := self._mask_of(image))
        encoding = encoding_of([mask], self.classes)
        label_map = MaskFile(mask, (), instances if instances.exists() else None, encoding).read()
        classes = {each.value: each for each in self.classes}
        return [Region(x.box, x.mask, 1, classes[x.value]) for x in label_map.lesions()]

    def save(self, photo: Path, regions: Sequence[Region]) -> None:
        """Add the photo, or replace its mask. Its row comes last, so a kill leaves no half."""
        files = mask_files(_label_map(regions, read_header(photo).size), may_be_bilevel=False)
        rows = read_manifest(self._manifest)  # which the user may have edited meanwhile
        if not (image := self._copy_of(photo)):
            with replacing(image := self._free_place(photo, rows)) as draft:
                shutil.copyfile(photo, draft)
        instances = instances_file(mask := self._mask_of(image))
        if INSTANCES_ENDING in files:
            write_atomically(instances, files[INSTANCES_ENDING])
        write_atomically(mask, files[MASK_ENDING])
        if INSTANCES_ENDING not in files:
            instances.unlink(missing_ok=True)
        if all(row.image != image for row in rows):
            write_manifest(self._manifest, [*rows, self._new_row(photo, image, rows)])
        self._sizes.add(size_of(image))
        self._copies[self._digest(image)] = image

    def _new_row(self, photo: Path, image: Path, rows: Sequence[ManifestRow]) -> ManifestRow:
        name = photo.relative_to(self._source)
        patient, split = self._patients.get(name), split_named(*name.parent.parts)
        if not split and any(row.split == "train" for row in rows):
            # Beside `train`, an image in no split would not be used.
            split = next((row.split for row in rows if patient and row.patient == patient), "train")
        return ManifestRow(image, self._mask_of(image), split, patient)

    def _mask_of(self, image: Path) -> Path:
        images = self.root / _IMAGES
        below = image.relative_to(images) if image.is_relative_to(images) else Path(image.name)
        return self.root / _MASKS / below.with_name(below.stem + MASK_ENDING)

    def _free_place(self, photo: Path, rows: Sequence[ManifestRow]) -> Path:
        """`a.jpg` and `a.png` would share one mask, and a manifest holds only Unicode names."""
        name = str(photo.relative_to(self._source)).encode(errors="replace").decode()
        own = self.root / _IMAGES / name.replace("\\", "_")
        stem, taken = shortened(own.stem), {fold_name(str(row.label)) for row in rows}
        places = (own.with_stem(f"{stem}-{n}" if n > 1 else stem) for n in count(1))
        return next(
            place
            for place in places
            if fold_name(str(self._mask_of(place))) not in taken
            and (not place.exists() or self._digest(place) == self._digest(photo))
        )

    def _copy_of(self, photo: Path) -> Path | None:
        digest = size_of(photo) in self._sizes and self._digest(photo)
        return self._copies.get(digest) if digest else None

    def _digest(self, path: Path) -> str:
        """Empty if the file cannot be read."""
        self._contents[path] = Content.of(path, self._contents.get(path))
        return self._contents[path].digest

    def _write_classes(self, classes: list[LesionClass]) -> None:
        write_atomically(self._class_file, class_list(classes).encode())
        self.classes = classes


def _label_map(regions: Sequence[Region], size: Size) -> LabelMap:
    """Smaller lesions lie on top. They are numbered only if their classes may not part them."""
    classes = np.zeros(size[::-1], np.uint8)
    instances = np.zeros(size[::-1], np.uint16) if _may_merge_or_split(regions) else None
    for number, region in enumerate(sorted(regions, key=lambda region: -region.area), 1):
        classes[region.box.slices][region.mask] = region.lesion_class.value
        if instances is not None:
            instances[region.box.slices][region.mask] = number
    return LabelMap(classes, instances)


def _may_merge_or_split(regions: Sequence[Region]) -> bool:
    pairs = combinations((region.box.padded(1, 1) for region in regions), 2)
    return any(not first.within(second).is_empty for first, second in pairs) or any(
        cv2.connectedComponents(region.mask.astype(np.uint8))[0] > 2 for region in regions
    )
