"""Building, checking and choosing engines, on the stand-ins; and, on a GPU, the real thing."""

import shutil
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from lesion_edge import Segmenter, UsageError, example_images, stopwatch
from lesion_edge.bundled import bundled_models, find_model
from lesion_edge.diagnosis import check_backend
from lesion_export import export
from lesion_export.command import app

PHOTO = example_images()[0]


@pytest.mark.slow
def test_auto_takes_engines_once_they_are_built(trt, invoke):
    before = Segmenter("weak")
    assert (before.backend, "lesion-export weak --trt" in before.advice) == ("cpu", True)
    assert invoke(app, "--trt").exit_code == 0
    for name in bundled_models():
        segmenter = Segmenter(name)
        assert (segmenter.backend, segmenter.precision) == ("tensorrt", "fp16")
        box = (300, 200, 400, 400) if segmenter.spec.needs_prompt else None
        assert segmenter(PHOTO, box).lesions


@pytest.mark.parametrize("change", ["gpu", "version", "weights"])
def test_a_stale_or_foreign_engine_is_never_loaded(trt, invoke, tmp_path, change):
    model = shutil.copytree(find_model("fast"), tmp_path / "mine")
    invoke(app, model, "--trt", "--precision", "fp32")
    assert Segmenter(model, backend="tensorrt").precision == "fp32"
    if change == "weights":
        weights = model / "weights.safetensors"
        weights.write_bytes(weights.read_bytes()[:-2] + b"\1\0")
    elif change == "gpu":
        trt.driver.gpu = "Another GPU"
    else:
        trt.__version__ = "10.16.0"
    with pytest.raises(UsageError, match=f"no engine.*lesion-export {model} --trt"):
        Segmenter(model, backend="tensorrt")


@pytest.mark.parametrize(
    "damage", [np.zeros_like, np.copy, np.negative], ids=["silent", "same", "inverted"]
)
def test_an_engine_that_disagrees_is_not_kept(trt, invoke, cache, damage):
    trt.damage = lambda outputs: {name: damage(array) for name, array in outputs.items()}
    is_harmless = damage is np.copy
    assert invoke(app, "fast", "--trt").exit_code == (0 if is_harmless else 1)
    assert len(list(cache.rglob("*.engine"))) == is_harmless


def test_a_damaged_engine_names_the_export_command(trt, invoke, cache):
    invoke(app, "fast", "--trt")
    next(cache.rglob("*.engine")).write_bytes(b"half an engine")
    with pytest.raises(UsageError, match=r"(?s)does not load.*lesion-export fast --trt"):
        Segmenter("fast", backend="tensorrt")
    assert Segmenter("fast").backend == "cpu"


@pytest.mark.parametrize(("power", "fastest"), [(1, "fp16"), (-1, "fp32")])
def test_the_default_precision_is_the_one_that_measured_fastest(trt, monkeypatch, power, fastest):
    trt.seconds_for = lambda plan: len(plan) ** power
    monkeypatch.setattr(stopwatch, "time", SimpleNamespace(perf_counter=lambda: trt.clock))
    for precision in ("fp16", "fp32"):
        export("fast", trt=True, precision=precision)
    assert Segmenter("fast").precision == fastest


def test_int8_engines_quantise_operands_only_and_run_the_rest_in_fp16(trt, cache, skin_dataset):
    export("fast", trt=True, precision="int8", images=skin_dataset / "val")
    (engine,) = cache.rglob("*.engine")
    graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(engine.read_bytes())).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    restored = {node.output[0] for node in graph.node if node.op_type == "DequantizeLinear"}
    assert {node.op_type for node in graph.node if restored & {*node.input}} == {"Conv"}
    convolutions = [node for node in graph.node if node.op_type == "Conv"]
    assert {types[node.output[0]] for node in convolutions} == {onnx.TensorProto.FLOAT16}


@pytest.mark.gpu
@pytest.mark.parametrize("name", bundled_models())
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_real_engines_agree_with_the_cpu(name, precision, invoke):
    result = invoke(app, name, "--trt", "--precision", precision)
    assert result.exit_code == 0, result.output
    (finding,) = check_backend("tensorrt", precision, [name], [str(PHOTO)])
    assert finding.state == "ok", finding.detail


@pytest.mark.gpu
def test_cuda_agrees_with_the_cpu(jaccard):
    masks = (Segmenter("fast", backend=backend)(PHOTO).mask for backend in ("cuda", "cpu"))
    assert jaccard(*masks) > 0.99
