"""Model folders and runs of format version 1, as the release that wrote them left them."""

import json
import os
import subprocess
import sys
import tarfile
import time
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest

from lesion_core.commands import train
from lesion_core.spec.model import ModelSpec
from lesion_core.synthetic import dermoscopy
from lesion_edge import Segmenter

RELEASE = "79269f6"
MODELS = ["fast", "fast-weak", "full", "weak", "dsca"]
SMALL = ("--size", "96x64", "--batch-size", 4)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    archive = subprocess.run(
        ["git", "archive", RELEASE, "lesion_core", "edge"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
    )
    if archive.returncode:
        pytest.skip(f"needs a clone with commit {RELEASE} in its history")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def stored(release, name):
    return release / "edge/lesion_edge/models" / name


def test_version_1_loses_its_single_region_rule_and_gains_graph_roles(tmp_path):
    old = {
        "format_version": 1,
        "method": "fast",
        "pipeline": "dense",
        "network": {"encoder": "mobilenetv3_large_100.ra_in1k", "boxed": True},
        "input_size": [224, 160],
        "post_processing": {"single_region": True, "centred": True, "fill_holes": True},
        "training_data": {
            "name": "a",
            "training_images": 9,
            "validation_images": 1,
            "labels": "masks",
        },
        "graphs": {"network": {"fp32": "n.onnx", "fp16": "h.onnx"}, "boxed": {"fp32": "b.onnx"}},
        "looks": "A" * 3552,
    }
    (tmp_path / "model.json").write_text(json.dumps(old))
    spec = ModelSpec.read(tmp_path)
    assert [(g.role, len(g.files)) for g in spec.graphs.values()] == [("image", 2)]
    assert (spec.prompt_model, "boxed" in spec.network) == ("prompt", False)
    assert (spec.post_processing.fill_holes, spec.ood_statistics) == (True, old["looks"])
    spec.write(tmp_path)
    assert (ModelSpec.read(tmp_path), spec.format_version) == (spec, 2)


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_segments_every_lesion_and_stays_unchanged(release, name, jaccard):
    before = (stored(release, name) / "model.json").read_bytes()
    segment, (image, mask) = Segmenter(stored(release, name)), dermoscopy(3)
    assert jaccard(segment(image).mask, mask) > 0.8
    assert jaccard(segment(image, box=(50, 25, 160, 140)).mask, mask) > 0.5
    assert len(segment(np.hstack([dermoscopy(4)[0][:, 40:-40]] * 2)).lesions) == 2
    assert (stored(release, name) / "model.json").read_bytes() == before


@pytest.mark.slow
@pytest.mark.parametrize("name", ["fast", "dsca", "full"])
def test_a_stored_model_fine_tunes(release, name, skin_dataset, tmp_path, invoke):
    options = ("--from", stored(release, name), "--out", tmp_path, "--epochs", 1, "--no-export")
    assert invoke(train.app, skin_dataset, *options).exit_code == 0
    assert ModelSpec.read(tmp_path).scores["validation_jaccard"] > 0.7


@pytest.mark.slow
@pytest.mark.parametrize("name", ["fast", "dsca"])
def test_a_half_finished_run_resumes_and_exports(release, name, skin_dataset, tmp_path, invoke):
    options = [skin_dataset, "--out", tmp_path, "--from", name, "--epochs", 20, *SMALL]
    with subprocess.Popen(
        [sys.executable, "-m", "lesion_core.commands.train", *map(str, options)],
        cwd=release,
        env=os.environ | {"PYTHONPATH": str(release / "edge")},
    ) as process:
        while not (tmp_path / "history.csv").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert json.loads((tmp_path / "run.json").read_text())["format_version"] == 1
    said = invoke(train.app, *options, "--resume").stderr
    assert ("epoch 1/20" in said, "epoch 20/20" in said) == (False, True)
    assert Segmenter(tmp_path)(dermoscopy(3)[0]).lesions
