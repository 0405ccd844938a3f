"""The `openvino` backend, for processors that compute in bfloat16."""

import os
import sys
import threading
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from lesion_core.errors import UsageError
from lesion_core.spec.model import WEIGHTS_FILE, Precision
from lesion_edge.backends.base import BackendUnavailableError, RunPrecision
from lesion_edge.model_files import ModelFiles

_CONVERTER = "openvino.tools.ovc"


class OpenVinoGraph:
    """Any number of threads may call it at once."""

    def __init__(self, graph: bytes, weights: bytes, in_bf16: bool, threads: int | None) -> None:
        model = _read(graph, weights)
        settings: dict[str, object] = {
            "INFERENCE_PRECISION_HINT": "bf16" if in_bf16 else "f32",
            "ENABLE_CPU_PINNING": False,
        }
        if threads:
            # A stream runs one call at a time.
            streams = max(1, (os.cpu_count() or 1) // threads)
            settings |= {"NUM_STREAMS": str(streams), "INFERENCE_NUM_THREADS": streams * threads}
        self._compiled = _core().compile_model(model, "CPU", settings)
        self._output_names = [output.any_name for output in self._compiled.outputs]
        self._threads = threading.local()

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        if not hasattr(self._threads, "request"):
            self._threads.request = self._compiled.create_infer_request()
        outputs = self._threads.request.infer(inputs).to_tuple()
        return dict(zip(self._output_names, outputs, strict=True))


def load(
    files: ModelFiles, precision: RunPrecision | None, threads: int | None
) -> tuple[RunPrecision, dict[str, OpenVinoGraph]]:
    has_bf16 = "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    chosen: RunPrecision = precision or ("bf16" if has_bf16 else "fp32")
    if chosen == "bf16" and not has_bf16:
        raise BackendUnavailableError("this processor does not compute in bfloat16: use fp32")
    stored: Precision = "fp32" if chosen == "bf16" else chosen
    graphs, weights = files.graphs(stored), files.weights_for(stored)
    try:
        return chosen, {
            name: OpenVinoGraph(graph, weights, chosen == "bf16", threads)
            for name, graph in graphs.items()
        }
    except RuntimeError as error:
        raise UsageError(f"the model in {files.folder} cannot be loaded: {error}") from error


def _read(graph: bytes, weights: bytes) -> Any:
    # From copies: OpenVINO finds weights by path, and an installer may have linked ours into place.
    with TemporaryDirectory() as folder:
        Path(folder, WEIGHTS_FILE).write_bytes(weights)
        (path := Path(folder, "graph.onnx")).write_bytes(graph)
        return _core().read_model(path)


@cache
def _core() -> Any:
    # Importing OpenVINO imports its converter if it can, and that reports usage to Intel.
    is_blocked = sys.modules.setdefault(_CONVERTER, None) is None  # type: ignore[arg-type]
    try:
        import openvino
    except ImportError as error:
        raise BackendUnavailableError(
            f"OpenVINO is not ready ({error}); in a clone of lesion-toolkit, run: "
            'pip install ".[openvino]"'
        ) from None
    finally:
        if is_blocked:
            del sys.modules[_CONVERTER]
    core = openvino.Core()
    core.set_property({"ENABLE_MMAP": False})
    return core
