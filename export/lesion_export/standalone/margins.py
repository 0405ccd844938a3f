"""`lesion_core.inference.margins` and `Viewer.without_margins`, as a graph."""

import numpy as np

from lesion_core.inference import margins as rules
from lesion_core.inference.views import MARGIN_PASSES
from lesion_export.standalone.components import Components
from lesion_export.standalone.resampling import Window, crop
from lesion_export.standalone.tracing import Tensor, arange, loop, op, vector, where


def without_margins(image: Tensor, shape: tuple[int, int]) -> tuple[Tensor, Window]:
    """A view of `shape`, and the window of the image that it covers."""

    def trim(_: Tensor, pixels: Tensor, *corners: Tensor) -> tuple[Tensor, ...]:
        frame, covers = Window.of(shape), Window(*corners)
        content = _content(pixels, frame)
        covers = content.mapped(frame, covers).snapped().within(covers)
        pixels = crop(image, covers, shape)
        return (content.extent < frame.extent).any() & _edges(pixels)[1].any(), pixels, *covers

    pixels = crop(image, whole := Window.of(image.shape), shape)
    is_framed = _edges(pixels)[1].any()
    pixels, *corners = loop(trim, pixels, *whole, times=MARGIN_PASSES, condition=is_framed)
    return pixels, Window(*corners)


def colour_and_deviation(pixels: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """The mean along an axis, and the largest standard deviation of the three channels."""
    colour = pixels.mean(axis)
    offsets = pixels - colour.unsqueeze(axis)
    return colour, op("Sqrt", (offsets * offsets).mean(axis).max(-1))


def _edges(pixels: Tensor) -> tuple[Tensor, Tensor]:
    """The colours of the four edges, and whether each is a margin's."""
    lines = pixels[[0, -1]], pixels.take([0, -1], 1).transpose(1, 0, 2)
    pairs = zip(*(colour_and_deviation(pair, 1) for pair in lines), strict=True)
    colours, deviations = (op("Concat", *pair, axis=0) for pair in pairs)
    warmth = colours.take(0, 1) - colours.take(2, 1)
    return colours, (deviations < float(rules.FLAT_DEVIATION)) & (warmth < float(rules.WARM))


def _content(pixels: Tensor, frame: Window) -> Window:
    colours, is_margin = _edges(pixels)
    offsets = pixels.transpose(2, 0, 1) - op("Round", colours).unsqueeze(2, 3)
    is_near = op("Abs", offsets).max(1) < rules.TOLERANCE + 0.5
    blank = (is_near & is_margin.unsqueeze(1, 2)).astype(np.float32).max(0)
    content = _dilated(1.0 - _dilated(blank))
    parts = Components(content > 0.0)
    inner = Window.between(*parts.box_around(parts.areas > rules.MINOR * parts.areas.max()))
    own, inner = inner, Window(inner.start + 1.0, inner.stop - 1.0)
    is_black = ~(is_margin & (colours.max(1) >= float(rules.BLACK))).any()
    has_content = inner.extent.min() > 0.0

    def is_cut(lines: Tensor) -> Tensor:
        """For a row and a column: whether the photo ends there in a straight line."""
        filled = []
        for axis, along in ((0, 1), (1, 0)):
            line = content.take(lines.clip(0.0, frame.stop - 1.0).astype(np.int64)[axis], axis)
            at = arange(line.shape[0]).astype(np.float32)
            spans = (at >= inner.start[along]) & (at < inner.stop[along])
            filled.append(where(spans, line, 0.0).sum() / inner.extent[along])
        return has_content & (is_black | (vector(*filled) > rules.STRAIGHT))

    return Window(
        where((own.start > frame.start) & is_cut(inner.start), inner.start, frame.start),
        where((own.stop < frame.stop) & is_cut(inner.stop - 1.0), inner.stop, frame.stop),
    )


def _dilated(plane: Tensor) -> Tensor:
    side = len(rules.TEXT)
    pooled = op("MaxPool", plane.unsqueeze(0, 1), kernel_shape=[side] * 2, pads=[side // 2] * 4)
    return pooled.reshape(plane.shape)
