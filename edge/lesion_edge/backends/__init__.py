"""Running a model's graphs: as TensorRT engines, on ONNX Runtime, or on OpenVINO."""

import logging
from collections.abc import Mapping
from functools import cache
from typing import Literal, NamedTuple, get_args

from lesion_core.console import printable
from lesion_core.errors import check_choice
from lesion_core.inference import Graph
from lesion_core.spec.model import Precision
from lesion_edge.backends import machine, openvino, tensorrt
from lesion_edge.backends.base import BackendUnavailableError, NoEngineError, RunPrecision
from lesion_edge.model_files import ModelFiles

__all__ = [
    "BACKENDS",
    "Backend",
    "BackendUnavailableError",
    "RunPrecision",
    "Runtime",
    "load_runtime",
]

Backend = Literal["auto", "tensorrt", "cuda", "cpu", "openvino"]
BACKENDS: tuple[Backend, ...] = get_args(Backend)[1:]


class Runtime(NamedTuple):
    backend: Backend
    precision: RunPrecision
    graphs: Mapping[str, Graph]
    advice: str = ""  # why `auto` passed over a GPU


def load_runtime(
    files: ModelFiles,
    backend: Backend = "auto",
    precision: RunPrecision | None = None,
    threads: int | None = None,
) -> Runtime:
    """A backend that is asked for by name never falls back."""
    check_choice("backend", backend, get_args(Backend))
    check_choice("precision", precision or "fp32", get_args(RunPrecision))
    if backend == "openvino" or (backend, precision) == ("auto", "bf16"):
        return Runtime("openvino", *openvino.load(files, precision, threads))
    if precision == "bf16":
        raise BackendUnavailableError("bf16 runs on the openvino backend only")
    if backend == "auto":
        return _first_that_works(files, precision, threads)
    if backend == "tensorrt":
        return Runtime(backend, *tensorrt.load(files, precision))
    machine.require_onnxruntime_loads()
    from lesion_edge.backends import cuda, onnx_runtime

    load = cuda.load if backend == "cuda" else onnx_runtime.load
    return Runtime(backend, *load(files, precision, threads))


def _first_that_works(
    files: ModelFiles, precision: Precision | None, threads: int | None
) -> Runtime:
    refusals: list[BackendUnavailableError] = []
    for backend in ("tensorrt", "cuda"):
        try:
            runtime = load_runtime(files, backend, precision, threads)
            break
        except BackendUnavailableError as error:
            refusals.append(error)
    else:
        runtime = load_runtime(files, "cpu", precision, threads)
    if refusals and isinstance(refusals[0], NoEngineError):
        advice = str(refusals[0])
    elif runtime.backend == "cpu" and machine.has_nvidia_gpu():
        advice = "; ".join(map(str, refusals))
    else:
        return runtime
    _warn_once(f"Running on {runtime.backend}, because {advice}")
    return runtime._replace(advice=advice)


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(printable(message))
