"""Labels as labelling tools store them: named boxes, polygons and bitmaps."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from lesion_core.io.labels.label_class import LabelClass
from lesion_core.io.labels.polygons import fill_polygon
from lesion_core.types.geometry import Box, Size
from lesion_core.types.label_map import IGNORED, LESION, LabelMap

_ELLIPSE_POINTS = 180


@dataclass(frozen=True, eq=False)
class Shape:
    """One lesion. With neither polygons nor a bitmap, it is only a box."""

    name: str  # of its class
    box: Box
    polygons: tuple[np.ndarray, ...] = ()
    bitmap: Callable[[], np.ndarray] | None = None  # spans `box`
    value: int = LESION.value  # in label maps

    def __post_init__(self) -> None:
        if not np.isfinite(self.box).all() or self.box.is_empty:
            raise ValueError(f"a shape has no area: its box is {self.box}")

    @classmethod
    def between(cls, name: str, points: ArrayLike) -> Shape:
        """The box around some points, such as two opposite corners."""
        corners = np.array(points, float).reshape(-1, 2)
        return cls(name, Box.from_corners(*corners.min(0).tolist(), *corners.max(0).tolist()))

    @classmethod
    def outlined(cls, name: str, *polygons: ArrayLike) -> Shape:
        points = tuple(np.array(polygon, float).reshape(-1, 2) for polygon in polygons)
        return replace(cls.between(name, np.concatenate(points)), polygons=points)

    @classmethod
    def ellipse(
        cls, name: str, centre: Sequence[float], radii: Sequence[float], radians: float = 0
    ) -> Shape:
        around = np.linspace(0, 2 * math.pi, _ELLIPSE_POINTS, endpoint=False)
        rim = (radii[0] * np.cos(around) + 1j * radii[1] * np.sin(around)) * np.exp(1j * radians)
        return cls.outlined(name, np.column_stack([rim.real, rim.imag]) + centre)

    @property
    def has_outline(self) -> bool:
        return bool(self.polygons or self.bitmap)

    @property
    def label_class(self) -> LabelClass:
        number = int(self.name) if self.name.strip().isdecimal() else None
        return LabelClass(self.name, number, number)

    @property
    def erases(self) -> bool:
        return not self.label_class.is_foreground

    def scaled(self, size: Size) -> Shape:
        """From shares of the image to its pixels."""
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
    in_shares: bool = False  # of the image's sides, where others count pixels
    boxes_only: bool = False  # by its format, also when it has no shape

    @property
    def has_outlines(self) -> bool:
        return not self.boxes_only and all(s.has_outline or s.erases for s in self.shapes)

    def shapes_at(self, size: Size) -> list[Shape]:
        return [shape.scaled(size) if self.in_shares else shape for shape in self.shapes]


@dataclass(frozen=True)
class Sheet:
    """One image's labels, ready to be written in any format."""

    image: Path  # below the new data set's folder
    size: Size
    shapes: Sequence[Shape]


def paint_shapes(shapes: Iterable[Shape], size: Size) -> LabelMap:
    """Each is an instance, and covers those before it."""
    values = np.zeros((size.height, size.width), np.uint8)
    instances = np.zeros(values.shape, np.int32)
    for number, shape in enumerate(shapes, 1):
        window = shape.box.snapped().clipped(size)
        if not window.is_empty:
            inside, found = shape.fill(window), shape.label_class
            value = shape.value if found.is_foreground else IGNORED * found.is_ignored
            values[window.slices][inside], instances[window.slices][inside] = value, number
    return LabelMap.from_values(values, instances)


def rounded(values: ArrayLike) -> list:
    return np.round(np.asarray(values, float), 2).tolist()
