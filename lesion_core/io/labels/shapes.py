"""Labels as labelling tools store them: boxes, polygons and bitmaps, each of a class."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from lesion_core.io.labels.label_class import LabelClass
from lesion_core.io.labels.polygons import fill_polygon
from lesion_core.types.geometry import Box, Size
from lesion_core.types.label_map import IGNORED, LESION, LabelMap
from lesion_core.types.masks import mask_box

_ELLIPSE_POINTS = 180
# A line whose ends are closer than this fraction of its extent was meant to be closed.
_CLOSED = 0.1


@dataclass(frozen=True, eq=False)
class Shape:
    """One instance. With neither polygons nor a bitmap, it is only a box."""

    label_class: LabelClass
    box: Box
    polygons: tuple[np.ndarray, ...] = ()
    bitmap: Callable[[], np.ndarray] | None = None  # spans `box`
    value: int = LESION.value  # in label maps, once the classes are chosen

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, self.box)) or min(self.box[2:]) < 0:
            raise ValueError(f"a shape has no area: its box is {self.box}")

    @classmethod
    def mark(cls, label_class: LabelClass) -> Shape:
        """A point or a line, which encloses nothing."""
        return cls(label_class, Box(0, 0, 0, 0))

    @classmethod
    def between(cls, label_class: LabelClass, points: ArrayLike) -> Shape:
        """The box around some points, such as two opposite corners."""
        corners = np.array(points, float).reshape(-1, 2)
        if not len(corners):
            return cls.mark(label_class)
        box = Box.from_corners(*corners.min(0).tolist(), *corners.max(0).tolist())
        return cls(label_class, box)

    @classmethod
    def rectangle(
        cls, label_class: LabelClass, box: Box, degrees: float, pivot: Sequence[float] = ()
    ) -> Shape:
        """The upright box around one that is rotated clockwise, by default about its centre."""
        if not degrees or box.is_empty:
            return cls(label_class, box)
        left, top, right, bottom = box.corners
        corners = np.array([complex(x, y) for x in (left, right) for y in (top, bottom)])
        centre = complex(*pivot or box.centre)
        turned = ((corners - centre) * np.exp(1j * math.radians(degrees)) + centre).round(6)
        return cls.between(label_class, np.column_stack([turned.real, turned.imag]))

    @classmethod
    def outlined(cls, label_class: LabelClass, *polygons: ArrayLike) -> Shape:
        rings = (np.array(polygon, float).reshape(-1, 2) for polygon in polygons)
        if not (points := tuple(filter(_encloses_area, rings))):
            return cls.mark(label_class)
        return replace(cls.between(label_class, np.concatenate(points)), polygons=points)

    @classmethod
    def polyline(cls, label_class: LabelClass, points: ArrayLike) -> Shape:
        """A polygon if its ends meet, and otherwise a mark."""
        shape = cls.outlined(label_class, points)
        gaps = (math.dist(line[0], line[-1]) for line in shape.polygons)
        is_open = any(gap > _CLOSED * math.hypot(*shape.box[2:]) for gap in gaps)
        return cls.mark(label_class) if is_open else shape

    @classmethod
    def ellipse(
        cls,
        label_class: LabelClass,
        centre: Sequence[float],
        radii: Sequence[float],
        radians: float = 0,
    ) -> Shape:
        around = np.linspace(0, 2 * math.pi, _ELLIPSE_POINTS, endpoint=False)
        rim = (radii[0] * np.cos(around) + 1j * radii[1] * np.sin(around)) * np.exp(1j * radians)
        return cls.outlined(label_class, np.column_stack([rim.real, rim.imag]) + centre)

    @classmethod
    def painted(cls, label_class: LabelClass, mask: np.ndarray, x: int = 0, y: int = 0) -> Shape:
        """From booleans whose first pixel is at `x`, `y`. They are kept packed until needed."""
        box = mask_box(mask)
        packed, width = np.packbits(mask[box.slices], axis=1), int(box.width)
        placed = box._replace(x=box.x + x, y=box.y + y)
        return cls(label_class, placed, bitmap=lambda: np.unpackbits(packed, axis=1, count=width))

    @property
    def has_outline(self) -> bool:
        return bool(self.polygons or self.bitmap)

    @property
    def is_foreground(self) -> bool:
        return self.label_class.is_foreground

    def scaled(self, size: Size) -> Shape:
        """From fractions of the image to its pixels."""
        polygons = tuple(polygon * size for polygon in self.polygons)
        return replace(self, box=self.box.mapped(Size(1, 1).frame, size.frame), polygons=polygons)

    def fill(self, window: Box) -> np.ndarray:
        """Its pixels in `window`, which lies on whole pixels within the shape's box."""
        if self.bitmap:
            pixels = cv2.resize(
                self.bitmap().astype(np.uint8),
                (int(self.box.width), int(self.box.height)),
                interpolation=cv2.INTER_NEAREST,
            )
            return (
                pixels[window._replace(x=window.x - self.box.x, y=window.y - self.box.y).slices] > 0
            )
        if not self.polygons:
            return np.ones((int(window.height), int(window.width)), bool)
        return np.logical_or.reduce([fill_polygon(polygon, window) for polygon in self.polygons])


@dataclass(frozen=True, eq=False)
class Annotation:
    """The shapes that one file gives one image."""

    source: Path
    format: str
    shapes: tuple[Shape, ...]
    image_name: str | None = None  # as the file names it, if it names it
    size: Size | None = None  # of the image, if the file states it
    is_entry: bool = False  # in a file that labels many images
    in_fractions: bool = False  # of the image's sides, where others count pixels
    boxes_only: bool = False  # by its format, also when it has no shape
    is_unlabelled: bool = False  # the file names the image, but nothing says it is lesion-free
    marks: int = 0  # points, lines and shapes with no area, which were passed over

    @property
    def has_outlines(self) -> bool:
        return not self.boxes_only and all(s.has_outline for s in self.shapes if s.is_foreground)

    def shapes_at(self, size: Size) -> list[Shape]:
        return [shape.scaled(size) if self.in_fractions else shape for shape in self.shapes]

    def without_marks(self) -> Annotation:
        """A mark alone may point at a lesion, so it does not make the image lesion-free."""
        shapes = tuple(shape for shape in self.shapes if not shape.box.is_empty)
        if not (marks := len(self.shapes) - len(shapes)):
            return self
        is_unlabelled = not any(shape.is_foreground for shape in shapes)
        return replace(self, shapes=shapes, marks=marks, is_unlabelled=is_unlabelled)


@dataclass(frozen=True)
class ExportRecord:
    """One image's labels, ready to be written in any format."""

    image: Path  # below the new data set's folder
    size: Size
    shapes: Sequence[Shape]
    split: str | None = None


class ExportFile(NamedTuple):
    """A text file that a format's writer makes."""

    path: Path  # below the new data set's folder
    text: str
    images: Sequence[Path] = ()  # that it labels


def paint_shapes(shapes: Iterable[Shape], size: Size) -> LabelMap:
    """Each is an instance, and covers those before it."""
    values = np.zeros((size.height, size.width), np.uint8)
    instances = np.zeros(values.shape, np.int32)
    for number, shape in enumerate(shapes, 1):
        window = shape.box.snapped().clipped(size)
        if not window.is_empty:
            inside = shape.fill(window)
            value = shape.value if shape.is_foreground else IGNORED * shape.label_class.is_ignored
            values[window.slices][inside], instances[window.slices][inside] = value, number
    return LabelMap.from_values(values, instances)


def rounded(values: ArrayLike) -> list:
    return np.round(np.asarray(values, float), 2).tolist()


def _encloses_area(points: np.ndarray) -> bool:
    """False if they lie on one line. Points that are no numbers are left to be refused."""
    if len(points) < 3:
        return False
    x, y = (points - points[0]).T
    far = np.argmax(x * x + y * y)
    return not np.abs(x * y[far] - y * x[far]).max() <= 1e-9 * (x[far] ** 2 + y[far] ** 2)
