"""Windows of an image, and resizing them. Coordinates are vectors of a row and a column."""

from typing import NamedTuple

import numpy as np

from lesion_export.standalone.tracing import Tensor, arange, op, tensor

# Of a larger image, only so many rows and columns are read for each one that comes out.
_LEAST_SAMPLES = 3


class Window(NamedTuple):
    """In floats, like `Box`."""

    start: Tensor
    stop: Tensor

    @classmethod
    def of(cls, shape: object) -> "Window":
        return cls(tensor([0.0, 0.0]), tensor(shape)[[0, 1]].astype(np.float32))

    @classmethod
    def between(cls, start: Tensor, stop: Tensor) -> "Window":
        return cls(start.astype(np.float32), stop.astype(np.float32))

    @property
    def extent(self) -> Tensor:
        return self.stop - self.start

    def mapped(self, source: "Window", target: "Window") -> "Window":
        return Window(
            *(target.start + (at - source.start) * target.extent / source.extent for at in self)
        )

    def snapped(self) -> "Window":
        return Window(op("Floor", self.start), op("Ceil", self.stop))

    def within(self, other: "Window") -> "Window":
        return Window(op("Max", self.start, other.start), op("Min", self.stop, other.stop))


def crop(image: Tensor, window: Window, shape: object) -> Tensor:
    """`resize`, of a window of whole pixels. It gives whole levels, as floats."""
    counts = tensor(shape)
    start, stop = (corner.astype(np.int64) for corner in window)
    steps = op("Max", (stop - start) / (counts * _LEAST_SAMPLES), 1)
    pixels = op("Slice", image, start + steps / 2, stop, [0, 1], steps)
    source = Window.of(window.extent / steps.astype(np.float32))
    # Moving the rows past the channels is many times faster than swapping them with the columns.
    pixels = _resample_rows(pixels, source, counts, 0).transpose(1, 2, 0)
    return op("Round", _resample_rows(pixels, source, counts, 1).transpose(2, 0, 1))


def enlarge(planes: Tensor, window: Window, shape: Tensor) -> Tensor:
    """Interpolate a window of rows x columns x planes. Only the smaller arrays are transposed."""
    for axis in (1, 0):
        planes = _resample_rows(planes.transpose(1, 0, 2), window, shape, axis)
    return planes


def nearest(plane: Tensor, window: Window, shape: Tensor) -> Tensor:
    for axis in (0, 1):
        indices = _centres(window, shape, axis).astype(np.int64)
        plane = plane.take(indices.clip(0, plane.shape[axis] - 1), axis)
    return plane


def _centres(window: Window, shape: Tensor, axis: int) -> Tensor:
    scale = window.extent / shape.astype(np.float32)
    return window.start[axis] + (arange(shape[axis]).astype(np.float32) + 0.5) * scale[axis]


def _resample_rows(values: Tensor, window: Window, shape: Tensor, axis: int) -> Tensor:
    """A box filter that is at least a pixel wide: it shrinks by area, and enlarges linearly."""
    width = op("Max", (window.extent / shape.astype(np.float32))[axis], 1.0)
    low = (_centres(window, shape, axis) - width / 2.0).unsqueeze(1)
    taps = op("Floor", low) + op("Range", 0.0, op("Ceil", width) + 1.0, 1.0)
    weights = op("Relu", op("Min", taps + 1.0, low + width) - op("Max", taps, low)) / width
    rows = values[taps.astype(np.int64).clip(0, values.shape[0] - 1)]
    blended = weights.unsqueeze(1) @ rows.reshape(0, 0, -1).astype(np.float32)
    return blended.reshape(-1, values.shape[[1, 2]])
