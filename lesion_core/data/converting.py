"""A new data set with the same images, and its labels in another format."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from os.path import commonpath
from pathlib import Path
from typing import NamedTuple

from lesion_core.data.dataset import Dataset
from lesion_core.data.exporting import MASK_ENDING, mask_files, shapes_of
from lesion_core.data.labelled import Labelled
from lesion_core.data.layout import below
from lesion_core.data.manifest import MANIFEST_FILE, ManifestRow, write_manifest
from lesion_core.data.split_names import split_named
from lesion_core.errors import ImageError
from lesion_core.io.files import building_folder, fold_name, shortened, write_atomically
from lesion_core.io.images import read_header
from lesion_core.io.labels.class_files import CLASS_LIST_FILE, class_list
from lesion_core.io.labels.formats import WRITERS
from lesion_core.io.labels.label_class import IGNORE
from lesion_core.io.labels.shapes import ExportRecord
from lesion_core.parallel import each_image
from lesion_core.types.label_map import IGNORED, LESION, LesionClass


class Placed(NamedTuple):
    item: Labelled
    place: Path  # of the image, in the new data set
    row: ManifestRow | None = None  # what a manifest says of it


def items_of_dataset(data: Dataset, target: str, boxes: bool) -> list[Placed]:
    rows = {row.image: row for row in data.manifest_rows()} if data.has_manifest else {}
    names = {image: data.name_of(image) for split in data.splits for image in data.images[split]}
    if outside := [i for i, name in names.items() if name.is_absolute() or ".." in name.parts]:
        real = {image: image.parent.resolve() / image.name for image in outside}
        shared = Path(commonpath([image.parent for image in real.values()]))
        names |= {image: below(shared, path) for image, path in real.items()}
    placed = []
    for split in data.splits:
        for item in data.labelled(split, "boxes" if boxes else "masks", or_boxes=target != "masks"):
            place = names[item.image]
            # A split that a list or a label file gave must survive without that file.
            if split and split_named(*place.parent.parts) != split:
                place = Path(
                    split, *(p for p in place.parent.parts if not split_named(p)), place.name
                )
            placed.append(Placed(item, place, rows.get(item.image)))
    return placed


def convert(
    placed: Sequence[Placed],
    target: str,
    out: Path,
    boxes: bool,
    advance: Callable[[], None],
    classes: Sequence[LesionClass] = (LESION,),
) -> list[ImageError]:
    """Return the faults of the images that had to be left out."""
    failures = []
    labels: dict[Path, Path] = {}
    listed = {*classes} if tuple(classes) != (LESION,) and target != "yolo" else set()

    def copy(entry: Placed) -> ExportRecord:
        item, place, _ = entry
        size, shapes = read_header(item.image).size, []
        if target == "masks":
            label_map = item.label_map()
            for ending, content in mask_files(label_map, classes).items():
                write_atomically(draft / place.with_name(place.stem + ending), content)
            labels[place] = place.with_name(place.stem + MASK_ENDING)
            if label_map.ignored is not None:
                listed.update([*classes, LesionClass(IGNORED, IGNORE.name)])
        else:
            shapes = shapes_of(item, classes, boxes)
        (draft / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(item.image, draft / place)
        return ExportRecord(place, size, shapes, split_named(*place.parent.parts))

    def records() -> Iterator[ExportRecord]:
        for _, outcome in each_image(copy, placed):
            if isinstance(outcome, ImageError):
                failures.append(outcome)
            else:
                yield outcome
            advance()

    placed = list(_with_distinct_stems(placed))
    with building_folder(out) as draft:
        if target == "masks":
            sum(1 for _ in records())
        else:
            for file in WRITERS[target](records(), classes):
                write_atomically(draft / file.path, file.text.encode(errors="surrogateescape"))
                labels |= dict.fromkeys(file.images, file.path)
        if listed:
            write_atomically(draft / CLASS_LIST_FILE, class_list(sorted(listed)).encode())
        if rows := [
            replace(row, image=draft / place, label=draft / labels[place], boxes=None)
            for _, place, row in placed
            if row and place in labels
        ]:
            write_manifest(draft / MANIFEST_FILE, rows)
    return failures


def _with_distinct_stems(placed: Sequence[Placed]) -> Iterator[Placed]:
    """`a.jpg` and `a.png` would share one label file."""
    taken = set()
    for entry in placed:
        stem = shortened(entry.place.stem)
        names = (entry.place.with_stem(f"{stem}-{n}" if n > 1 else stem) for n in count(1))
        free = next(name for name in names if fold_name(str(name.with_suffix(""))) not in taken)
        taken.add(fold_name(str(free.with_suffix(""))))
        yield entry._replace(place=free)
