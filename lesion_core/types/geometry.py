"""Sizes and boxes, in pixels. Pixel (0, 0) covers the square from 0 to 1."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from lesion_core.errors import ImageError


class Size(NamedTuple):
    width: int
    height: int

    @classmethod
    def of(cls, shape: tuple[int, ...]) -> Size:
        """The size of an array of shape (height, width, ...)."""
        return cls(shape[1], shape[0])

    @property
    def frame(self) -> Box:
        return Box(0, 0, self.width, self.height)

    def scaled(self, factor: float) -> Size:
        return Size(*(max(1, round(side * factor)) for side in self))

    def within(self, longest: int) -> Size:
        """Shrunk, if need be, until neither side is longer than `longest`."""
        return self.scaled(min(1, longest / max(self)))

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @classmethod
    def from_corners(cls, left: float, top: float, right: float, bottom: float) -> Box:
        return cls(left, top, right - left, bottom - top)

    @classmethod
    def around(cls, centre: Iterable[float], width: float, height: float) -> Box:
        x, y = centre
        return cls(x - width / 2, y - height / 2, width, height)

    @property
    def corners(self) -> tuple[float, float, float, float]:
        return self.x, self.y, self.x + self.width, self.y + self.height

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def is_empty(self) -> bool:
        return not (self.width > 0 and self.height > 0)

    @property
    def looks_like_fractions(self) -> bool:
        """Of the image's sides, where pixels were asked for."""
        return max(self) <= 1

    @property
    def slices(self) -> tuple[slice, slice]:
        """The rows and columns that the box touches."""
        left, top, right, bottom = self.corners
        return slice(math.floor(top), math.ceil(bottom)), slice(math.floor(left), math.ceil(right))

    def snapped(self) -> Box:
        """The smallest box of whole pixels around this one."""
        rows, columns = self.slices
        return Box.from_corners(columns.start, rows.start, columns.stop, rows.stop)

    def moved(self, x: float, y: float) -> Box:
        return self._replace(x=self.x + x, y=self.y + y)

    def relative_to(self, other: Box) -> Box:
        return self.moved(-other.x, -other.y)

    def padded(self, x: float, y: float) -> Box:
        return Box(self.x - x, self.y - y, self.width + 2 * x, self.height + 2 * y)

    def within(self, other: Box) -> Box:
        """The part of this box that is inside `other`; it may be empty."""
        mine, theirs = self.corners, other.corners
        return Box.from_corners(*map(max, mine[:2], theirs[:2]), *map(min, mine[2:], theirs[2:]))

    def clipped(self, size: Size) -> Box:
        return self.within(size.frame)

    def mapped(self, source: Box, target: Box) -> Box:
        """Where this box lands when `source` is stretched onto `target`."""
        scale_x, scale_y = target.width / source.width, target.height / source.height
        return Box(
            target.x + (self.x - source.x) * scale_x,
            target.y + (self.y - source.y) * scale_y,
            self.width * scale_x,
            self.height * scale_y,
        )

    def __str__(self) -> str:
        return ",".join(f"{value:g}" for value in self)


def enclosing(boxes: Iterable[Box]) -> Box:
    """The smallest box around those that are not empty."""
    if not (corners := [box.corners for box in boxes if not box.is_empty]):
        return Box(0, 0, 0, 0)
    lefts, tops, rights, bottoms = zip(*corners, strict=True)
    return Box.from_corners(min(lefts), min(tops), max(rights), max(bottoms))


def clip_boxes(boxes: Sequence[Box], size: Size, path: Path | None = None) -> list[Box]:
    """The part of each box that is in the image. Every box must have one."""
    for box in boxes:
        if not all(map(math.isfinite, box)) or box.clipped(size).is_empty:
            raise ImageError(f"the box {box} covers no part of a {size} image", path)
    return [box.clipped(size) for box in boxes]
