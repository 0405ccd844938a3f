"""The CUDA driver, through NVIDIA's `cuda-bindings`. It needs no CUDA toolkit."""

import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from cuda.bindings import driver

from lesion_core.errors import LesionError
from lesion_edge.backends.base import BackendUnavailableError
from lesion_edge.backends.machine import no_gpu_error


class CudaError(LesionError):
    """A call to the driver failed."""


class Gpu(NamedTuple):
    name: str
    capability: tuple[int, int]
    cuda: tuple[int, int]  # the newest that its driver runs

    def __str__(self) -> str:
        return "{} sm{}{}".format(self.name, *self.capability)


def call(function: Callable[..., tuple], *arguments: object) -> Any:
    """Call the driver, and return its result, if it has one."""
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise CudaError(f"{function.__name__} gave {status.name}")
    return results[0] if results else None


def find_gpu() -> Gpu:
    """The first of CUDA_VISIBLE_DEVICES."""
    try:
        device, attribute = _first_device(), driver.CUdevice_attribute
    except (CudaError, RuntimeError) as error:  # the latter if there is no driver to load
        if "NOT_INITIALIZED" in str(error) and multiprocessing.parent_process():
            raise BackendUnavailableError(
                "a forked process cannot use the GPU once its parent has: start it with spawn"
            ) from None
        raise no_gpu_error(str(error).splitlines()[0]) from None
    major, minor = (
        call(driver.cuDeviceGetAttribute, part, device)
        for part in (
            attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        )
    )
    name = call(driver.cuDeviceGetName, 256, device).partition(b"\0")[0].decode()
    return Gpu(name, (major, minor), divmod(call(driver.cuDriverGetVersion) // 10, 100))


@contextmanager
def on_gpu() -> Iterator[None]:
    """Make the GPU's primary context, which TensorRT shares, this thread's current one."""
    call(driver.cuCtxPushCurrent, _primary_context())
    try:
        yield
    finally:
        driver.cuCtxPopCurrent()


def _first_device() -> Any:
    call(driver.cuInit, 0)
    return call(driver.cuDeviceGet, 0)


@cache
def _primary_context() -> Any:
    return call(driver.cuDevicePrimaryCtxRetain, _first_device())
