"""A new data set with the same images, and its labels in another format."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from os.path import commonpath
from pathlib import Path
from typing import NamedTuple

from lesion_core.data.dataset import Dataset
from lesion_core.data.exporting import MASK_ENDING, mask_files, shapes_of
from lesion_core.data.labelled import Labelled
from lesion_core.data.layout import below
from lesion_core.data.manifest import MANIFEST_FILE, ManifestRow, Origin, write_manifest
from lesion_core.data.origins import with_checksum
from lesion_core.data.outlining import Outliner, has_plain_boxes, outline_boxes
from lesion_core.data.patients import guess_patients
from lesion_core.data.split_names import split_named
from lesion_core.errors import ImageError
from lesion_core.io.files import building_folder, fold_name, shortened, write_atomically
from lesion_core.io.images import read_header
from lesion_core.io.labels.class_files import CLASS_LIST_FILE, class_list
from lesion_core.io.labels.formats import WRITERS
from lesion_core.io.labels.label_class import IGNORE
from lesion_core.io.labels.shapes import ExportRecord
from lesion_core.io.portable_images import portable_suffix, with_portable_suffix, write_portable
from lesion_core.parallel import each_image
from lesion_core.types.label_map import IGNORED, LESION, LesionClass

# How far polygons may stray, as fractions of a lesion's diagonal. A model's are for correcting,
# which is quicker with few vertices.
TOLERANCES: dict[Origin, float] = {"reviewed": 0.001, "model-labelled": 0.005}
_OWN_FORMATS = ("masks", "csv")  # no other tool has to open their images


class Placed(NamedTuple):
    item: Labelled
    place: Path  # of the image, in the new data set
    row: ManifestRow


class Target(NamedTuple):
    """What the new data set is to hold."""

    format: str
    boxes: bool = False
    classes: Sequence[LesionClass] = (LESION,)
    tolerance: float | None = None  # in place of `TOLERANCES`
    has_manifest: bool = False  # even if no label is a model's


def items_of_results(results: Sequence[tuple[Labelled, Path, Origin]]) -> list[Placed]:
    """With the splits and patients that their names suggest, which a manifest has to state."""
    patients = guess_patients([place for _, place, _ in results]) if results else {}
    return [
        Placed(item, place, ManifestRow(item.image, None, split, patients.get(place), origin))
        for item, place, origin in results
        for split in [split_named(*place.parent.parts)]
    ]


def items_of_dataset(data: Dataset, boxes: bool) -> list[Placed]:
    rows = {row.image: row for row in data.manifest_rows()}
    names = {image: data.name_of(image) for split in data.splits for image in data.images[split]}
    if outside := [i for i, name in names.items() if name.is_absolute() or ".." in name.parts]:
        real = {image: image.parent.resolve() / image.name for image in outside}
        shared = Path(commonpath([image.parent for image in real.values()]))
        names |= {image: below(shared, path) for image, path in real.items()}
    placed = []
    for split in data.splits:
        for item in data.labelled(split, "boxes" if boxes else "masks", or_boxes=True):
            place = names[item.image]
            # A split that a list or a label file gave must survive without that file.
            if split and split_named(*place.parent.parts) != split:
                place = Path(
                    split, *(p for p in place.parent.parts if not split_named(p)), place.name
                )
            placed.append(Placed(item, place, rows[item.image]))
    return placed


def convert(
    placed: Sequence[Placed],
    target: Target,
    out: Path,
    advance: Callable[[], None],
    outliner: Outliner | None = None,
) -> list[ImageError]:
    """Return the faults of the images that had to be left out. Masks of boxes need `outliner`."""
    failures, classes, is_masks = [], target.classes, target.format == "masks"
    labels: dict[Path, Path] = {}
    is_plain = tuple(classes) == (LESION,)
    listed = set() if is_plain or target.format == "yolo" else {*classes}
    suffixes = {
        item.image: portable_suffix(item.image)
        for item, _, _ in placed
        if target.format not in _OWN_FORMATS
    }

    def as_written(entry: Placed) -> Placed:
        if is_masks and has_plain_boxes(entry.item):
            return entry._replace(row=replace(entry.row, origin="model-labelled"))
        if suffix := suffixes.get(entry.item.image):
            return entry._replace(place=with_portable_suffix(entry.place, suffix))
        return entry

    def copy(entry: Placed) -> ExportRecord:
        item, place, row = entry
        size, shapes = read_header(item.image).size, []
        (draft / place).parent.mkdir(parents=True, exist_ok=True)
        if is_masks:
            label_map = outline_boxes(item, outliner) if outliner else item.label_map()
            for ending, content in mask_files(label_map, is_plain).items():
                write_atomically(draft / place.with_name(place.stem + ending), content)
            labels[place] = place.with_name(place.stem + MASK_ENDING)
            if label_map.ignored is not None:
                listed.update([*classes, LesionClass(IGNORED, IGNORE.name)])
        else:
            tolerance = TOLERANCES[row.origin] if target.tolerance is None else target.tolerance
            shapes = shapes_of(item, classes, target.boxes, tolerance)
        write = write_portable if suffixes.get(item.image) else shutil.copyfile
        write(item.image, draft / place)
        return ExportRecord(place, size, shapes, split_named(*place.parent.parts))

    def records() -> Iterator[ExportRecord]:
        for _, outcome in each_image(copy, placed):
            if isinstance(outcome, ImageError):
                failures.append(outcome)
            else:
                yield outcome
            advance()

    placed = list(_with_distinct_stems(map(as_written, placed)))
    with building_folder(out) as draft:
        if is_masks:
            sum(1 for _ in records())
        else:
            for file in WRITERS[target.format](records(), classes):
                write_atomically(draft / file.path, file.text.encode(errors="surrogateescape"))
                labels |= dict.fromkeys(file.images, file.path)
        if listed:
            write_atomically(draft / CLASS_LIST_FILE, class_list(sorted(listed)).encode())
        rows = [
            replace(row, image=draft / place, label=draft / labels[place], boxes=None)
            for _, place, row in placed
            if place in labels
        ]
        if any(row.origin != "reviewed" for row in rows):
            # Checksums are of the labels as they will be read.
            write_manifest(draft / MANIFEST_FILE, [replace(r, model_checksum="") for r in rows])
            index = Dataset(draft).index
            write_manifest(draft / MANIFEST_FILE, [with_checksum(row, index) for row in rows])
        elif rows and target.has_manifest:
            write_manifest(draft / MANIFEST_FILE, rows)
    return failures


def _with_distinct_stems(placed: Iterable[Placed]) -> Iterator[Placed]:
    """`a.jpg` and `a.png` would share one label file."""
    taken = set()
    for entry in placed:
        stem = shortened(entry.place.stem)
        names = (entry.place.with_stem(f"{stem}-{n}" if n > 1 else stem) for n in count(1))
        free = next(name for name in names if fold_name(str(name.with_suffix(""))) not in taken)
        taken.add(fold_name(str(free.with_suffix(""))))
        yield entry._replace(place=free)
