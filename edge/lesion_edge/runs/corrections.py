"""Measuring a corrected mask, so that the reports and the overlay describe what is on disk."""

from dataclasses import replace

import cv2
import numpy as np

from lesion_core.errors import ImageError
from lesion_core.types.geometry import Box, Size
from lesion_core.types.image import Image
from lesion_core.types.label_map import LabelMap, LesionClass
from lesion_core.types.scale import GIVEN, Scale
from lesion_core.types.segmentation import Region, Segmentation
from lesion_edge.runs.mask_files import encoding_of
from lesion_edge.runs.record import Entry, Record
from lesion_edge.runs.rows import BOXED, EDITED, Row, describe


def is_outdated(record: Record, entry: Entry, mm_per_px: float | None) -> bool:
    """Whether its row was measured on another mask, at another scale, or only in part."""
    is_current = record.edit_of(entry) == entry.edit and mm_per_px in (None, _given_scale(entry))
    return not (is_current and entry.has_every_lesion)


def measure_again(
    record: Record, entry: Entry, image: Image, mm_per_px: float | None
) -> tuple[Entry, Segmentation]:
    edit, path = record.edit_of(entry), record.folder / entry.row.mask
    try:
        labels = encoding_of([path], entry.classes).read(path)
    except ImageError as error:
        raise ImageError(f"its edited mask cannot be used: {error}") from None
    if (size := Size.of(labels.classes.shape)) != image.size:
        raise ImageError(f"it is {image.size}, but its edited mask {path} is {size}")
    given = mm_per_px or _given_scale(entry)
    scale = Scale.given(given) if given else image.scale
    result = Segmentation(size, _regions(labels, entry.classes), entry.classes, scale=scale)
    if not is_outdated(record, entry, mm_per_px):
        return entry, result
    # The model's ratings were not of an edited mask.
    kept = ["model", "mask", "overlay", "frame", "checksum"] + (
        [] if edit else ["confidence", "score"]
    )
    row = Row(**{name: getattr(entry.row, name) for name in kept})
    row, lesions = describe(result, row._replace(correction=EDITED if edit else BOXED), False)
    return replace(entry, row=row, lesions=lesions, edit=edit), result


def _given_scale(entry: Entry) -> float | None:
    return float(entry.row.mm_per_px) if entry.row.scale_source == GIVEN else None


def _regions(labels: LabelMap, classes: tuple[LesionClass, ...]) -> list[Region]:
    """Each connected region of a class is a lesion."""
    regions = []
    for lesion_class in classes:
        pixels = (labels.classes == lesion_class.value).view(np.uint8)
        _, numbers, stats, _ = cv2.connectedComponentsWithStats(pixels)
        for number, box in enumerate((Box(*row[:4]) for row in stats[1:].tolist()), 1):
            regions.append(Region(box, numbers[box.slices] == number, 1, lesion_class))
    return regions
