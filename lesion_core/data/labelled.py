"""An image with its label, read so that the two line up."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from lesion_core.errors import ImageError
from lesion_core.io.images import read_header
from lesion_core.io.labels.mask_encoding import MaskEncoding, read_alone
from lesion_core.io.labels.shapes import Annotation, Shape, paint_shapes
from lesion_core.types.geometry import Box, Size, clip_boxes
from lesion_core.types.image import Header
from lesion_core.types.label_map import LabelMap
from lesion_core.types.masks import lesion_boxes

# For each sideways EXIF orientation: after transposing, are the columns and the rows reversed?
_REVERSED = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


@dataclass(frozen=True)
class MaskFile:
    format: ClassVar[str] = "mask image"
    has_outlines: ClassVar[bool] = True
    image_name: ClassVar[None] = None

    source: Path
    more: tuple[Path, ...] = ()  # of further lesions
    encoding: MaskEncoding | None = None  # of its data set

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.source, *self.more

    def read(self) -> LabelMap:
        first, *others = map(self.encoding.read if self.encoding else read_alone, self.paths)
        if not others:
            return first
        if any(other.classes.shape != first.classes.shape for other in others):
            raise ImageError("the masks of its other lesions differ in size", self.source)
        values, instances = first.values.copy(), first.mask.astype(np.int32)
        for number, other in enumerate(others, 2):
            drawn = other.values > 0
            values[drawn], instances[drawn] = other.values[drawn], number
        return LabelMap.from_values(values, instances)


Label = MaskFile | Annotation


@dataclass(frozen=True)
class Labelled:
    """Labels are upright, unless their size shows that they were drawn on sideways pixels."""

    image: Path
    label: Label

    def label_map(self) -> LabelMap:
        """Upright, and of the image's size."""
        header = read_header(self.image)
        if isinstance(self.label, MaskFile):
            label_map = self.label.read()
        else:
            label_map = paint_shapes(*self._shapes(self.label, header))
        if not self._is_sideways(Size.of(label_map.classes.shape), header):
            return label_map
        columns, rows = (-1 if flip else 1 for flip in _REVERSED[header.orientation])
        return label_map.transformed(lambda layer: np.ascontiguousarray(layer.T[::rows, ::columns]))

    def mask(self) -> np.ndarray:
        return self.label_map().mask

    def boxes(self) -> list[Box]:
        if isinstance(self.label, MaskFile):
            return lesion_boxes(self.mask())
        header = read_header(self.image)
        shapes, size = self._shapes(self.label, header)
        boxes = [shape.box.clipped(size) for shape in shapes if not shape.erases]
        return [_upright(box, header) for box in boxes] if size != header.size else boxes

    def _shapes(self, annotation: Annotation, header: Header) -> tuple[list[Shape], Size]:
        is_sideways = annotation.size and self._is_sideways(annotation.size, header)
        size = header.stored_size if is_sideways else header.size
        shapes = annotation.shapes_at(size)
        clip_boxes([shape.box for shape in shapes], size, self.image)
        generous = size.frame.padded(size.width / 2, size.height / 2)
        if far := [s.box for s in shapes if s.box.within(generous).area < 0.99 * s.box.area]:
            raise ImageError(f"the box {far[0]} reaches far beyond this {size} image", self.image)
        return shapes, size

    def _is_sideways(self, size: Size, header: Header) -> bool:
        if size not in (header.size, header.stored_size):
            raise ImageError(
                f"it is made for {size}, but {self.image.name} is {header.size}", self.label.source
            )
        return size != header.size


def _upright(box: Box, header: Header) -> Box:
    columns, rows = _REVERSED[header.orientation]
    x = header.size.width - box.y - box.height if columns else box.y
    y = header.size.height - box.x - box.width if rows else box.x
    return Box(x, y, box.height, box.width)
