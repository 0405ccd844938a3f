"""What a user says about where a lesion is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lesion_core.errors import ImageError
from lesion_core.types.geometry import Box, Size, clip_boxes
from lesion_core.types.segmentation import Segmentation


class Click(NamedTuple):
    """A point in the lesion, or outside it. Pixel (0, 0) covers the square from 0 to 1."""

    x: float
    y: float
    is_positive: bool = True

    @property
    def pixel(self) -> Box:
        return Box(math.floor(self.x), math.floor(self.y), 1, 1)

    def mapped(self, source: Box, target: Box) -> Click:
        """Where its pixel's centre lands when `source` is stretched onto `target`."""
        return Click(*self.pixel.mapped(source, target).centre, self.is_positive)

    def __str__(self) -> str:
        return f"{self.x:g},{self.y:g}{'' if self.is_positive else ',0'}"


@dataclass(frozen=True, eq=False)
class Prompt:
    """Each box is one lesion. With no box, so are all the clicks, and the mask that they edit."""

    boxes: Sequence[Box] = ()
    clicks: Sequence[Click] = ()  # in the order in which they were made
    mask: Segmentation | None = None

    @classmethod
    def central(cls, size: Size) -> Prompt:
        """A box and a click in the middle, for running a model on an image that has no label."""
        return cls(
            [size.frame.padded(-size.width / 4, -size.height / 4)], [Click(*size.frame.centre)]
        )

    @property
    def is_boxes_alone(self) -> bool:
        return not self.clicks and self.mask is None

    def on(self, size: Size) -> Prompt:
        """With its boxes in whole pixels of an image, in which all of it must lie."""
        for click in self.clicks:
            if not (0 <= click.x < size.width and 0 <= click.y < size.height):
                raise ImageError(f"the point {click} is outside a {size} image")
        if self.mask and self.mask.size != size:
            raise ImageError(f"the mask has shape {self.mask.size[::-1]}, and the image is {size}")
        return Prompt(
            [box.snapped() for box in clip_boxes(self.boxes, size)], self.clicks, self.mask
        )
