"""The network's maps at its input's size, for one view or blended over tiles."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
import onnx

from lesion_core.inference.dense import BLANK_LEVELS, SURE
from lesion_core.inference.regions import upsampled
from lesion_core.inference.tiling import OVERLAP, tile_weights
from lesion_core.types.geometry import Size
from lesion_export.standalone.margins import colour_and_deviation
from lesion_export.standalone.tracing import (
    Tensor,
    arange,
    full,
    inline,
    loop,
    op,
    tensor,
    vector,
    where,
)


class Prediction(NamedTuple):
    logits: Tensor
    classes: Tensor | None
    presence: Tensor
    region_scores: Tensor | None = None


def predict(network: onnx.GraphProto, size: Size, pixels: Tensor) -> Prediction:
    outputs = inline(network, image=pixels.astype(np.uint8).reshape(1, *size[::-1], 3))
    shapes = {o.name: [d.dim_value for d in o.type.tensor_type.shape.dim] for o in network.output}

    def planes(name: str, resize: Callable[[np.ndarray, Size], np.ndarray]) -> Tensor | None:
        if name not in outputs:
            return None
        rows, columns = shapes[name][2:]
        if (columns, rows) == size:
            return outputs[name][0]
        # Resizing is linear and separable, so its responses to single lines are its matrices.
        down = [resize(np.outer(line, np.ones(columns)), size)[:, 0] for line in np.eye(rows)]
        across = [resize(np.outer(np.ones(rows), line), size)[0] for line in np.eye(columns)]
        return np.transpose(down) @ outputs[name][0] @ np.array(across)

    logits = planes("logits", upsampled)
    assert logits
    is_blank = colour_and_deviation(pixels.reshape(-1, 3), 0)[1] < BLANK_LEVELS
    presence = outputs["presence"].max() if "presence" in outputs else float(SURE)
    return Prediction(
        logits[0],
        planes("classes", upsampled),
        where(is_blank, -float(SURE), presence),
        planes("region_scores", cv2.resize),
    )


def predict_tiles(network: onnx.GraphProto, size: Size, pixels: Tensor) -> Prediction:
    """`blend_tiles`. Each tile's presence is applied to its own logits."""
    shape, tile = pixels.shape[[0, 1]], size[::-1]
    padded = op("Max", shape, tile)
    slack = (padded - tile).astype(np.float32)
    gaps = op("Ceil", slack / (np.array(tile) * (1 - OVERLAP)))
    counts = gaps.astype(np.int64) + 1

    def run(number: Tensor) -> tuple[object, ...]:
        place = vector(number / counts[1], number % counts[1]).astype(np.float32)
        start = op("Round", place * slack / op("Max", gaps, 1.0)).astype(np.int64)
        view, lines = pixels, [start[axis] + np.arange(tile[axis]) for axis in (0, 1)]
        for axis, line in enumerate(lines):
            period = shape[axis] * 2  # of a mirrored image
            view = view.take(op("Min", line % period, period - 1 - line % period), axis)
        logits, classes, presence, _ = predict(network, size, view)
        # Blended, the plane of ones is the sum of the weights.
        stack = [np.ones((1, *tile)), op("Min", logits, presence).unsqueeze(0)]
        weighted = op("Concat", *stack, *([classes] if classes else []), axis=0) * tile_weights(
            size
        )
        return True, weighted.transpose(1, 2, 0), lines[0].unsqueeze(1) * padded[1] + lines[1]

    tiles, places = loop(run, times=counts[0] * counts[1])
    values = tiles.reshape(-1, depth := tiles.shape[3])
    empty = full(vector(padded[0] * padded[1], depth), 0.0)
    indices = full(values.shape, places.reshape(-1, 1))
    total = op("ScatterElements", empty, indices, values, reduction="add").reshape(padded, depth)
    total = op("Slice", total, [0, 0], shape).transpose(2, 0, 1)
    planes = total / total[0]
    has_classes = any(output.name == "classes" for output in network.output)
    classes = planes[arange(depth - 2) + 2] if has_classes else None
    return Prediction(planes[1], classes, tensor(float(SURE)))
