"""Which models can stand alone, their file, and its check against the pipeline."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import mean

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper

from lesion_core.errors import UsageError
from lesion_core.io.images import read_rgb
from lesion_core.spec.model import ModelSpec
from lesion_edge import Segmenter
from lesion_edge.backends.onnx_runtime import OnnxGraph
from lesion_edge.model_files import ModelFiles
from lesion_export.precision import with_weights
from lesion_export.standalone.pipeline import PipelineGraph
from lesion_export.standalone.tracing import trace
from lesion_export.verify import ExportMismatchError, require_lesions

_PRODUCER = "lesion-export --standalone"
_MIN_MEAN_JACCARD = 0.9


def check_model(spec: ModelSpec) -> None:
    """Refuse a model that such a file cannot hold."""
    if spec.needs_prompt:
        raise UsageError(
            f"{spec.method} needs a box or a click, and a standalone file or page takes an image "
            "alone: choose a dense model, such as fast or dsca"
        )
    if spec.pipeline != "dense":
        raise UsageError(
            f"{spec.method} is a detector, and a standalone file or page holds a dense model, "
            "such as fast or dsca. To learn one from boxes: lesion-train --method fast-weak"
        )
    if spec.window:
        raise UsageError(
            "this model was trained on images of more than 8 bits, and a standalone file or page "
            "takes 8-bit RGB: use it through lesion-segment or Segmenter"
        )


def check_destination(path: Path) -> None:
    """Only an earlier standalone file is replaced."""
    with suppress(DecodeError, IsADirectoryError):
        if not path.exists() or onnx.load_from_string(path.read_bytes()).producer_name == _PRODUCER:
            return
    raise UsageError(f"{path} exists, and is not a standalone file: choose another name")


def build_standalone(files: ModelFiles) -> bytes:
    spec = files.spec
    name = next(name for name, graph in spec.graphs.items() if graph.role == "image")
    network = with_weights(files.graphs("fp32")[name], files.weights)
    graph = trace(
        PipelineGraph(spec, network.graph),
        helper.make_tensor_value_info("image", TensorProto.UINT8, ["height", "width", 3]),
        helper.make_tensor_value_info("mask", TensorProto.UINT8, ["height", "width"]),
    )
    graph.initializer.extend(network.graph.initializer)
    model = helper.make_model(
        graph,
        opset_imports=network.opset_import,
        ir_version=network.ir_version,
        producer_name=_PRODUCER,
        doc_string="Upright 8-bit RGB to each pixel's class value, with 0 for background.",
    )
    classes = json.dumps({each.value: each.name for each in spec.classes})
    helper.set_model_props(model, {"classes": classes, "method": spec.method})
    return model.SerializeToString()


def try_standalone(standalone: bytes, files: ModelFiles, images: Sequence[Path]) -> str:
    """How well it agrees with the pipeline. It fails if that is too little."""
    graph, jaccards, with_lesions = OnnxGraph(standalone, b""), [], 0
    segment = Segmenter(files.folder, backend="cpu", precision="fp32")
    for path in images:
        pixels = read_rgb(path, files.spec.decode_size).pixels
        expected, actual = segment(pixels).label_map.classes, graph(image=pixels)["mask"]
        with_lesions += bool(expected.any())
        if (either := (expected | actual) > 0).any():
            jaccards.append(float(np.mean(expected[either] == actual[either])))
    require_lesions(with_lesions, images)
    agreement = f"a mean Jaccard of {mean(jaccards):.3f} on {len(jaccards)} images with lesions"
    if mean(jaccards) < _MIN_MEAN_JACCARD:
        raise ExportMismatchError(
            f"the standalone graph agrees with lesion-segment to only {agreement}, "
            "so it was not kept"
        )
    return f"{len(standalone) / 1e6:.1f} MB, agrees with lesion-segment to {agreement}"
