"""A torch module as a static ONNX graph whose weights stay in the safetensors file."""

import logging
import warnings
from pathlib import Path

import onnx
import onnxscript.optimizer
import torch
from onnx import TensorProto, helper
from onnxscript import ir
from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass

from lesion_core.nets.base import TorchGraph
from lesion_core.spec.weights_file import half_weights

# TensorRT gets GridSample wrong at opset 20; Python 3.10's ONNX Runtime stops at IR version 10.
OPSET, IR_VERSION = 18, 10


def to_onnx(graph: TorchGraph, weights_file: Path) -> onnx.ModelProto:
    model = _trace(graph)
    stored = _stored_tensors(weights_file)
    # As inputs, the weights cannot be folded into new constants that the graph would have to carry.
    weights = [
        model.graph.initializers.pop(name)
        for name in list(model.graph.initializers)
        if name in stored
    ]
    for weight in weights:
        weight.const_value = None
    model.graph.inputs.extend(weights)
    onnxscript.optimizer.optimize(model)
    # The exporter's notes hold stack traces, with this computer's paths in them.
    ClearMetadataAndDocStringPass()(model)
    proto = ir.to_proto(model)
    proto.ir_version = IR_VERSION
    _point_inputs_at_file(proto.graph, stored)
    return proto


def _trace(graph: TorchGraph) -> ir.Model:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        program = torch.onnx.export(
            graph.module,
            tuple(graph.example_inputs.values()),
            input_names=list(graph.example_inputs),
            output_names=list(graph.output_names),
            opset_version=OPSET,
            dynamo=True,
            optimize=False,
            verbose=False,
        )
    assert program
    return program.model


def _stored_tensors(weights_file: Path) -> dict[str, TensorProto]:
    """An external tensor for each half-precision entry in a safetensors header."""
    tensors = {}
    for name, weight in half_weights(weights_file.read_bytes()).items():
        tensor = tensors[weight.name] = TensorProto(
            name=name,
            dims=weight.values.shape,
            data_type=TensorProto.FLOAT16,
            data_location=TensorProto.EXTERNAL,
        )
        place = {
            "location": weights_file.name,
            "offset": weight.offset,
            "length": weight.values.nbytes,
        }
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
    return tensors


def _point_inputs_at_file(graph: onnx.GraphProto, stored: dict[str, TensorProto]) -> None:
    used = {name for node in graph.node for name in node.input}
    weights = [value.name for value in graph.input if value.name in stored and value.name in used]
    casts = [helper.make_node("Cast", [stored[w].name], [w], to=TensorProto.FLOAT) for w in weights]
    nodes, inputs = [*casts, *graph.node], [v for v in graph.input if v.name not in stored]
    del graph.node[:], graph.input[:], graph.value_info[:]
    graph.node.extend(nodes)
    graph.input.extend(inputs)
    graph.initializer.extend(stored[name] for name in weights)
