"""Running a TensorRT engine: fixed pinned buffers, a CUDA graph, and a context for each thread."""

from __future__ import annotations

import math
import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from cuda.bindings import driver

from lesion_edge.backends.cuda_driver import CudaError, call, on_gpu

# Only another engine reads these outputs, so they stay on the GPU.
_RESIDENT = {"features"}


class EngineGraph:
    """Any number of threads may call it at once."""

    def __init__(self, trt: Any, logger: Any, plan: bytes) -> None:
        with on_gpu():
            self._runtime = trt.Runtime(logger)  # must outlive the engine
            self._engine = self._runtime.deserialize_cuda_engine(plan)
            if self._engine is None:
                raise CudaError("TensorRT cannot read it")
            self._trt, self._threads, self._lock = trt, threading.local(), threading.Lock()
            # A warm-up, so that an engine which cannot run is never chosen.
            inputs = self._execution().inputs
        self(**{name: np.ones_like(buffer.host) for name, buffer in inputs.items()})

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        with on_gpu():
            return self._execution().run(inputs)

    def _execution(self) -> _Execution:
        if not hasattr(self._threads, "execution"):
            with self._lock:
                self._threads.execution = _Execution(self._trt, self._engine)
        return self._threads.execution


class _Buffer(NamedTuple):
    """A tensor's memory on the GPU, and its pinned twin."""

    device: int
    host: np.ndarray

    def upload(self, stream: Any) -> None:
        call(driver.cuMemcpyHtoDAsync, self.device, self.host.ctypes.data, self.host.nbytes, stream)

    def download(self, stream: Any) -> None:
        call(driver.cuMemcpyDtoHAsync, self.host.ctypes.data, self.device, self.host.nbytes, stream)


class DeviceArray:
    """An output that is still on the GPU. It lasts until its thread runs its engine again."""

    def __init__(self, execution: _Execution, buffer: _Buffer) -> None:
        self._execution, self._buffer, self._run = execution, buffer, execution.runs
        self.shape, self.dtype = buffer.host.shape, buffer.host.dtype

    @property
    def address(self) -> int:
        if self._run != self._execution.runs:
            raise ValueError("a later run of its engine has overwritten this output")
        return self._buffer.device


class _Execution:
    """One thread's execution context, stream and buffers, which are freed when the thread ends."""

    def __init__(self, trt: Any, engine: Any) -> None:
        self._owned = ExitStack()
        weakref.finalize(self, _release, self._owned).atexit = False
        self._context = engine.create_execution_context()
        if self._context is None:
            raise CudaError("TensorRT has no memory for an execution context")
        flags = driver.CUstream_flags.CU_STREAM_NON_BLOCKING.value
        self._stream = self._own(call(driver.cuStreamCreate, flags), driver.cuStreamDestroy)
        self.inputs: dict[str, _Buffer] = {}
        self._outputs: dict[str, _Buffer] = {}
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            dtype = np.dtype(trt.nptype(engine.get_tensor_dtype(name)))
            buffer = self._allocate(tuple(engine.get_tensor_shape(name)), dtype)
            self._context.set_tensor_address(name, buffer.device)
            is_input = engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT
            (self.inputs if is_input else self._outputs)[name] = buffer
        self._cuda_graph: Any = None
        self.runs = 0

    def run(self, inputs: dict[str, Any]) -> dict[str, Any]:
        for name, buffer in self.inputs.items():
            self._feed(name, buffer, inputs[name])
        self.runs += 1
        if self._cuda_graph is None:
            self._enqueue()
        else:
            call(driver.cuGraphLaunch, self._cuda_graph, self._stream)
        call(driver.cuStreamSynchronize, self._stream)
        outputs = {
            name: DeviceArray(self, buffer) if name in _RESIDENT else buffer.host.copy()
            for name, buffer in self._outputs.items()
        }
        # A context's first run does set-up that cannot be captured.
        if self.runs == 1:
            with suppress(CudaError):  # plain launches give the same results
                self._cuda_graph = self._capture()
        return outputs

    def _feed(self, name: str, buffer: _Buffer, array: np.ndarray | DeviceArray) -> None:
        host = buffer.host
        if (array.shape, array.dtype) != (host.shape, host.dtype):
            raise ValueError(
                f"{name} must be {host.dtype} {host.shape}, not {array.dtype} {array.shape}"
            )
        if isinstance(array, DeviceArray):
            call(driver.cuMemcpyDtoDAsync, buffer.device, array.address, host.nbytes, self._stream)
        else:
            host[...] = array
            buffer.upload(self._stream)

    def _enqueue(self) -> None:
        if not self._context.execute_async_v3(int(self._stream)):
            raise CudaError("TensorRT could not run an engine")
        for name, buffer in self._outputs.items():
            if name not in _RESIDENT:
                buffer.download(self._stream)

    def _capture(self) -> Any:
        # In this mode, what other threads do meanwhile neither fails nor spoils the capture.
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        call(driver.cuStreamBeginCapture, self._stream, mode)
        try:
            self._enqueue()
        finally:
            graph = self._own(call(driver.cuStreamEndCapture, self._stream), driver.cuGraphDestroy)
        return self._own(call(driver.cuGraphInstantiate, graph, 0), driver.cuGraphExecDestroy)

    def _allocate(self, shape: tuple[int, ...], dtype: np.dtype) -> _Buffer:
        size = math.prod(shape) * dtype.itemsize
        device = self._own(call(driver.cuMemAlloc, size), driver.cuMemFree)
        pinned = self._own(call(driver.cuMemHostAlloc, size, 0), driver.cuMemFreeHost)
        layout = {"data": (int(pinned), False), "shape": shape, "typestr": dtype.str, "version": 3}
        return _Buffer(int(device), np.asarray(SimpleNamespace(__array_interface__=layout)))

    def _own(self, handle: Any, free: Callable[[Any], object]) -> Any:
        self._owned.callback(free, handle)
        return handle


def _release(owned: ExitStack) -> None:
    with suppress(CudaError), on_gpu():  # a forked child has no GPU, and nothing to free
        owned.close()
