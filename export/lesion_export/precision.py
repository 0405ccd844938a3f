"""FP16 and INT8, written into the graph itself, as strongly typed engines need them."""

import logging
import warnings
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from lesion_core.spec.weights_file import half_weights
from lesion_edge.backends.onnx_runtime import session_options

# Sums over whole feature maps would overflow, or lose their small terms.
_FULL_PRECISION_OPS = ["InstanceNormalization"]
_EARLY_CONVOLUTIONS = 5
_INT8_OPTIONS = {
    "ActivationSymmetric": True,
    "QuantizeBias": False,
    # A typical image's range. One extreme image's would waste most of the levels.
    "CalibMovingAverage": True,
}


def with_weights(graph: bytes, weights: bytes) -> onnx.ModelProto:
    """A graph that holds its own weights."""
    model = onnx.load_from_string(graph)
    stored = half_weights(weights)
    for tensor in model.graph.initializer:
        if tensor.name in stored:
            tensor.CopyFrom(onnx.numpy_helper.from_array(stored[tensor.name].values, tensor.name))
    return model


def folded(graph: bytes, weights: bytes) -> onnx.ModelProto:
    """A graph that holds its own weights, with its batch norms folded into them."""
    model = with_weights(graph, weights)
    with TemporaryDirectory() as temporary:
        options = session_options()
        # The basic level uses standard operators only.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(Path(temporary, "folded.onnx"))
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        return _like(model, onnx.load(options.optimized_model_filepath))


def to_fp16(model: onnx.ModelProto) -> onnx.ModelProto:
    """Feature maps become half precision. Norms and box arithmetic, of lower rank, do not."""
    typed = onnx.shape_inference.infer_shapes(model).graph
    ranks = {v.name: len(v.type.tensor_type.shape.dim) for v in [*typed.value_info, *typed.output]}
    kept = [node.name for node in model.graph.node if ranks.get(node.output[0]) != 4]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # one for each weight that rounds to zero
        halved = convert_float_to_float16(
            model, keep_io_types=True, op_block_list=_FULL_PRECISION_OPS, node_block_list=kept
        )
    tidy = OnnxModel(halved)
    # Each kept node is wrapped in casts, which would round what passes between two of them.
    _bypass_round_trips(halved.graph)
    tidy.prune_graph()
    tidy.topological_sort()
    return _like(model, tidy.model)


def to_int8(model: onnx.ModelProto, feeds: Iterable[dict[str, np.ndarray]]) -> onnx.ModelProto:
    """Symmetric QDQ around the convolutions, with float biases: the form that TensorRT takes."""
    weights = {tensor.name: tensor.dims for tensor in model.graph.initializer}
    # The first convolutions and those that give answers are few, and the most sensitive.
    inner = [
        node.name
        for node in model.graph.node
        if node.op_type == "Conv" and len(dims := weights.get(node.input[1], [])) == 4
        if dims[0] >= 16 and (dims[1] > 4 or _is_depthwise(node))
    ][_EARLY_CONVOLUTIONS:]
    if not inner:
        return model
    logging.disable(logging.WARNING)  # it advises preparing the graph, which `folded` has done
    try:
        with TemporaryDirectory() as temporary:
            onnx.save(model, source := Path(temporary, "fp32.onnx"))
            quantization.quantize_static(
                source,
                target := Path(temporary, "int8.onnx"),
                _Feeds(feeds),
                op_types_to_quantize=["Conv"],
                nodes_to_quantize=inner,
                per_channel=True,
                extra_options=_INT8_OPTIONS,
            )
            return _like(model, onnx.load(target))
    finally:
        logging.disable(logging.NOTSET)


class _Feeds(quantization.CalibrationDataReader):
    def __init__(self, feeds: Iterable[dict[str, np.ndarray]]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def _is_depthwise(node: onnx.NodeProto) -> bool:
    return any(attribute.name == "group" and attribute.i > 1 for attribute in node.attribute)


def _bypass_round_trips(graph: onnx.GraphProto) -> None:
    def casts(to: int) -> list[onnx.NodeProto]:
        return [n for n in graph.node if n.op_type == "Cast" and n.attribute[-1].i == to]

    typed = [*graph.value_info, *graph.input]
    floats = {v.name for v in typed if v.type.tensor_type.elem_type == TensorProto.FLOAT}
    halved = {n.output[0]: n.input[0] for n in casts(TensorProto.FLOAT16) if n.input[0] in floats}
    for node in casts(TensorProto.FLOAT):
        if node.input[0] in halved:
            node.input[0], node.op_type = halved[node.input[0]], "Identity"
            node.ClearField("attribute")


def _like(original: onnx.ModelProto, changed: onnx.ModelProto) -> onnx.ModelProto:
    """The tools declare every operator set that they know. Older runtimes refuse those."""
    opsets = [(opset.domain, opset.version) for opset in original.opset_import]
    del changed.opset_import[:], changed.graph.value_info[:]
    changed.opset_import.extend(onnx.helper.make_opsetid(*opset) for opset in opsets)
    changed.ir_version = original.ir_version
    return changed
