import shutil
import subprocess
import sys

import onnx
import pytest

from lesion_edge import LesionError, Segmenter, UsageError, evaluate, example_images
from lesion_edge.bundled import bundled_models, find_model
from lesion_edge.model_files import ModelFiles
from lesion_export import deriving, export
from lesion_export.command import app
from lesion_export.engines import build_engine, graphs_for_tensorrt
from lesion_export.precision import folded, to_fp16


@pytest.fixture
def own_model(tmp_path):
    return shutil.copytree(find_model("fast"), tmp_path / "mine")


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_box_arithmetic_and_norms_stay_in_full_precision():
    def kinds(name):
        files = ModelFiles.open(name)
        half = to_fp16(folded(files.graphs("fp32")["network"], files.weights))
        graph = onnx.shape_inference.infer_shapes(half).graph
        types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
        return {(node.op_type, types.get(node.input[0])) for node in graph.node if node.input}

    single, half = onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16
    assert {("Conv", half), ("Exp", single), ("TopK", single)} <= kinds("full")
    assert not {("Exp", half), ("TopK", half)} & kinds("full")
    assert {kind for op, kind in kinds("dsca") if op == "InstanceNormalization"} == {single}


def test_a_users_model_carries_its_precisions(own_model, tmp_path, invoke):
    with pytest.raises(UsageError, match=f"lesion-export {own_model} --precision fp16"):
        Segmenter(own_model, precision="fp16")
    assert "against FP32's masks" in invoke(app, own_model, "--precision", "fp16").stdout
    moved = own_model.rename(tmp_path / "moved")
    assert Segmenter(moved, precision="fp16")(example_images()[0]).lesions
    assert Segmenter(moved).precision == "fp32"


def test_python_exports_as_the_command_does(tmp_path):
    folder = export("fast", out=str(tmp_path / "copy"), precision="fp16")
    assert folder == tmp_path / "copy"
    assert Segmenter(folder, precision="fp16")(example_images()[0]).lesions
    with pytest.raises(UsageError, match="one of fp32, fp16, int8, not 'half'"):
        export(folder, precision="half")


def test_deriving_needs_no_torch_and_leaves_bundled_folders_alone(skin_dataset):
    script = """
import sys
sys.modules["torch"] = None
from lesion_export.command import app
app()
"""
    before = sorted(find_model("fast").iterdir())
    options = ["fast", "--precision", "int8", "--images", skin_dataset]
    subprocess.run([sys.executable, "-c", script, *options], check=True)
    assert sorted(find_model("fast").iterdir()) == before
    assert ModelFiles.open("fast").precisions == ["fp32", "int8"]


@pytest.mark.parametrize(("speed_up", "default"), [(2, "int8"), (0.9, "fp32")])
def test_int8_is_the_default_only_where_it_was_faster(
    skin_dataset, invoke, monkeypatch, speed_up, default
):
    real = deriving.try_against_fp32
    monkeypatch.setattr(
        deriving,
        "try_against_fp32",
        lambda *args: real(*args)._replace(ms=1, fp32_ms=speed_up, dice=1),
    )
    assert "give --images" in invoke(app, "fast", "--precision", "int8").stderr
    invoke(app, "fast", "--precision", "int8", "--images", skin_dataset)
    assert Segmenter("fast").precision == default


@pytest.mark.slow
@pytest.mark.parametrize(("precision", "allowed"), [("fp16", 0.002), ("int8", 0.01)])
def test_what_a_precision_costs_on_validation(real_data, invoke, precision, allowed):
    isic = real_data / "isic2017"
    assert invoke(app, "fast", "--precision", precision, "--images", isic / "train").exit_code == 0
    exact, rounded = (
        evaluate(isic, split="val", precision=p).means["jaccard"].mean for p in ("fp32", precision)
    )
    assert exact != rounded
    assert exact - rounded <= allowed


@pytest.mark.slow
@pytest.mark.parametrize("name", bundled_models())
@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_tensorrt_builds_every_bundled_graph(name, precision, skin_dataset, invoke, assert_builds):
    files = ModelFiles.open(name)
    if precision != "fp32":
        result = invoke(app, name, "--precision", precision, "--images", skin_dataset)
        assert result.exit_code == 0, result.output
    for graph in graphs_for_tensorrt(files, precision).values():
        assert_builds(graph)


def test_tensorrt_says_why_it_cannot_read_a_graph(tensorrt_rtx, tmp_path):
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 18]> g (float[1] x) => (float[1] y) {y = Unknown(x)}'
    )
    with pytest.raises(LesionError, match=r"(?s)could not read a graph.*Unknown"):
        build_engine(model.SerializeToString(), tmp_path / "timing.cache")
