import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lesion_edge import LesionError, Segmenter, example_images
from lesion_edge.backends import tensorrt
from lesion_export import export

from . import stand_ins

SQUARING = stand_ins.squaring(2, 3)


def filled(value):
    return np.full((2, 3), value, np.float32)


def test_runs_replay_one_cuda_graph_and_allocate_nothing(trt, driver):
    graph = tensorrt.open_engine(SQUARING)
    driver.calls.clear()
    results = [graph(x=filled(n))["y"] for n in range(3)]
    assert [result[0, 0] for result in results] == [0, 1, 4]
    each_run = ("cuMemcpyHtoDAsync", "cuGraphLaunch", "cuStreamSynchronize")
    assert driver.calls == dict.fromkeys((*each_run, "cuCtxPushCurrent", "cuCtxPopCurrent"), 3)


def test_an_engine_that_cannot_be_captured_is_launched_plainly(trt, driver):
    trt.can_be_captured = False
    graph = tensorrt.open_engine(SQUARING)
    assert [graph(x=filled(n))["y"][0, 0] for n in (2, 3)] == [4, 9]
    assert (driver.calls["cuStreamBeginCapture"], driver.calls["cuGraphLaunch"]) == (1, 0)


def test_an_engine_that_cannot_run_fails_as_it_loads(trt):
    trt.can_run = False
    with pytest.raises(LesionError, match="could not run"):
        tensorrt.open_engine(SQUARING)


def test_inputs_may_be_strided_but_are_never_broadcast_or_cast(trt):
    graph, x = tensorrt.open_engine(SQUARING), np.arange(6, dtype=np.float32).reshape(3, 2).T
    assert (graph(x=x)["y"] == x * x).all()
    for wrong in (x[:1], x.astype(float)):
        with pytest.raises(ValueError, match=r"x must be float32 \(2, 3\)"):
            graph(x=wrong)


def test_threads_have_contexts_of_their_own_which_end_with_them(trt, driver):
    gc.collect()
    before = set(driver.live)
    graph, together = tensorrt.open_engine(SQUARING), threading.Barrier(4)
    for_one_thread = set(driver.live)

    def square(n):
        together.wait()
        return {graph(x=filled(n))["y"][0, 0] for _ in range(20)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(square, range(4))) == [{0}, {1}, {4}, {9}]
    assert (trt.contexts, set(driver.live)) == (5, for_one_thread)
    graph = None
    assert set(driver.live) == before


def test_an_output_on_the_gpu_is_refused_once_it_is_overwritten(trt):
    first, second = tensorrt.open_engine(SQUARING), tensorrt.open_engine(SQUARING)
    features = first(x=filled(3))["features"]
    assert second(x=features)["y"][0, 0] == 9
    first(x=filled(4))
    with pytest.raises(ValueError, match="overwritten"):
        second(x=features)


def test_full_leaves_its_features_on_the_gpu(trt, driver, jaccard):
    export("full", trt=True, precision="fp32")
    segmenter, photo = Segmenter("full"), example_images()[0]
    driver.reset()
    assert jaccard(segmenter(photo).mask, Segmenter("full", backend="cpu")(photo).mask) > 0.999
    assert driver.calls["cuMemcpyDtoDAsync"] > 0
    assert (
        0
        < driver.downloaded
        < max(m.memory.size for m in driver.live.values() if hasattr(m, "kind"))
    )


def test_the_stand_in_has_only_methods_that_tensorrt_has():
    real = pytest.importorskip("tensorrt_rtx")
    pairs = (
        (stand_ins.StandInEngine, real.ICudaEngine),
        (stand_ins.StandInContext, real.IExecutionContext),
    )
    for ours, theirs in pairs:
        assert {name for name in vars(ours) if name[0] != "_"} <= set(dir(theirs))
