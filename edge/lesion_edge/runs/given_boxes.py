"""A file that gives each image to segment its own boxes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from lesion_core.data import Labelled, Layout
from lesion_core.data.classes import ClassChoice
from lesion_core.data.matching import index_beside
from lesion_core.errors import ImageError, UsageError
from lesion_core.io.labels.formats import LABEL_SUFFIXES, read_annotations
from lesion_core.types.geometry import Box
from lesion_edge.runs.sources import Source


def read_boxes(
    file: Path, sources: Sequence[Source], classes: Sequence[str]
) -> Callable[[Path], list[Box]]:
    """A function from each source's path to its boxes."""
    annotations = read_annotations(file) if file.suffix.lower() in LABEL_SUFFIXES else []
    if not (annotations and all(annotation.is_entry for annotation in annotations)):
        raise UsageError(
            f"{file}: --boxes takes a file that names its images, such as a CSV or COCO one"
        )
    images = {source.path: Path(source.identity) for source in sources}
    # Whoever made the file found no lesion in an image that it lists with no box.
    annotations = [
        replace(one, is_unlabelled=bool(one.marks and one.is_unlabelled)) for one in annotations
    ]
    labels = map(ClassChoice.of(annotations, classes).apply, annotations)
    index = index_beside(list(images.values()), labels, file.parent, Layout(), "--boxes")
    found = {path: index.find(image, outlines=False) for path, image in images.items()}

    @cache
    def boxes_of(image: Path) -> list[Box]:
        if not (label := found[image]):
            raise ImageError(f"{file} has no box for it", image)
        return Labelled(image, label).boxes()

    return boxes_of
