"""The `tensorrt` backend: cached engines, on Polygraphy's runner."""

import ctypes
import hashlib
import os
import sys
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from lesion_core.spec.model import Precision
from lesion_edge.backends.base import BackendUnavailableError, NoEngineError
from lesion_edge.model_files import ModelFiles, cache_folder

_JETSON_RELEASE = Path("/etc/nv_tegra_release")
_OLDEST = (10, 3)
_CAPABILITY = (75, 76)  # the CUDA driver's attributes for its major and minor number


class Device(NamedTuple):
    """All that an engine is tied to, besides its graph."""

    gpu: str
    tensorrt: str

    @property
    def cache(self) -> Path:
        return cache_folder("engines", " ".join(self))

    def engine_path(self, files: ModelFiles, graph: bytes) -> Path:
        return self.cache / f"{files.digest}-{hashlib.sha256(graph).hexdigest()[:16]}.engine"


class EngineGraph:
    """A runner has one set of buffers, so threads take turns and get copies."""

    def __init__(self, engine: bytes) -> None:
        from polygraphy.backend.trt import TrtRunner, engine_from_bytes

        self._runner, self._turn = TrtRunner(engine_from_bytes(engine)), Lock()
        self._runner.activate()

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        with self._turn:
            feed = {name: np.ascontiguousarray(array) for name, array in inputs.items()}
            return {name: np.array(array) for name, array in self._runner.infer(feed).items()}

    def __del__(self) -> None:
        if hasattr(self, "_runner") and self._runner.is_active:
            self._runner.deactivate()


def import_tensorrt() -> Any:
    name = "tensorrt_rtx" if os.environ.get("POLYGRAPHY_USE_TENSORRT_RTX") == "1" else "tensorrt"
    try:
        module, logger = import_module(name), import_module("polygraphy.logger").G_LOGGER
    except ImportError as error:
        raise BackendUnavailableError(
            f"TensorRT is not ready ({error}): {_how_to_install()}"
        ) from None
    if tuple(map(int, module.__version__.split(".")[:2])) < _OLDEST and name == "tensorrt":
        raise BackendUnavailableError(f"TensorRT {module.__version__} is too old: 10.3 is needed")
    # Polygraphy writes to stdout. Its failures come back as exceptions in any case.
    logger.module_severity = logger.ERROR
    return module


def find_device() -> Device:
    module = import_tensorrt()
    return Device(gpu_name(), f"{module.__name__} {module.__version__}")


def load(
    files: ModelFiles, precision: Precision | None
) -> tuple[Precision, dict[str, EngineGraph]]:
    device = find_device()
    rebuild = f"{files.export_command} --trt{f' --precision {precision}' if precision else ''}"
    for candidate in reversed(files.precisions):
        paths = {n: device.engine_path(files, g) for n, g in files.graphs(candidate).items()}
        if precision in (None, candidate) and all(path.exists() for path in paths.values()):
            try:
                return candidate, {n: EngineGraph(path.read_bytes()) for n, path in paths.items()}
            except Exception as error:  # TensorRT's and Polygraphy's share no narrower base.
                raise NoEngineError(f"an engine does not load ({error}): {rebuild}") from error
    raise NoEngineError(f"there is no engine for {device.gpu} and {device.tensorrt} yet: {rebuild}")


def gpu_name() -> str:
    name, device, numbers = ctypes.create_string_buffer(256), ctypes.c_int(), []
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        driver = None
    if not driver or driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0):
        raise BackendUnavailableError(
            "TensorRT finds no NVIDIA GPU: install its driver, or give Docker --runtime nvidia"
        )
    driver.cuDeviceGetName(name, len(name), device)
    for attribute in _CAPABILITY:
        driver.cuDeviceGetAttribute(ctypes.byref(number := ctypes.c_int()), attribute, device)
        numbers.append(str(number.value))
    return f"{name.value.decode()} sm{''.join(numbers)}"


def _how_to_install() -> str:
    if _JETSON_RELEASE.exists():
        return "on a Jetson, run edge/jetson/setup.sh, which uses JetPack's own"
    if sys.platform == "darwin":
        return "it needs an NVIDIA GPU, which a Mac does not have"
    return 'with an NVIDIA GPU, run this in a clone of lesion-toolkit: pip install ".[trt]"'
