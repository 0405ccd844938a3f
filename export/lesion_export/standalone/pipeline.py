"""`DensePipeline` as a graph, from an image to its mask. The two share their constants."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import onnx

from lesion_core.inference.base import MAX_ZOOMS, ZOOMED_SIDE
from lesion_core.inference.dense import AS_GOOD, CLEAR
from lesion_core.inference.regions import MINOR_CLASS
from lesion_core.spec.model import ModelSpec
from lesion_export.standalone.components import Components, fill_holes
from lesion_export.standalone.margins import without_margins
from lesion_export.standalone.prediction import Prediction, predict, predict_tiles
from lesion_export.standalone.resampling import Window, crop, enlarge, nearest
from lesion_export.standalone.tracing import (
    Tensor,
    arange,
    full,
    loop,
    op,
    op_with_outputs,
    where,
)

_NEVER = -1e4  # a logit


class _Findings(NamedTuple):
    prediction: Prediction
    covers: Window
    parts: Components
    is_lesion: Tensor  # for each part

    @property
    def grid(self) -> Window:
        return Window.of(self.parts.labels.shape)


@dataclass(frozen=True)
class PipelineGraph:
    spec: ModelSpec
    network: onnx.GraphProto

    def __call__(self, image: Tensor) -> Tensor:
        size, rules, covers = (
            self.spec.input_size,
            self.spec.post_processing,
            Window.of(image.shape),
        )
        if scale := self.spec.tile_scale:
            shape = op("Max", op("Round", covers.extent * float(scale)), 1.0).astype(np.int64)
            prediction = predict_tiles(self.network, size, crop(image, covers, shape))
        else:
            if rules.trim_margins:
                pixels, covers = without_margins(image, size[::-1])
            else:
                pixels = crop(image, covers, size[::-1])
            prediction = predict(self.network, size, pixels)
        found, empty = self._find(prediction, covers), full(image.shape[[0, 1]], np.uint8(0))
        if rules.zoom_below and not scale:
            return self._zoomed(image, found, empty)
        return self._painted(empty, found, found.is_lesion)

    def _find(self, prediction: Prediction, covers: Window) -> _Findings:
        rules, parts = self.spec.post_processing, Components(prediction.logits > 0.0)
        threshold = float(rules.presence_threshold)
        is_large = parts.areas >= max(1.0, rules.min_area * self.spec.input_size.frame.area)
        is_lesion = is_large & (prediction.presence > threshold)
        if scores := prediction.region_scores:
            presence, iou = parts.means(scores[0]), parts.means(scores[1])
            best = where(is_large, iou, _NEVER).max()
            is_clear = iou >= op("Min", best - float(AS_GOOD), float(CLEAR))
            is_lesion = is_lesion & (presence > threshold) & is_clear
        return _Findings(prediction, covers, parts, is_lesion)

    def _zoomed(self, image: Tensor, first: _Findings, mask: Tensor) -> Tensor:
        """Small lesions are segmented again from a crop. One that is not found there stands."""
        size, parts = self.spec.input_size, first.parts
        boxes = Window.between(*parts.boxes).mapped(first.grid, first.covers)
        longest = boxes.extent.max(1)
        limit = float(self.spec.post_processing.zoom_below) * first.covers.extent.max()
        is_small = first.is_lesion & (longest < limit)
        zooms = op("Min", is_small.astype(np.int64).sum(), MAX_ZOOMS)
        _, order = op_with_outputs("TopK", 2, where(is_small, parts.areas, 0.0), parts.count)
        ranks = op("ScatterElements", order, order, arange(parts.count[0]))

        def zoom(rank: Tensor, mask: Tensor, is_unconfirmed: Tensor) -> tuple[object, ...]:
            label = order[rank]
            centre, reach = (
                (boxes.start + boxes.stop)[label] / 2.0,
                longest[label] / ZOOMED_SIDE / 2.0,
            )
            covers = Window(centre - reach, centre + reach).snapped().within(first.covers)
            closer = self._find(
                predict(self.network, size, crop(image, covers, size[::-1])), covers
            )

            def overlaps(plane: Tensor, window: Window) -> Tensor:
                return closer.parts.means(nearest(plane, window, closer.parts.labels.shape)) > 0.0

            own = op("Equal", parts.labels, label)
            is_same = closer.is_lesion & overlaps(own, covers.mapped(first.covers, first.grid))
            # Two fragments may turn out to be one lesion.
            mask = self._painted(mask, closer, is_same & ~overlaps(mask, covers))
            return True, mask, is_unconfirmed | (op("Equal", ranks, rank) & ~is_same.any())

        mask = self._painted(mask, first, first.is_lesion & (ranks >= zooms))
        mask, is_unconfirmed = loop(zoom, mask, full(parts.count, False), times=zooms)
        return self._painted(mask, first, is_unconfirmed)

    def _painted(self, mask: Tensor, found: _Findings, chosen: Tensor) -> Tensor:
        """`mask` with the chosen parts added. Only the box around them is interpolated."""
        start, stop = found.parts.box_around(chosen)

        def paint(_: Tensor, mask: Tensor) -> tuple[object, ...]:
            inside, margin = chosen[found.parts.labels], op("Abs", found.prediction.logits)
            if self.spec.post_processing.fill_holes:
                inside = fill_holes(inside)
            # Flipping signs removes holes and neighbours, and leaves the border where it was.
            logits = where(inside, op("Max", margin, 1e-3), -margin).unsqueeze(2)
            occupied = Window.between(start - 1, stop + 1).mapped(found.grid, found.covers)
            target = occupied.snapped().within(found.covers)
            source = target.mapped(found.covers, found.grid)
            shape, corners = target.extent.astype(np.int64), [c.astype(np.int64) for c in target]
            values = np.array([each.value for each in self.spec.classes], np.uint8)
            labels: object = values[0]
            if classes := found.prediction.classes:
                planes = enlarge(_major(classes, found.parts), source, shape)
                labels = op("Gather", values, op("ArgMax", planes, axis=2, keepdims=0))
            is_lesion = enlarge(logits, source, shape).reshape(shape) > 0.0
            patch = where(is_lesion, labels, op("Slice", mask, *corners))
            return True, _pasted(mask, patch, *corners)

        return loop(paint, mask, times=1, condition=chosen.any())[0]


def _major(classes: Tensor, parts: Components) -> Tensor:
    """Rows x columns x classes, without the classes that are mere specks in their part."""
    count, winners = classes.shape[0], op("ArgMax", classes, axis=0, keepdims=0)
    cells = (parts.labels * count + winners).reshape(-1)
    ones = (parts.labels > 0).astype(np.float32).reshape(-1)
    areas = op("ScatterElements", full(parts.count * count, 0.0), cells, ones, reduction="add")
    areas = areas.reshape(-1, count)
    is_minor = areas < MINOR_CLASS * areas.max(1).unsqueeze(1)
    # A part's border is interpolated from the pixels just outside it too.
    labels = parts.labels.astype(np.float32).unsqueeze(0, 1)
    nearby = op("MaxPool", labels, kernel_shape=[3, 3], pads=[1] * 4).astype(np.int64)[0][0]
    return where(is_minor[nearby], _NEVER, classes.transpose(1, 2, 0))


def _pasted(plane: Tensor, patch: Tensor, start: Tensor, stop: Tensor) -> Tensor:
    def spliced(outer: Tensor, inner: Tensor, axis: int) -> Tensor:
        before = op("Slice", outer, [0], start[[axis]], [axis])
        after = op("Slice", outer, stop[[axis]], outer.shape[[axis]], [axis])
        return op("Concat", before, inner, after, axis=axis)

    return spliced(plane, spliced(op("Slice", plane, start[[0]], stop[[0]]), patch, 1), 0)
