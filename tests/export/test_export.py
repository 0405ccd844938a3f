import shutil
from copy import deepcopy

import numpy as np
import onnx
import pytest
import torch

from lesion_core.commands import train
from lesion_core.nets.rcnn import network
from lesion_core.spec.model import ModelSpec
from lesion_core.synthetic import dermoscopy
from lesion_core.training.weights import load_network, save_weights
from lesion_core.types.geometry import Size
from lesion_edge import Segmenter, UsageError
from lesion_edge.backends import load_runtime
from lesion_edge.bundled import bundled_models, find_model
from lesion_edge.model_files import ModelFiles
from lesion_export import exporting
from lesion_export.command import app
from lesion_export.precision import folded, to_fp16
from lesion_export.verify import ExportMismatchError, compare


def mosaic(lesions):
    cells = [dermoscopy(3, Size(256, 384), "round" if n < lesions else None)[0] for n in range(2)]
    return np.hstack(cells)


@pytest.fixture
def unexported(tmp_path):
    run = shutil.copytree(
        find_model("fast"), tmp_path / "run", ignore=shutil.ignore_patterns("*.onnx")
    )
    ModelSpec.read(run).model_copy(update={"graphs": {}}).write(run)
    return run


@pytest.mark.parametrize("name", bundled_models())
def test_bundled_graphs_are_static_and_hold_no_weights(name, assert_static):
    assert_static(find_model(name))
    assert 0 < sum(path.stat().st_size for path in find_model(name).glob("*.onnx")) < 300_000


def test_bundled_graphs_match_torch_with_no_lesion_one_and_several(bundled, tmp_path, save):
    images = [save(tmp_path / f"{count}.png", mosaic(count)) for count in range(3)]
    assert [len(bundled(image).lesions) for image in images] == [0, 1, 2]
    originals = load_network(bundled.folder).graphs(bundled.spec.input_size)
    exported = load_runtime(ModelFiles(bundled.folder, bundled.spec)).graphs
    assert compare(bundled.spec, originals, exported, images).largest_difference < 1e-4


@pytest.mark.slow
def test_a_run_runs_once_it_is_exported(unexported, invoke, fast, assert_static):
    with pytest.raises(UsageError, match="lesion-export"):
        Segmenter(unexported)
    assert invoke(app, unexported).exit_code == 0
    assert_static(unexported)
    photo = dermoscopy(0)[0]
    assert fast(photo).lesions
    assert np.array_equal(Segmenter(unexported)(photo).mask, fast(photo).mask)


@pytest.fixture
def swap_graph(monkeypatch):
    """Stands in for the slow exporter with the bundled graph, after `change` has had it."""

    def swap(change):
        model = onnx.load(find_model("fast") / "network.fp32.onnx", load_external_data=False)
        change(model.graph)
        monkeypatch.setattr(exporting, "to_onnx", lambda *_: model)

    return swap


def test_a_mismatch_leaves_no_model(unexported, tmp_path, invoke, swap_graph):
    def break_one_activation(graph):
        [node for node in graph.node if node.op_type == "Relu"][-1].op_type = "Abs"

    swap_graph(break_one_activation)
    before = {path: path.read_bytes() for path in unexported.iterdir()}
    for options in ((), ("--out", tmp_path / "out")):
        result = invoke(app, unexported, *options)
        assert (result.exit_code, "differs from torch" in result.stderr) == (1, True)
    assert {path: path.read_bytes() for path in unexported.iterdir()} == before
    assert not (tmp_path / "out").exists()


def test_boxes_that_are_wrong_on_every_image_are_no_tie(skin_dataset):
    files = ModelFiles.open("weak")
    graphs = load_runtime(files).graphs

    def shifted(**inputs):
        outputs = graphs["network"](**inputs)
        return outputs | {"boxes": outputs["boxes"] + 1}

    with pytest.raises(ExportMismatchError, match="boxes differs"):
        compare(
            files.spec, graphs, {**graphs, "network": shifted}, list(skin_dataset.rglob("*.jpg"))
        )


def test_agreeing_on_plain_skin_proves_nothing(unexported, tmp_path, invoke, swap_graph, save):
    swap_graph(lambda graph: None)
    save(tmp_path / "plain/a.png", mosaic(0))
    result = invoke(app, unexported, "--images", tmp_path / "plain", "--out", tmp_path / "out")
    assert (result.exit_code, "outlines no lesion" in result.stderr) == (1, True)
    assert not (tmp_path / "out").exists()


def test_another_model_is_not_replaced(unexported, tmp_path, invoke):
    other = shutil.copytree(find_model("weak"), tmp_path / "other")
    assert invoke(app, unexported, "--out", other).exit_code == 2
    assert invoke(app, "fast").exit_code == 2
    assert ModelSpec.read(other).method == "weak"


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        ("--method", "full", "--preset", "paper"),
        ("--method", "weak", "--attention", "stages"),
        ("--method", "maskrcnn"),
        ("--method", "dsca", "--preset", "paper", "--without", "pa,mea"),
        ("--method", "unet"),
        ("--method", "deeplabv3plus"),
    ],
    ids=" ".join,
)
def test_other_networks_train_export_match_and_build(
    skin_dataset, tmp_path, invoke, monkeypatch, assert_static, assert_builds, options
):
    monkeypatch.setattr(network, "start_from_coco", lambda _: None)  # a 170 MB download
    data = shutil.copytree(skin_dataset / "val", tmp_path / "data")
    run, out = tmp_path / "run", tmp_path / "out"
    result = invoke(
        train.app, data, "--out", run, "--size", 128, "--epochs", 1, "--no-export", *options
    )
    assert result.exit_code == 0, result.output
    # One step cannot teach a network to find a lesion, and without one nothing is compared.
    state = load_network(run).state_dict()
    answers = [
        name
        for name in state
        if name.endswith(("presence.2.bias", "head.bias", "head.0.bias", "logits.bias"))
        and state[name].numel() <= 2
    ]
    save_weights(state | {name: torch.full_like(state[name], 9) for name in answers}, run)
    result = invoke(app, run, "--out", out, "--images", skin_dataset)
    assert result.exit_code == 0, result.output
    assert not (out / "run.json").exists()
    assert (Segmenter(out)(mosaic(1)).attention is not None) == (options[1] in ("full", "weak"))
    files = ModelFiles.open(out)
    for graph in files.graphs("fp32").values():
        for model in (single := folded(graph, files.weights), to_fp16(deepcopy(single))):
            assert_builds(model.SerializeToString())
    assert_static(out)
