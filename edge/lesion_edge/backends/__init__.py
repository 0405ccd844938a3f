"""Running a model's graphs: on ONNX Runtime's CPU or CUDA provider, or as TensorRT engines."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

from lesion_core.errors import UsageError
from lesion_core.inference import Graph
from lesion_core.spec.model import PRECISIONS, Precision
from lesion_edge.backends import onnx_runtime, tensorrt
from lesion_edge.backends.base import BackendUnavailableError, NoEngineError
from lesion_edge.model_files import ModelFiles

__all__ = ["BACKENDS", "Backend", "BackendUnavailableError", "Runtime", "load_runtime"]

Backend = Literal["auto", "tensorrt", "cuda", "cpu"]
BACKENDS: tuple[Backend, ...] = get_args(Backend)[1:]  # fastest first


class Runtime(NamedTuple):
    backend: Backend
    precision: Precision
    graphs: Mapping[str, Graph]
    advice: str = ""  # on what would make it faster


def load_runtime(
    files: ModelFiles,
    backend: Backend = "auto",
    precision: Precision | None = None,
    threads: int | None = None,
) -> Runtime:
    """A backend that is asked for by name never falls back."""
    for value, choices in ((backend, get_args(Backend)), (precision or "fp32", PRECISIONS)):
        if value not in choices:
            raise UsageError(f"{value!r} is not one of {', '.join(choices)}")
    if backend == "tensorrt":
        return Runtime(backend, *tensorrt.load(files, precision))
    if backend != "auto":
        return Runtime(backend, *onnx_runtime.load(files, precision, threads, backend == "cuda"))
    advice = ""
    for faster in BACKENDS[:-1]:
        try:
            return load_runtime(files, faster, precision, threads)._replace(advice=advice)
        except BackendUnavailableError as error:
            advice = str(error) if isinstance(error, NoEngineError) else advice
    return load_runtime(files, "cpu", precision, threads)._replace(advice=advice)
