"""INT8 in the form that TensorRT fuses: only a convolution's operands are quantised.

The stored INT8 graph is the CPU's. It quantises each convolution's output too, and leaves the
other layers in FP32.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

_OPSET_WITH_FP16_SCALES = 19
_INT8_MAX = 127
_SMALLEST_SCALE = np.finfo(np.float16).tiny


def with_int8_convolutions(model: onnx.ModelProto, calibrated: bytes) -> onnx.ModelProto:
    """Quantise, in an FP16 `model`, the convolutions that its stored INT8 graph does."""
    graph, scales = model.graph, _input_scales(onnx.load_from_string(calibrated).graph)
    weights = {tensor.name: tensor for tensor in graph.initializer}
    nodes: list[onnx.NodeProto] = []
    done: set[str] = set()

    def quantised(name: str, scale: np.ndarray) -> str:
        if name not in done:
            done.add(name)
            settings = {
                f"{name}.scale": np.maximum(scale, _SMALLEST_SCALE).astype(np.float16),
                f"{name}.zero": np.zeros(scale.shape, np.int8),
            }
            graph.initializer.extend(
                numpy_helper.from_array(np.asarray(values), key) for key, values in settings.items()
            )
            steps = ("QuantizeLinear", name, "q"), ("DequantizeLinear", f"{name}.q", "dq")
            for kind, source, suffix in steps:
                target = f"{name}.{suffix}"
                nodes.append(helper.make_node(kind, [source, *settings], [target], target, axis=0))
        return f"{name}.dq"

    for node in graph.node:
        if node.name in scales:
            kernels = numpy_helper.to_array(weights[node.input[1]]).astype(np.float32)
            node.input[0] = quantised(node.input[0], scales[node.name])
            node.input[1] = quantised(node.input[1], np.abs(kernels).max((1, 2, 3)) / _INT8_MAX)
        nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)
    if done:
        model.opset_import[0].version = _OPSET_WITH_FP16_SCALES
    return model


def _input_scales(graph: onnx.GraphProto) -> dict[str, np.ndarray]:
    """By the name of each quantised convolution."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    scale_of = {n.output[0]: n.input[1] for n in graph.node if n.op_type == "DequantizeLinear"}
    return {
        node.name: numpy_helper.to_array(constants[scale_of[node.input[0]]])
        for node in graph.node
        if node.op_type == "Conv" and scale_of.keys() >= {*node.input[:2]}
    }
