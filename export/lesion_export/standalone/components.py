"""Connected components, for which ONNX has no operator."""

from functools import cached_property

import numpy as np

from lesion_export.standalone.tracing import Tensor, arange, full, loop, op, vector, where

_FAR = 2**30


class Components:
    """The 8-connected parts of a mask. Vectors have an entry for each label, used or not."""

    def __init__(self, mask: Tensor) -> None:
        self.labels, self.count = _label(mask, diagonal=True)
        self._pixels = op("NonZero", mask).transpose(1, 0)
        self._pixel_labels = op("GatherND", self.labels, self._pixels)

    @cached_property
    def areas(self) -> Tensor:
        return self._reduce(full(self._pixel_labels.shape, 1.0), "add", 0.0)

    @cached_property
    def boxes(self) -> tuple[Tensor, Tensor]:
        """Each one's first row and column, and those after its last."""
        coordinates = [self._pixels.take(axis, 1) for axis in (0, 1)]
        starts, lasts = (
            op("Concat", *(self._reduce(c, how, far).unsqueeze(1) for c in coordinates), axis=1)
            for how, far in (("min", _FAR), ("max", -_FAR))
        )
        return starts, lasts + 1

    def means(self, plane: Tensor) -> Tensor:
        values = op("GatherND", plane, self._pixels).astype(np.float32)
        return self._reduce(values, "add", 0.0) / op("Max", self.areas, 1.0)

    def box_around(self, chosen: Tensor) -> tuple[Tensor, Tensor]:
        (starts, stops), chosen = self.boxes, chosen.unsqueeze(1)
        return where(chosen, starts, _FAR).min(0), where(chosen, stops, -_FAR).max(0)

    def _reduce(self, values: Tensor, how: str, initial: float) -> Tensor:
        empty = full(self.count, initial)
        return op("ScatterElements", empty, self._pixel_labels, values, reduction=how)


def fill_holes(mask: Tensor) -> Tensor:
    labels, _ = _label(~_padded(mask), diagonal=False)
    # The padding comes first, so all that joins it has label 1.
    return ~op("Equal", _unpadded(labels), 1)


def _label(mask: Tensor, diagonal: bool) -> tuple[Tensor, Tensor]:
    """Labels, with 0 outside the mask, and their count. It is union-find over the rows' runs."""
    padded = _padded(mask)
    width, flat = padded.shape[1], padded.reshape(-1)
    is_start = flat & ~op("Pad", op("Slice", flat, [0], [-1]), [1, 0])
    runs = op("CumSum", is_start.astype(np.int64), 0) * flat.astype(np.int64)
    starts = op("NonZero", is_start).transpose(1, 0)
    # Where two runs touch, one of them starts beside the other.
    offsets = vector(-width, width, *((-width - 1, width - 1) if diagonal else ()))
    own, beside = runs[starts], runs[starts + offsets]
    beside = where(beside > 0, beside, own)

    def join(_: Tensor, parents: Tensor) -> tuple[Tensor, Tensor]:
        pair = parents[own], parents[beside]
        higher, lower = (op(pick, *pair).reshape(-1) for pick in ("Max", "Min"))
        joined = op("ScatterElements", parents, higher, lower, reduction="min")
        joined = joined[joined]
        return (joined < parents).any(), joined

    (roots,) = loop(join, arange(starts.shape[0] + 1))
    return _unpadded(roots[runs].reshape(padded.shape)), roots.shape


def _padded(mask: Tensor) -> Tensor:
    return op("Pad", mask, [1, 1, 1, 1])


def _unpadded(plane: Tensor) -> Tensor:
    return op("Slice", plane, [1, 1], [-1, -1])
