"""The `tensorrt` backend: finding a TensorRT that suits the GPU, and its cached engines."""

import hashlib
import logging
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from lesion_core.errors import LesionError
from lesion_core.inference import Graph
from lesion_core.spec.model import Precision
from lesion_edge.backends import machine
from lesion_edge.backends.base import BackendUnavailableError, NoEngineError
from lesion_edge.model_files import ModelFiles, cache_folder

if TYPE_CHECKING:
    from lesion_edge.backends.cuda_driver import Gpu

_OLDEST = (10, 3)
_TURING, _NEEDS_TURING_FROM = (7, 5), (10, 5)
_UNMEASURED_ORDER: tuple[Precision, ...] = ("fp16", "int8", "fp32")


class Device(NamedTuple):
    """All that an engine is tied to, besides its graph."""

    gpu: str
    tensorrt: str

    @property
    def cache(self) -> Path:
        return cache_folder("engines", " ".join(self))

    def engine_paths(self, files: ModelFiles, precision: Precision) -> dict[str, Path]:
        return {
            name: self.cache / f"{files.digest}-{hashlib.sha256(graph).hexdigest()[:16]}.engine"
            for name, graph in files.graphs(precision).items()
        }

    def fastest_mark(self, files: ModelFiles) -> Path:
        """Names the precision whose engines measured fastest here."""
        return self.cache / f"{files.digest}.fastest"

    def built(self, files: ModelFiles) -> list[Precision]:
        """The precisions that have engines, the default first."""
        mark = self.fastest_mark(files)
        fastest = mark.read_text(errors="replace") if mark.exists() else None
        return [
            precision
            for precision in sorted(_UNMEASURED_ORDER, key=lambda p: p != fastest)
            if precision in files.precisions
            and all(path.exists() for path in self.engine_paths(files, precision).values())
        ]


def import_tensorrt() -> Any:
    module = _imported("tensorrt")
    if _version(module) < _OLDEST:
        raise BackendUnavailableError(
            f"TensorRT {module.__version__} is too old: 10.3 is needed, as in JetPack 6.1"
        )
    return module


def find_gpu() -> "Gpu":
    return _imported("lesion_edge.backends.cuda_driver").find_gpu()


def find_device() -> Device:
    """Refuses at once a GPU or a driver that this TensorRT cannot use."""
    trt, gpu = import_tensorrt(), find_gpu()
    if gpu.capability < _TURING and _version(trt) >= _NEEDS_TURING_FROM:
        raise BackendUnavailableError(
            f"TensorRT {trt.__version__} needs a Turing GPU (sm75) or newer, and this is a {gpu}: "
            "use the cuda backend"
        )
    if (needed := _cuda_of_wheels()) > gpu.cuda[0]:
        older = f"pip uninstall tensorrt tensorrt-cu{needed}-bindings tensorrt-cu{needed}-libs"
        raise BackendUnavailableError(
            f"the NVIDIA driver is too old: it runs CUDA {gpu.cuda[0]}.{gpu.cuda[1]}, and this "
            f"TensorRT needs CUDA {needed}. "
            f"Install driver {machine.DRIVER_FOR_CUDA[needed]} or newer"
            + f', or run `{older}`, then `pip install ".[trt-cu12]"`'
            * (gpu.cuda[0] == 12)
        )
    return Device(str(gpu), f"tensorrt {trt.__version__}")


@cache
def logger_for(trt: Any) -> Any:
    """TensorRT takes one logger for a process. This one passes its errors on to Python's."""

    class Logger(trt.ILogger):
        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                logging.getLogger(__name__).error("TensorRT: %s", message)

    return Logger()


def open_engine(plan: bytes) -> Graph:
    from lesion_edge.backends.engine_runner import EngineGraph

    trt = import_tensorrt()
    return EngineGraph(trt, logger_for(trt), plan)


def load(files: ModelFiles, precision: Precision | None) -> tuple[Precision, dict[str, Graph]]:
    device = find_device()
    built = device.built(files)
    chosen = precision or next(iter(built), None)
    rebuild = f"{files.export_command} --trt{f' --precision {chosen}' if chosen else ''}"
    if not chosen or chosen not in built:
        raise NoEngineError(
            f"there is no engine for {device.gpu} and {device.tensorrt} yet: {rebuild}"
        )
    paths = device.engine_paths(files, chosen)
    try:
        return chosen, {name: open_engine(path.read_bytes()) for name, path in paths.items()}
    except (LesionError, OSError) as error:
        raise NoEngineError(f"an engine does not load ({error}): {rebuild}") from error


def _imported(name: str) -> Any:
    try:
        return import_module(name)
    except (ImportError, OSError) as error:
        advice = _how_to_install(str(error))
        raise BackendUnavailableError(f"TensorRT is not ready ({error}): {advice}") from None


def _version(trt: Any) -> tuple[int, ...]:
    return tuple(map(int, trt.__version__.split(".")[:2]))


def _cuda_of_wheels() -> int:
    """The major version that pip's TensorRT was built for, or 0 if it did not come from pip."""
    from importlib.metadata import distributions  # slow to load

    majors = machine.DRIVER_FOR_CUDA
    return max((n for n in majors for _ in distributions(name=f"tensorrt_cu{n}_libs")), default=0)


def _how_to_install(error: str) -> str:
    if "libnvdla_compiler" in error:
        return "sudo apt install nvidia-l4t-dla-compiler, or give Docker --runtime nvidia"
    if machine.jetson_release():
        return f"on a Jetson, run `{machine.JETSON_SETUP}`, which uses JetPack's own"
    if sys.platform == "darwin":
        return "it needs an NVIDIA GPU, which a Mac does not have"
    extra = "trt-cu12" if machine.has_driver_before_cuda(13) else "trt"
    return f'with an NVIDIA GPU, run this in a clone of lesion-toolkit: pip install ".[{extra}]"'
