"""The `cpu` and `cuda` backends."""

from functools import cache, partial

import numpy as np
import onnxruntime

from lesion_core.errors import UsageError
from lesion_core.inference import Graph
from lesion_core.spec.model import Precision
from lesion_core.spec.weights_file import half_weights
from lesion_edge.backends.base import BackendUnavailableError
from lesion_edge.model_files import ModelFiles

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_NAME_TAG = 0x42


class OnnxGraph:
    """Any number of threads may call it at once."""

    def __init__(
        self, graph: bytes, weights: bytes, threads: int | None = None, provider: str = _CPU
    ) -> None:
        options = session_options()
        # From memory, because ONNX Runtime refuses weights that an installer linked into place.
        self._weights = _weights_of(graph, weights) if weights else {}
        if self._weights:
            options.add_external_initializers(list(self._weights), list(self._weights.values()))
        options.intra_op_num_threads = threads or 0
        self._session = onnxruntime.InferenceSession(
            graph, options, [provider], enable_fallback=False
        )
        if self._session.get_providers()[0] != provider:
            raise RuntimeError("its libraries did not load")
        self._output_names = [output.name for output in self._session.get_outputs()]

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self._output_names, self._session.run(None, inputs), strict=True))


def session_options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return options


def _weights_of(graph: bytes, weights: bytes) -> dict[str, onnxruntime.OrtValue]:
    """Those that this graph names. In protobuf, a tensor's name follows its tag and length."""
    return {
        name: onnxruntime.OrtValue.ortvalue_from_numpy(weight.values)
        for name, weight in half_weights(weights).items()
        if bytes([_NAME_TAG, len(name)]) + name.encode() in graph
    }


def load(
    files: ModelFiles, precision: Precision | None, threads: int | None, on_gpu: bool
) -> tuple[Precision, dict[str, Graph]]:
    if on_gpu and _CUDA not in onnxruntime.get_available_providers():
        raise BackendUnavailableError(
            "the cuda backend needs onnxruntime-gpu in place of onnxruntime: "
            "pip uninstall onnxruntime && pip install onnxruntime-gpu"
        )
    precision = precision or _default_precision(files, on_gpu)
    graphs, weights = files.graphs(precision), files.weights if precision == "fp32" else b""

    @cache
    def opened(name: str) -> OnnxGraph:
        try:
            return OnnxGraph(graphs[name], weights, threads, _CUDA if on_gpu else _CPU)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            if on_gpu:
                message = f"the cuda backend does not start: {error}"
                raise BackendUnavailableError(message) from error
            raise UsageError(f"the model in {files.folder} cannot be loaded: {error}") from error

    def lazily(name: str, /, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        return opened(name)(**inputs)

    return precision, {
        name: partial(lazily, name) if graph.lazy else opened(name)
        for name, graph in files.spec.graphs.items()
    }


def _default_precision(files: ModelFiles, on_gpu: bool) -> Precision:
    if on_gpu:
        return "fp16" if "fp16" in files.precisions else "fp32"
    return "int8" if "int8" in files.precisions and files.int8_mark.exists() else "fp32"
