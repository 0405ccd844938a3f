"""A new data set with the same images, and its labels in another format."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from lesion_core.data.dataset import Dataset
from lesion_core.data.labelled import Labelled
from lesion_core.data.split_names import split_named
from lesion_core.errors import ImageError
from lesion_core.io.files import building_folder, fold_name, shortened, write_atomically
from lesion_core.io.images import read_header
from lesion_core.io.labels.formats import WRITERS
from lesion_core.io.labels.masks import encode_mask
from lesion_core.io.labels.polygons import trace_polygon
from lesion_core.io.labels.shapes import Annotation, Shape, Sheet
from lesion_core.parallel import each_image
from lesion_core.types.geometry import Box

Placed = tuple[Labelled, Path]  # with the image's place in the new data set


def items_of_dataset(data: Dataset, target: str, boxes: bool) -> list[Placed]:
    placed = []
    for split in data.splits:
        for item in data.labelled(split, "boxes" if boxes else "masks", or_boxes=target != "masks"):
            place = item.image.relative_to(data.root)
            # A split that a list or a label file gave must survive without that file.
            is_named = split_named(*place.parent.parts) == split
            placed.append((item, place if is_named or not split else split / place))
    return placed


def convert(
    placed: Sequence[Placed], target: str, out: Path, boxes: bool, advance: Callable[[], None]
) -> list[ImageError]:
    """Return the faults of the images that had to be left out."""
    failures = []

    def copy(entry: Placed) -> Sheet:
        item, place = entry
        size = read_header(item.image).size
        shapes = [] if target == "masks" else _shapes(item, boxes)
        if target == "masks":
            write_atomically(
                draft / place.with_name(f"{place.stem}_mask.png"), encode_mask(item.mask())
            )
        (draft / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(item.image, draft / place)
        return Sheet(place, size, shapes)

    def sheets() -> Iterator[Sheet]:
        for _, outcome in each_image(copy, _with_distinct_stems(placed)):
            if isinstance(outcome, ImageError):
                failures.append(outcome)
            else:
                yield outcome
            advance()

    with building_folder(out) as draft:
        if target == "masks":
            sum(1 for _ in sheets())
        else:
            for name, text in WRITERS[target](sheets()):
                write_atomically(draft / name, text.encode(errors="surrogateescape"))
    return failures


def _with_distinct_stems(placed: Sequence[Placed]) -> Iterator[Placed]:
    """`a.jpg` and `a.png` would share one label file."""
    taken = set()
    for item, place in placed:
        stem = shortened(place.stem)
        names = (place.with_stem(f"{stem}-{n}" if n > 1 else stem) for n in count(1))
        free = next(name for name in names if fold_name(str(name.with_suffix(""))) not in taken)
        taken.add(fold_name(str(free.with_suffix(""))))
        yield item, free


def _shapes(item: Labelled, boxes: bool) -> list[Shape]:
    if boxes:
        return [Shape("lesion", box) for box in item.boxes()]
    if isinstance(annotation := item.label, Annotation) and not annotation.has_outlines:
        # Each shape stays what it was.
        plain = tuple(s for s in annotation.shapes if not (s.has_outline or s.erases))
        others = tuple(s for s in annotation.shapes if s not in plain)
        parts = (
            replace(annotation, shapes=others, boxes_only=False),
            replace(annotation, shapes=plain),
        )
        outlined, boxed = (Labelled(item.image, part) for part in parts)
        return (_shapes(outlined, False) if others else []) + _shapes(boxed, True)
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(item.mask().view(np.uint8))
    regions = [Box(*row[:4]) for row in stats[1:].tolist()]
    return [
        Shape("lesion", box, (trace_polygon(numbers[box.slices] == number) + box[:2],))
        for number, box in enumerate(regions, 1)
    ]
