import json
import os
import shutil

import numpy as np
import pytest

from lesion_core.io.labels.masks import read_mask
from lesion_edge.commands import data as lesion_data
from lesion_edge.commands import segment
from lesion_edge.commands.evaluate import app


@pytest.fixture
def data(skin_dataset, tmp_path):
    return shutil.copytree(skin_dataset / "val", tmp_path / "data")


@pytest.fixture
def scores(invoke):
    return lambda *args: json.loads(invoke(app, *args, "--json").stdout)["results"]


def test_a_model_scores_the_same_as_its_saved_masks(data, tmp_path, invoke, scores):
    invoke(segment.app, data / "images", "--out", tmp_path / "out", "--overlay")
    model, saved = scores(data, "--model", "fast", "--masks", tmp_path / "out")
    assert model | {"name": ""} == saved | {"name": ""}
    assert model["per_image_mean"]["jaccard"]["mean"] > 0.8


def test_means_and_pooled_figures_are_kept_apart(tmp_path, save, scores, invoke):
    small, large = np.zeros((2, 10, 10), bool)
    small[0], large[1:] = True, True
    for name, reference, predicted in (("a", small, large), ("b", large, large)):
        save(tmp_path / f"data/images/{name}.png", reference)
        save(tmp_path / f"data/masks/{name}.png", reference)
        save(tmp_path / f"out/{name}.png", predicted)
    (result,) = scores(tmp_path / "data", "--masks", tmp_path / "out")
    assert result["per_image_mean"]["sensitivity"] == {"mean": 0.5, "low": 0, "high": 1}
    assert result["pooled"]["sensitivity"] == 0.9
    table = " ".join(invoke(app, tmp_path / "data", "--masks", tmp_path / "out").stdout.split())
    assert "Per-image mean 95% interval Pooled pixels" in table
    assert "Sensitivity 0.500 0.000 to 1.000 0.900" in table


def test_true_boxes_reach_the_model(data, scores):
    (result,) = scores(data, "--model", "weak", "--true-boxes", "--refine", "stop_after=box")
    assert result["pooled"]["sensitivity"] == 1


def test_training_images_are_not_scored(skin_dataset, scores):
    assert scores(skin_dataset)[0]["images"] == 3


def test_a_missing_prediction_cannot_flatter_the_mean(data, tmp_path, invoke):
    predicted = shutil.copytree(data / "masks", tmp_path / "out")
    (predicted / "synthetic_9.png").unlink()
    result = invoke(app, data, "--masks", predicted)
    assert (result.exit_code, result.stdout, "synthetic_9" in result.stderr) == (2, "", True)


def test_a_mask_of_another_size_is_named(data, save, invoke):
    save(data / "masks/synthetic_9.png", np.ones((5, 5), bool))
    result = invoke(app, data)
    assert (result.exit_code, "2 images" in result.stdout) == (1, True)
    assert "synthetic_9.png: it is made for 5x5, but synthetic_9.jpg is 256x192" in result.stderr


def test_the_report_compares_models_and_keeps_names_as_text(data, tmp_path, invoke):
    for part, suffix in (("images", "jpg"), ("masks", "png")):
        (data / part / f"synthetic_9.{suffix}").rename(data / part / f"<script>x.{suffix}")
    perfect, report = shutil.copytree(data / "masks", tmp_path / "<i>"), tmp_path / "report.html"
    for _ in range(2):
        result = invoke(
            app, data, "--model", "fast", "--masks", perfect, "--report", report, "--json"
        )
    page = report.read_text()
    shortfall = 1 - json.loads(result.stdout)["results"][0]["per_image_mean"]["dice"]["mean"]
    assert f"&lt;i&gt; minus fast</td><td>+{shortfall:.3f} (+" in page
    assert (page.count("data:image/jpeg"), "<script>" in page, "&lt;script&gt;x" in page) == (
        6,
        False,
        True,
    )

    report.write_text("mine")
    assert (invoke(app, data, "--report", report).exit_code, report.read_text()) == (2, "mine")


@pytest.mark.parametrize("form", ["{}_pred.png", "{}_pred_mask.png", "Mask_{}.png", "{} out.tif"])
def test_predictions_are_found_under_any_one_way_of_naming(data, tmp_path, save, scores, form):
    for mask in (data / "masks").iterdir():
        save(tmp_path / "out" / form.format(mask.stem), read_mask(mask))
    (result,) = scores(data, "--masks", tmp_path / "out")
    assert (result["images"], result["pooled"]["dice"]) == (3, 1)


def test_of_two_sets_of_predictions_the_user_chooses(data, tmp_path, save, scores, invoke):
    out = tmp_path / "out"
    for mask in (data / "masks").iterdir():
        save(out / f"{mask.stem}_good.png", read_mask(mask))
        save(out / f"{mask.stem}_bad.png", ~read_mask(mask))
    refusal = invoke(app, data, "--masks", out).stderr
    assert "{name}_bad.png, {name}_good.png: choose with --mask-names" in refusal
    (result,) = scores(data, "--masks", out, "--mask-names", "{name}_good.png")
    assert result["pooled"]["dice"] == 1


def test_model_labelled_references_are_left_out(data, scores, invoke):
    def write_manifest(*origins):
        rows = (
            f"images/synthetic_{n}.jpg,masks/synthetic_{n}.png,test,{origin}\n"
            for n, origin in enumerate(origins, 8)
        )
        (data / "manifest.csv").write_text("image,label,split,origin\n" + "".join(rows))

    write_manifest("reviewed", "model-labelled", "")
    assert scores(data, "--masks", data / "masks")[0]["images"] == 2
    write_manifest("model-labelled")
    assert "is model-labelled" in invoke(app, data).stderr


def test_an_unreadable_subfolder_is_named_and_never_means_no_lesion(
    data, tmp_path, invoke, monkeypatch
):
    def refuse(path, scandir=os.scandir):  # root may read any folder
        if str(path).endswith("private"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    (data / "masks/private").mkdir()
    monkeypatch.setattr(os, "scandir", refuse)
    scored = invoke(app, data)
    assert ("3 images" in scored.stdout, "private cannot be read" in scored.stderr) == (True, True)
    converted = invoke(lesion_data.app, "convert", data, "--to", "coco", "--out", tmp_path / "set")
    assert (converted.exit_code, "3 images" in converted.stdout) == (1, True)

    (data / "masks/synthetic_9.png").rename(data / "masks/private/synthetic_9.png")
    refused = invoke(app, data, "--unlabelled", "empty")
    assert (refused.exit_code, refused.stderr.count("private cannot be read")) == (2, 2)
