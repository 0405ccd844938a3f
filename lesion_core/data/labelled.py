"""An image with its label, read so that the two line up."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from lesion_core.errors import ImageError
from lesion_core.io.images import read_header
from lesion_core.io.labels.mask_encoding import MaskEncoding, read_alone
from lesion_core.io.labels.mask_pixels import read_mask_pixels
from lesion_core.io.labels.shapes import Annotation, Shape, paint_shapes
from lesion_core.types.geometry import Box, Size, clip_boxes
from lesion_core.types.image import Header
from lesion_core.types.label_map import LabelMap
from lesion_core.types.masks import SLIP

# For each sideways EXIF orientation: after transposing, are the columns and the rows reversed?
_REVERSED = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


@dataclass(frozen=True)
class MaskFile:
    format: ClassVar[str] = "mask image"
    has_outlines: ClassVar[bool] = True
    image_name: ClassVar[None] = None
    is_entry: ClassVar[bool] = False
    is_unlabelled: ClassVar[bool] = False

    source: Path
    more: tuple[Path, ...] = ()  # masks of further lesions
    instances: Path | None = None  # numbers the instances in `source`
    encoding: MaskEncoding | None = None  # of its data set

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.source, *self.more

    def read(self) -> LabelMap:
        read = self.encoding.read if self.encoding else read_alone
        label_map = read(self.source)
        if self.instances:
            numbers = self._fitting(read_mask_pixels(self.instances).indices, label_map)
            label_map = LabelMap.from_values(label_map.values, numbers.astype(np.int32) + 1)
        for other in map(read, self.more):
            drawn, numbers = self._fitting(other.values, label_map) > 0, label_map.numbered()
            label_map = LabelMap.from_values(
                np.where(drawn, other.values, label_map.values),
                np.where(drawn, other.numbered() + numbers.max(), numbers),
            )
        return label_map

    def _fitting(self, layer: np.ndarray, label_map: LabelMap) -> np.ndarray:
        if layer.shape != label_map.classes.shape:
            raise ImageError("the masks of its lesions differ in size", self.source)
        return layer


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
        return [box for _, box in self.class_boxes()]

    def class_boxes(self) -> list[tuple[int, Box]]:
        """The class value and the box of each lesion. Specks in a mask have none."""
        if isinstance(self.label, MaskFile):
            lesions = self.label_map().lesions()
            speck = SLIP * max((lesion.area for lesion in lesions), default=0)
            return [(lesion.value, lesion.box) for lesion in lesions if lesion.area > speck]
        header = read_header(self.image)
        shapes, size = self._shapes(self.label, header)
        boxes = [(shape.value, shape.box.clipped(size)) for shape in shapes if shape.is_foreground]
        return [(v, _upright(box, header)) for v, box in boxes] if size != header.size else boxes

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
