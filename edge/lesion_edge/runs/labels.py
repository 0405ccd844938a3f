"""A results folder's masks as the labels of their images."""

from collections.abc import Sequence
from os.path import commonpath
from pathlib import Path
from typing import NamedTuple

from lesion_core.data import Labelled, MaskFile
from lesion_core.data.manifest import Origin
from lesion_core.errors import ImageError, UsageError
from lesion_core.types.label_map import LesionClass
from lesion_edge.runs.contents import Content
from lesion_edge.runs.mask_files import encoding_of
from lesion_edge.runs.matching import Matcher
from lesion_edge.runs.record import Entry, Record
from lesion_edge.runs.sources import Source


class ResultLabels(NamedTuple):
    placed: list[tuple[Labelled, Path, Origin]]  # with paths below the folder of all the images
    classes: tuple[LesionClass, ...]
    failures: list[ImageError]


def labels_of(record: Record) -> ResultLabels:
    """Frames are left out, since they have no file of their own that a tool could open."""
    entries = [entry for entry in record.current() if entry.row.mask and not entry.row.frame]
    if not entries:
        raise UsageError(f"{record.folder} holds no masks of single images")
    if len({entry.classes for entry in entries}) > 1:
        raise UsageError(f"{record.folder} holds the masks of models with different classes")
    classes, masks = entries[0].classes, [record.folder / entry.row.mask for entry in entries]
    encoding = encoding_of(masks, classes) if len(classes) > 1 else None
    root = commonpath([Path(entry.row.image).parent for entry in entries])
    labels = ResultLabels([], classes, [])
    for entry, mask in zip(entries, masks, strict=True):
        content = Content.of(image := Path(entry.row.image), entry.content)
        if content.is_same(entry.content):
            item = Labelled(image, MaskFile(mask, encoding=encoding))
            # A given box says where the lesion is, but its border is still the model's.
            origin: Origin = "reviewed" if record.edit_of(entry) else "model-labelled"
            labels.placed.append((item, image.relative_to(root), origin))
        else:
            fault = "has changed" if content.digest else "was moved or removed"
            advice = "run lesion-segment --resume on the images as they are now"
            labels.failures.append(
                ImageError(f"it {fault} since it was segmented; {advice}", image)
            )
    return labels


def masks_of(record: Record, images: Sequence[Path]) -> dict[Path, Entry]:
    """The entries of those images that have a mask here, whatever that is called."""
    matcher = Matcher(record)
    return {
        source.path: entry
        for source, entry in matcher.match([Source.of(image) for image in images]).items()
        if record.has(entry.row.mask) and matcher.content(source).is_same(entry.content)
    }
