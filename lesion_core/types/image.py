"""Pixels in memory: as deep as their file, then as the 8-bit RGB that networks take."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from lesion_core.errors import ImageError
from lesion_core.types.geometry import Box, Size
from lesion_core.types.intensity import Window, on_black, to_8_bits
from lesion_core.types.scale import Scale

_SLOW_BY_AREA = 10**6  # values


class Header(NamedTuple):
    size: Size  # upright
    orientation: int = 1  # EXIF's
    frames: int = 1

    @property
    def stored_size(self) -> Size:
        return Size(*self.size[::-1]) if self.orientation in (5, 6, 7, 8) else self.size


@dataclass(frozen=True, eq=False)
class Image:
    """An upright grey or RGB image. `values` may be a reduced copy; `size` is the original's."""

    values: np.ndarray
    size: Size
    path: Path | None = None
    shown: np.ndarray | None = None  # `values` in 8 bits, if the file says how to show them
    scale: Scale = field(default_factory=Scale)
    _rgb: dict[Window | None, RgbImage] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_array(cls, values: np.ndarray) -> Image:
        """Grey, RGB or RGBA, channels last."""
        if values.size == 0 or values.ndim < 2 or values.shape[2:] not in ((), (1,), (3,), (4,)):
            raise ImageError(f"expected an array of height x width x 3, not shape {values.shape}")
        if values.dtype.kind not in "uif":
            raise ImageError(f"pixels must be integers or floats, not {values.dtype}")
        return cls(on_black(values), Size.of(values.shape))

    @property
    def mm_per_px(self) -> float | None:
        return self.scale.mm_per_px

    @property
    def is_high_bit_depth(self) -> bool:
        return self.values.dtype != np.uint8

    def rgb(self, window: Window | None = None) -> RgbImage:
        """`window` is a model's, if it was trained on images of high bit depth.

        Read-only values always give the same object, so that the work on it is done once.
        """
        if window in self._rgb:
            return self._rgb[window]
        if window and not self.is_high_bit_depth:
            raise ImageError(
                f"it has 8 bits, but the model was trained on values of {window.low:g} to "
                f"{window.high:g}: give it the original 16-bit or DICOM file",
                self.path,
            )
        pixels = np.atleast_3d(
            to_8_bits(self.values, window) if window or self.shown is None else self.shown
        )
        rgb = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.shape[2] == 1 else pixels
        image = RgbImage(np.ascontiguousarray(rgb), self.size, self.scale)
        return image if self.values.flags.writeable else self._rgb.setdefault(window, image)


@dataclass(frozen=True, eq=False)
class RgbImage:
    """Upright 8-bit RGB. `pixels` may be a reduced copy; `size` is always the original's."""

    pixels: np.ndarray
    size: Size
    scale: Scale = field(default_factory=Scale)
    _copies: dict[Size, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_array(cls, pixels: np.ndarray) -> RgbImage:
        return Image.from_array(pixels).rgb()

    @property
    def undistorted_size(self) -> Size:
        """Its size if its pixels were square."""
        return self.scale.undistorted(self.size)

    def square_around(self, box: Box, factor: float) -> Box:
        """A window that is square to the eye, and `factor` times as long as `box`."""
        aspect = self.scale.pixel_aspect
        side = factor * max(box.width * aspect, box.height)
        return Box.around(box.centre, side / aspect, side)

    def resized(self, size: Size) -> np.ndarray:
        """Made once for each size, and so not to be changed."""
        if size not in self._copies:
            self._copies[size] = resize(self.pixels, size)
        return self._copies[size]

    def crop(self, box: Box) -> tuple[np.ndarray, Box]:
        """The pixels under `box`, and the exact box that they cover, both in original pixels."""
        stored = Size.of(self.pixels.shape)
        window = box.mapped(self.size.frame, stored.frame).snapped().clipped(stored)
        return self.pixels[window.slices], window.mapped(stored.frame, self.size.frame)


def resize(pixels: np.ndarray, size: Size) -> np.ndarray:
    """Stretch an image to `size` without aliasing. This is all the preprocessing there is."""
    height, width = pixels.shape[:2]
    if width < size.width or height < size.height:
        pixels = cv2.resize(
            pixels, (min(width, size.width), min(height, size.height)), interpolation=cv2.INTER_AREA
        )
        return cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)
    # OpenCV halves an image many times faster than it shrinks one by any other factor.
    while pixels.shape[1] >= 3 * size.width and pixels.shape[0] >= 3 * size.height:
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    # At these factors, linear interpolation to twice the size passes over few pixels.
    factors = np.divide(Size.of(pixels.shape), size)
    if pixels.size > _SLOW_BY_AREA and 2 <= min(factors) <= max(factors) <= 5:
        pixels = cv2.resize(pixels, size.scaled(2), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
