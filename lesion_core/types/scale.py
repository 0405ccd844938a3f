"""How large an image's pixels are, and how that is known."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from lesion_core.errors import UsageError
from lesion_core.types.geometry import Box, Size

GIVEN = "given"  # the source of a scale that the user gave
_TOLERANCE = 0.01  # between lengths that count as equal
_INSIDE_FRACTION = 0.95  # of a lesion's box, for the lesion to count as inside a region


class Spacing(NamedTuple):
    """A pixel's width and height, in millimetres."""

    x: float
    y: float

    @property
    def mm_per_px(self) -> float | None:
        """The side of a square pixel, and None for any other."""
        return (self.x + self.y) / 2 if _is_close(self.x, self.y) else None

    def is_close(self, other: Spacing) -> bool:
        return all(map(_is_close, self, other))


class CalibratedRegion(NamedTuple):
    """A part of an image with a spacing of its own, as in ultrasound."""

    box: Box
    spacing: Spacing

    def holds(self, box: Box) -> bool:
        inside = box.within(self.box)
        return not inside.is_empty and inside.area >= _INSIDE_FRACTION * box.area


@dataclass(frozen=True)
class Scale:
    """An image's calibration. `source` says where it came from, or why there is none."""

    spacing: Spacing | None = None  # None also where the regions' spacings differ
    source: str = "the image has no scale"
    pixel_aspect: float = 1  # a pixel's width over its height; it may be known without a spacing
    regions: tuple[CalibratedRegion, ...] = ()  # if there are any, no spacing holds outside them

    @classmethod
    def given(cls, mm_per_px: float) -> Scale:
        """The user's own, of square pixels."""
        if not 0 < mm_per_px < math.inf:
            raise UsageError(f"millimetres per pixel must be a positive number, not {mm_per_px}")
        return cls(Spacing(mm_per_px, mm_per_px), GIVEN)

    @property
    def mm_per_px(self) -> float | None:
        """None unless the pixels are square and of one known size."""
        return self.spacing.mm_per_px if self.spacing else None

    def at(self, box: Box) -> Scale:
        """The scale of a lesion in `box`."""
        if not self.regions:
            return self
        if not (around := [region for region in self.regions if region.holds(box)]):
            return Scale(None, "the lesion is outside the calibrated region", self.pixel_aspect)
        spacing = min(around, key=lambda region: region.box.area).spacing
        return Scale(spacing, self.source, aspect_of(*spacing))

    def undistorted(self, size: Size) -> Size:
        """`size` with one side lengthened, so that its pixels are square."""
        aspect = self.pixel_aspect
        return Size(round(size.width * max(1, aspect)), round(size.height / min(1, aspect)))


def aspect_of(width: float, height: float) -> float:
    """Exactly 1 for a pixel that is square but for rounding."""
    return 1 if _is_close(width, height) else width / height


def _is_close(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=_TOLERANCE)
