"""Our own logic around engines, with a stand-in for the device; and, on a GPU, the real thing."""

import os
import shutil

import numpy as np
import pytest

from lesion_edge import Segmenter, UsageError, example_images
from lesion_edge.backends import tensorrt
from lesion_edge.backends.onnx_runtime import OnnxGraph
from lesion_edge.bundled import bundled_models, find_model
from lesion_export import api, engines
from lesion_export.command import app

PHOTO = example_images()[0]


class StandInDevice:
    """No TensorRT: its "engine" is the ONNX graph itself, run by ONNX Runtime."""

    def __init__(self, monkeypatch):
        self.gpu, self.version, self.damage = "Stand-in GPU", "10.3", lambda outputs: outputs
        for module in (tensorrt, api):
            monkeypatch.setattr(
                module, "find_device", lambda: tensorrt.Device(self.gpu, self.version)
            )
        monkeypatch.setattr(engines, "build_engine", lambda graph, _: graph)
        monkeypatch.setattr(tensorrt, "EngineGraph", self.runner)

    def runner(self, engine):
        graph = OnnxGraph(engine, b"")
        return lambda **inputs: self.damage(graph(**inputs))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def stand_in(monkeypatch):
    return StandInDevice(monkeypatch)


def test_auto_takes_engines_once_they_are_built(stand_in, invoke):
    before = Segmenter("weak")
    assert (before.backend, "lesion-export weak --trt" in before.advice) == ("cpu", True)
    assert invoke(app, "--trt").exit_code == 0
    for name in bundled_models():
        segmenter = Segmenter(name)
        assert (segmenter.backend, segmenter.precision) == ("tensorrt", "fp16")
        assert segmenter(PHOTO).lesions


@pytest.mark.parametrize("change", ["gpu", "version", "weights"])
def test_a_stale_or_foreign_engine_is_never_loaded(stand_in, invoke, tmp_path, change):
    model = shutil.copytree(find_model("fast"), tmp_path / "mine")
    invoke(app, model, "--trt", "--precision", "fp32")
    assert Segmenter(model, backend="tensorrt").precision == "fp32"
    if change == "weights":
        weights = model / "weights.safetensors"
        weights.write_bytes(weights.read_bytes()[:-2] + b"\1\0")
    else:
        setattr(stand_in, change, "another")
    with pytest.raises(UsageError, match=f"no engine.*lesion-export {model} --trt"):
        Segmenter(model, backend="tensorrt")


@pytest.mark.parametrize(
    "damage", [np.zeros_like, np.copy, np.negative], ids=["silent", "same", "inverted"]
)
def test_an_engine_that_disagrees_is_not_kept(stand_in, invoke, cache, damage):
    stand_in.damage = lambda outputs: {name: damage(array) for name, array in outputs.items()}
    is_harmless = damage is np.copy
    assert invoke(app, "fast", "--trt").exit_code == (0 if is_harmless else 1)
    assert len(list(cache.rglob("*.engine"))) == 2 * is_harmless


def test_the_engine_for_given_boxes_is_checked_too(stand_in, invoke, cache):
    stand_in.damage = lambda outputs: (
        outputs if len(outputs) > 1 else {"logits": -outputs["logits"]}
    )
    assert invoke(app, "fast", "--trt").exit_code == 1
    assert list(cache.rglob("*.engine")) == []


def test_a_damaged_engine_names_the_export_command(stand_in, invoke, cache):
    invoke(app, "fast", "--trt")
    next(cache.rglob("*.engine")).write_bytes(b"half an engine")
    with pytest.raises(UsageError, match=r"(?s)does not load.*lesion-export fast --trt"):
        Segmenter("fast", backend="tensorrt")
    assert Segmenter("fast").backend == "cpu"


def test_without_tensorrt_the_message_fits_the_platform(invoke, monkeypatch, tmp_path):
    def missing(name):
        raise ModuleNotFoundError(name)

    monkeypatch.setattr(tensorrt, "import_module", missing)
    monkeypatch.setattr(tensorrt.sys, "platform", "linux")
    monkeypatch.setattr(tensorrt, "_JETSON_RELEASE", tmp_path / "release")
    assert 'pip install ".[trt]"' in invoke(app, "--trt").stderr
    (tmp_path / "release").touch()
    result = invoke(app, "--trt")
    assert (result.exit_code, "edge/jetson/setup.sh" in result.stderr) == (2, True)


needs_gpu = pytest.mark.skipif(
    "GPU_TESTS" not in os.environ, reason="set GPU_TESTS=1 on a machine with an NVIDIA GPU"
)


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("name", bundled_models())
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_real_engines_agree_with_the_cpu(name, precision, invoke, jaccard):
    result = invoke(app, name, "--trt", "--precision", precision)
    assert result.exit_code == 0, result.output
    on_gpu = Segmenter(name, backend="tensorrt", precision=precision)
    assert jaccard(on_gpu(PHOTO).mask, Segmenter(name, backend="cpu")(PHOTO).mask) > 0.98


@pytest.mark.gpu
@needs_gpu
def test_cuda_agrees_with_the_cpu(jaccard):
    masks = (Segmenter("fast", backend=backend)(PHOTO).mask for backend in ("cuda", "cpu"))
    assert jaccard(*masks) > 0.99
