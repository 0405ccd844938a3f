"""The runner on a real GPU and driver. One small kernel stands in for TensorRT's engine."""

import ctypes
import gc
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lesion_edge import UsageError, diagnosis
from lesion_edge.backends import machine, tensorrt

from .stand_ins import StandInTensorRT, squaring

cuda = pytest.importorskip("cuda.bindings.driver")
cuda_driver = pytest.importorskip("lesion_edge.backends.cuda_driver")
engine_runner = pytest.importorskip("lesion_edge.backends.engine_runner")
call, on_gpu = cuda_driver.call, cuda_driver.on_gpu

pytestmark = pytest.mark.gpu

# Large enough that a copy which nobody waited for is seen half done.
BLOCKS, THREADS = 4096, 256
SQUARING = squaring(BLOCKS, THREADS)
KERNEL = b"""
.version 7.0
.target sm_75
.address_size 64
.visible .entry squaring(.param .u64 x, .param .u64 y, .param .u64 features) {
    .reg .u32 %r<4>;
    .reg .u64 %a<4>;
    .reg .f32 %f<3>;
    mov.u32 %r0, %ctaid.x;
    mov.u32 %r1, %ntid.x;
    mov.u32 %r2, %tid.x;
    mad.lo.u32 %r3, %r0, %r1, %r2;
    mul.wide.u32 %a0, %r3, 4;
    ld.param.u64 %a1, [x];
    ld.param.u64 %a2, [y];
    ld.param.u64 %a3, [features];
    add.u64 %a1, %a1, %a0;
    add.u64 %a2, %a2, %a0;
    add.u64 %a3, %a3, %a0;
    ld.f32 %f0, [%a1];
    mul.f32 %f1, %f0, %f0;
    neg.f32 %f2, %f0;
    st.f32 [%a2], %f1;
    st.f32 [%a3], %f2;
    ret;
}
\0"""


class KernelTensorRT(StandInTensorRT):
    """`while_captured` is what an engine does during a capture, and whether it then succeeds."""

    def __init__(self):
        super().__init__(driver=None)
        self.launches, self.addresses, self.while_captured = [], [], lambda stream: True
        with on_gpu():
            module = call(cuda.cuModuleLoadData, KERNEL)
            self.kernel = call(cuda.cuModuleGetFunction, module, b"squaring")

    def context_for(self, engine):
        return KernelContext(self)


class KernelContext:
    def __init__(self, trt):
        self.trt, self.addresses = trt, {}

    def set_tensor_address(self, name, address):
        self.addresses[name] = address
        self.trt.addresses.append(address)

    def execute_async_v3(self, stream):
        addresses = tuple(self.addresses[name] for name in ("x", "y", "features"))
        grid, arguments = (BLOCKS, 1, 1, THREADS, 1, 1), (addresses, (ctypes.c_void_p,) * 3)
        call(cuda.cuLaunchKernel, self.trt.kernel, *grid, 0, stream, arguments, 0)
        self.trt.launches.append(stream)
        status = call(cuda.cuStreamIsCapturing, stream)
        is_captured = status == cuda.CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_ACTIVE
        return self.trt.while_captured(stream) if is_captured else True


@pytest.fixture
def trt(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", stand_in := KernelTensorRT())
    return stand_in


@pytest.fixture
def calls(monkeypatch):
    """The runner's calls to the driver, each as its name and its arguments."""
    made = []

    def recorded(function, *arguments):
        made.append((function.__name__, arguments))
        return call(function, *arguments)

    monkeypatch.setattr(engine_runner, "call", recorded)
    return made


def names(calls):
    return [name for name, _ in calls]


def numbers(seed):
    return np.random.default_rng(seed).integers(-999, 999, (BLOCKS, THREADS)).astype(np.float32)


def assert_squares(graph, seeds):
    for x in map(numbers, seeds):
        np.testing.assert_array_equal(graph(x=x)["y"], x * x)


def nvidia_smi(field):
    if machine.jetson_release():
        pytest.skip("a Jetson's nvidia-smi says little")
    query = ["nvidia-smi", "--id=0", f"--query-gpu={field}", "--format=csv,noheader"]
    return subprocess.check_output(query, text=True).strip()


def test_check_names_the_gpu_as_nvidia_smi_does():
    facts, capability = diagnosis.describe_machine(), nvidia_smi("compute_cap").replace(".", "")
    assert facts["gpu"] == f"{nvidia_smi('name')} sm{capability}"
    assert machine.has_nvidia_gpu()


def test_check_names_the_driver_as_nvidia_smi_does():
    facts = diagnosis.describe_machine()
    assert facts.get("driver") == nvidia_smi("driver_version"), facts
    assert f"Version: {facts['cuda']}" in subprocess.check_output("nvidia-smi", text=True)


def test_a_hidden_gpu_is_explained():
    program = "from lesion_edge.backends.tensorrt import find_gpu; find_gpu()"
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": "-1"}
    child = subprocess.run([sys.executable, "-c", program], env=hidden, capture_output=True)
    assert b"unset CUDA_VISIBLE_DEVICES" in child.stderr


def test_runs_replay_one_cuda_graph_and_allocate_nothing(trt, calls):
    graph = tensorrt.open_engine(SQUARING)
    calls.clear()
    assert_squares(graph, range(5))
    assert names(calls) == ["cuMemcpyHtoDAsync", "cuGraphLaunch", "cuStreamSynchronize"] * 5
    assert len(trt.launches) == 2  # the warm-up and the capture


def test_copies_use_pinned_memory_and_results_outlive_the_next_run(trt, calls):
    graph, x = tensorrt.open_engine(SQUARING), numbers(0)
    first = graph(x=x)["y"]
    assert_squares(graph, [1])
    np.testing.assert_array_equal(first, x * x)
    host_end = {"cuMemcpyHtoDAsync": 1, "cuMemcpyDtoHAsync": 0}
    hosts = {arguments[host_end[name]] for name, arguments in calls if name in host_end}
    with on_gpu():
        statuses = [cuda.cuMemHostGetFlags(host)[0].name for host in [*hosts, x.ctypes.data]]
    assert statuses[:-1] == ["CUDA_SUCCESS"] * 2
    assert statuses[-1] != "CUDA_SUCCESS"


@pytest.mark.parametrize(
    ("waits", "succeeds"),
    [(True, True), (True, False), (False, False)],
    ids=["spoils", "spoils-and-fails", "fails"],
)
def test_an_engine_that_cannot_be_captured_is_launched_plainly(trt, calls, waits, succeeds):
    def misbehave(stream):
        if waits:
            cuda.cuStreamSynchronize(stream)
        return succeeds

    trt.while_captured = misbehave
    assert_squares(tensorrt.open_engine(SQUARING), range(3))
    assert (len(trt.launches), names(calls).count("cuGraphLaunch")) == (5, 0)


def test_features_go_from_engine_to_engine_on_the_gpu(trt, calls):
    first, second = tensorrt.open_engine(SQUARING), tensorrt.open_engine(SQUARING)
    for x in map(numbers, range(3)):
        features = first(x=x)["features"]
        calls.clear()
        np.testing.assert_array_equal(second(x=features)["y"], x * x)
        assert names(calls) == ["cuMemcpyDtoDAsync", "cuGraphLaunch", "cuStreamSynchronize"]


def test_threads_have_streams_and_cuda_graphs_of_their_own(trt, calls):
    graph, together = tensorrt.open_engine(SQUARING), threading.Barrier(4, timeout=20)

    def square(thread):
        together.wait()
        assert_squares(graph, range(10 * thread, 10 * thread + 10))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(square, range(4)))
    assert (trt.contexts, len(set(trt.launches))) == (5, 5)
    assert names(calls).count("cuGraphLaunch") == 4 * 9


def test_a_thread_that_comes_and_goes_spoils_no_capture(trt, calls):
    other = tensorrt.open_engine(SQUARING)

    def run_another_thread(stream):
        trt.while_captured = lambda stream: True
        with ThreadPoolExecutor(1) as pool:
            pool.submit(assert_squares, other, range(2)).result(timeout=20)
        return True

    trt.while_captured = run_another_thread
    graph = tensorrt.open_engine(SQUARING)
    calls.clear()
    assert_squares(graph, range(2))
    assert (trt.contexts, names(calls).count("cuGraphLaunch")) == (3, 2)


def test_memory_is_freed_with_its_thread_and_with_its_engine(trt):
    def still_allocated():
        gc.collect()
        with on_gpu():
            statuses = [cuda.cuMemGetAddressRange(address)[0] for address in trt.addresses]
        return [status == cuda.CUresult.CUDA_SUCCESS for status in statuses]

    graph = tensorrt.open_engine(SQUARING)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(assert_squares, graph, range(2)).result()
    assert still_allocated() == [True] * 3 + [False] * 3
    graph = None
    assert still_allocated() == [False] * 6


def test_the_callers_cuda_context_is_left_as_it_was(trt):
    before = int(call(cuda.cuCtxGetCurrent))
    assert_squares(tensorrt.open_engine(SQUARING), [0])
    assert int(call(cuda.cuCtxGetCurrent)) == before


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_forked_child_is_refused_the_gpu_and_harms_no_parent(trt):
    def look_for_the_gpu():
        with pytest.raises(UsageError, match="spawn"):
            tensorrt.find_gpu()

    graph = tensorrt.open_engine(SQUARING)
    child = multiprocessing.get_context("fork").Process(target=look_for_the_gpu, daemon=True)
    child.start()
    child.join(20)
    assert_squares(graph, [0])
    assert child.exitcode == 0
