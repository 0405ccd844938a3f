"""The graph is held to the pipeline, around a network whose answer follows from the colours."""

import json
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

from lesion_core.inference.regions import fill_holes
from lesion_core.spec.model import WEIGHTS_FILE, ModelSpec, PostProcessing
from lesion_core.types.geometry import Size
from lesion_core.types.image import Window
from lesion_core.types.label_map import LesionClass
from lesion_edge import Segmenter, example_images
from lesion_edge.backends.onnx_runtime import OnnxGraph
from lesion_edge.bundled import find_model
from lesion_edge.model_files import ModelFiles
from lesion_export import export
from lesion_export.command import app
from lesion_export.standalone import build_standalone, components
from lesion_export.standalone.pipeline import PipelineGraph
from lesion_export.standalone.tracing import trace

SKIN, BROWN, GREEN, DOUBTFUL = (220, 170, 150), (60, 40, 30), (60, 160, 30), (60, 40, 180)
CLASSES = (LesionClass(2, "slough"), LesionClass(5, "nécrose"))
RULES = PostProcessing(fill_holes=True, min_area=4e-4, trim_margins=True, zoom_below=0.14)
# Too little red is lesion, green tells the classes apart, and blue lowers a region's score.
NETWORK = """<ir_version: 10, opset_import: ["": 18]>
network (uint8[1,96,128,3] image)
=> (float[1,1,48,64] logits, float[1,2,48,64] classes, float[1,2,48,64] region_scores) {
    floats = Cast<to=1>(image)
    planes = Transpose<perm=[0,3,1,2]>(floats)
    small = AveragePool<kernel_shape=[2,2], strides=[2,2]>(planes)
    weights = Constant<value=float[5,3,1,1] {-0.1,0,0, 0.08,-0.1,0, -0.08,0.1,0, 0,0,0, 0,0,-0.1}>()
    biases = Constant<value=float[5] {14, 5, -5, 5, 13}>()
    maps = Conv(small, weights, biases)
    sizes = Constant<value=int64[3] {1, 2, 2}>()
    logits, classes, region_scores = Split<axis=1>(maps, sizes)
}"""


def model_in(folder, **changes):
    network = onnx.parser.parse_model(NETWORK)
    if "classes" not in changes:
        del network.graph.output[1]
    folder.mkdir()
    onnx.save(network, folder / "network.fp32.onnx")
    (folder / WEIGHTS_FILE).write_bytes((2).to_bytes(8, "little") + b"{}")
    changes = {"input_size": Size(128, 96), "post_processing": RULES} | changes
    ModelSpec.read(find_model("fast")).model_copy(update=changes).write(folder)
    return folder


def photo(*discs, size=(640, 480)):
    pixels = np.full((*size[::-1], 3), SKIN, np.uint8)
    for x, y, radius, colour in discs:
        cv2.circle(pixels, (x, y), radius, colour, -1)
    return pixels


def framed(pixels, level, rows=(90, 200), columns=(60, 130)):
    return np.pad(pixels, (rows, columns, (0, 0)), constant_values=level)


def with_logo(pixels):
    pixels[-60:-20, -70:-30] = 0
    return pixels


ONE = photo((400, 200, 110, BROWN))
TWO = photo((130, 130, 80, BROWN), (450, 300, 120, BROWN), (500, 300, 60, GREEN))
# With how many lesions each holds.
SCENES = {
    "one": (ONE, 1),
    "two": (TWO, 2),
    "plain skin": (photo(), 0),
    "a covered lens": (np.zeros((90, 120, 3), np.uint8), 0),
    "one pixel": (np.zeros((1, 1, 3), np.uint8), 0),
    "smaller than the input": (photo((30, 25, 18, BROWN), size=(70, 51)), 1),
    "large and upright": (photo((900, 400, 333, BROWN), size=(1501, 2003)), 1),
    "a speck of another class": (photo((320, 240, 200, BROWN), (300, 240, 12, GREEN)), 1),
    "a ring": (photo((300, 240, 150, BROWN), (300, 240, 60, SKIN)), 1),
    "in a corner": (photo((620, 470, 120, BROWN)), 1),
    "small": (photo((1100, 50, 26, BROWN), (300, 700, 31, GREEN), size=(1200, 900)), 2),
    "many small": (photo(*[(40 + 55 * n, 40 * n + 30, 14 + n, BROWN) for n in range(11)]), 11),
    "a doubtful second": (photo((130, 130, 80, BROWN), (450, 300, 90, DOUBTFUL)), 1),
    "a doubtful only": (photo((450, 300, 90, DOUBTFUL)), 1),
    "black bars": (framed(ONE, 0, rows=(0, 0)), 1),
    "a page with a logo": (with_logo(framed(ONE, 255)), 1),
    "bars on a page": (framed(framed(ONE, 0, rows=(0, 0)), 255), 1),
}


def agreement(first, second):
    either = (first | second) > 0
    return np.mean(first[either] == second[either]) if either.any() else 1


@pytest.fixture(scope="module", params=[{}, {"classes": CLASSES}], ids=["binary", "classes"])
def pair(request, tmp_path_factory):
    folder = model_in(tmp_path_factory.mktemp("standalone") / "model", **request.param)
    standalone = build_standalone(ModelFiles.open(folder))
    return OnnxGraph(standalone, b"", threads=1), Segmenter(folder, threads=1)


@pytest.mark.parametrize("scene", SCENES)
def test_it_gives_the_pipelines_mask(pair, scene):
    (graph, segment), (pixels, lesions) = pair, SCENES[scene]
    mask, expected = graph(image=pixels)["mask"], segment(pixels).label_map.classes
    assert (mask.dtype, mask.shape) == (np.uint8, pixels.shape[:2])
    assert cv2.connectedComponents(mask)[0] == cv2.connectedComponents(expected)[0] == 1 + lesions
    assert set(np.unique(mask)) == set(np.unique(expected))
    assert agreement(mask, expected) > 0.98


@pytest.mark.parametrize(("scale", "classes"), [(1, {}), (0.45, {"classes": CLASSES})])
def test_a_model_that_runs_on_tiles_stands_alone_too(tmp_path, scale, classes):
    rules = PostProcessing(min_area=0.01)
    folder = model_in(tmp_path / "model", tile_scale=scale, post_processing=rules, **classes)
    graph = OnnxGraph(build_standalone(ModelFiles.open(folder)), b"", threads=1)
    for scene in ("two", "a ring", "smaller than the input"):
        pixels = SCENES[scene][0]
        expected = Segmenter(folder, threads=1)(pixels).label_map.classes
        assert expected.any()
        assert agreement(graph(image=pixels)["mask"], expected) > 0.98


def as_graph(function, gives):
    edges = (("mask", TensorProto.BOOL), ("result", gives))
    graph = trace(
        function, *(helper.make_tensor_value_info(*e, ["rows", "columns"]) for e in edges)
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    return OnnxGraph(model.SerializeToString(), b"", threads=1)


def test_components_and_holes_are_opencvs():
    label = as_graph(lambda mask: components.Components(mask).labels, TensorProto.INT64)
    fill = as_graph(components.fill_holes, TensorProto.BOOL)
    random = np.random.default_rng(0)
    for density in np.linspace(0, 1, 60):
        mask = random.random(random.integers(1, 70, 2)) < density
        ours, theirs = label(mask=mask)["result"], cv2.connectedComponents(mask.view(np.uint8))[1]
        pairs = set(zip(ours.flat, theirs.flat, strict=True))
        assert len(pairs) == len(np.unique(ours)) == len(np.unique(theirs))
        assert np.array_equal(fill(mask=mask)["result"], fill_holes(mask))


def test_the_documented_lines_run_on_a_file_that_was_made_without_torch(
    fast, jaccard, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    script = "import sys; sys.modules['torch'] = None; from lesion_export.command import app; app()"
    subprocess.run([sys.executable, "-c", script, "fast", "--standalone", "fast.onnx"], check=True)
    assert "agrees with lesion-segment" in capfd.readouterr().out
    onnx.checker.check_model("fast.onnx", full_check=True)
    Path("photo.jpg").write_bytes(example_images()[0].read_bytes())
    page, names = (Path(__file__).parents[2] / "docs/standalone.md").read_text("utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    assert jaccard(names["mask"] > 0, fast("photo.jpg").mask) > 0.95
    assert capfd.readouterr().err == ""  # no warning from ONNX Runtime


def test_the_classes_are_in_its_metadata_and_only_its_own_kind_is_replaced(tmp_path, invoke, save):
    folder, file = model_in(tmp_path / "model", classes=CLASSES), tmp_path / "new" / "a.onnx"
    images = save(tmp_path / "images" / "a.png", TWO).parent
    for _ in range(2):
        export(folder, standalone=file, images=images)
    metadata = onnxruntime.InferenceSession(file).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == {"2": "slough", "5": "nécrose"}
    for own in (folder / "network.fp32.onnx", images / "a.png"):
        before, result = own.read_bytes(), invoke(app, folder, "--standalone", own)
        assert (result.exit_code, own.read_bytes()) == (2, before)


def test_a_graph_that_disagrees_is_not_kept(tmp_path, invoke, save, monkeypatch):
    monkeypatch.setattr(PipelineGraph, "_painted", lambda self, mask, *_: mask)
    images, file = save(tmp_path / "images" / "a.png", ONE).parent, tmp_path / "a.onnx"
    result = invoke(app, model_in(tmp_path / "model"), "--standalone", file, "--images", images)
    assert (result.exit_code, "not kept" in result.stderr, file.exists()) == (1, True, False)


@pytest.mark.parametrize("option", ["--standalone", "--web"])
def test_what_cannot_stand_alone_is_refused(tmp_path, invoke, option):
    deep = model_in(tmp_path / "deep", window=Window(-1000, 400))
    causes = {"full": "detector", "weak": "detector", "prompt": "a click", deep: "8-bit RGB"}
    for model, cause in causes.items():
        result = invoke(app, model, option, tmp_path / "out")
        assert (result.exit_code, cause in " ".join(result.stderr.split())) == (2, True)
    assert invoke(app, "fast", option, tmp_path / "out", "--precision", "int8").exit_code == 2
    assert not (tmp_path / "out").exists()
