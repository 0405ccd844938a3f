"""ONNX Runtime's sessions, and the `cpu` backend. Call `require_onnxruntime_loads` first."""

import numpy as np
import onnxruntime

from lesion_core.errors import UsageError
from lesion_core.spec.model import Precision
from lesion_core.spec.weights_file import half_weights
from lesion_edge.model_files import ModelFiles

_CPU = "CPUExecutionProvider"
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

    def warm_up(self) -> None:
        types = {"tensor(uint8)": np.uint8, "tensor(float)": np.float32}
        self(**{i.name: np.ones(i.shape, types[i.type]) for i in self._session.get_inputs()})


def session_options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Each session has its own threads, which would otherwise spin through the next one's run.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def _weights_of(graph: bytes, weights: bytes) -> dict[str, onnxruntime.OrtValue]:
    """Those that this graph names. In protobuf, a tensor's name follows its tag and length."""
    return {
        name: onnxruntime.OrtValue.ortvalue_from_numpy(weight.values)
        for name, weight in half_weights(weights).items()
        if bytes([_NAME_TAG, len(name)]) + name.encode() in graph
    }


def load(
    files: ModelFiles, precision: Precision | None, threads: int | None
) -> tuple[Precision, dict[str, OnnxGraph]]:
    is_int8_faster = "int8" in files.precisions and files.int8_mark.exists()
    precision = precision or ("int8" if is_int8_faster else "fp32")
    graphs, weights = files.graphs(precision), files.weights_for(precision)
    try:
        return precision, {name: OnnxGraph(g, weights, threads) for name, g in graphs.items()}
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise UsageError(f"the model in {files.folder} cannot be loaded: {error}") from error
