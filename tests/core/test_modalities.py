"""Scans and slides train by the same command, and their models remember how to read them."""

import csv

import cv2
import numpy as np
import pytest

from lesion_core.commands import train
from lesion_core.data import Dataset
from lesion_core.inference.tiling import blend_tiles
from lesion_core.spec.model import ModelSpec
from lesion_core.synthetic import dermoscopy
from lesion_core.training.planning import Planner
from lesion_core.types.geometry import Size
from lesion_edge import Segmenter
from lesion_export import command as export


def slide(seed, side=320):
    random, mask = np.random.default_rng(seed), np.zeros((side, side), np.uint8)
    for centre in np.mgrid[20:side:40, 20:side:40].reshape(2, -1).T:
        cv2.circle(mask, (centre + random.integers(-6, 7, 2)).tolist(), 9, 1, -1)
    image = np.where(mask[..., None], (90, 50, 140), (235, 190, 215)) + random.normal(
        0, 4, (side, side, 3)
    )
    return image.astype(np.uint8), mask


def scan(seed):
    photo, mask = dermoscopy(seed, shape="ring")
    return photo[..., 1].astype(np.int32) * 8 - 1200, mask.astype(np.uint8)


@pytest.fixture
def write(tmp_path, save):
    def make(draw, count=6):
        for seed in range(count):
            for part, pixels in zip(("images", "masks"), draw(seed), strict=True):
                save(tmp_path / f"data/{part}/{seed}.tif", pixels)
        return tmp_path / "data"

    return make


@pytest.mark.parametrize("shape", [(20, 30), (64, 96), (65, 97), (300, 211)])
def test_blended_tiles_cover_the_image_without_a_seam(shape):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    blended = blend_tiles(image, Size(96, 64), lambda tile: tile.transpose(2, 0, 1))
    np.testing.assert_allclose(blended, image.transpose(2, 0, 1), atol=0.01)


@pytest.mark.parametrize(
    ("name", "augmentation", "size", "tiled", "deep"),
    [
        ("tnbc", "slides", (160, 128), True, False),
        ("lung", "scans", (256, 256), False, True),
        ("thyroid", "scans", (256, 160), False, False),
    ],
)
def test_the_recipe_follows_from_real_data(
    real_data, tmp_path, name, augmentation, size, tiled, deep
):
    recipe = (
        Planner([Dataset(real_data / name)], "dsca", None, None, {}, None, print)
        .plan(tmp_path)
        .recipe
    )
    assert (recipe.augmentation, recipe.input_size) == (augmentation, size)
    assert (bool(recipe.tile_scale), bool(recipe.window)) == (tiled, deep)


def test_a_detector_refuses_a_crowd(write, tmp_path, invoke):
    result = invoke(train.app, write(slide, 3), "--out", tmp_path / "run", "--from", "full")
    assert (result.exit_code, "use a dense method" in result.stderr) == (2, True)


@pytest.fixture
def fine_tune(invoke, tmp_path):
    def run(data, *options):
        for app, arguments in (
            (
                train.app,
                (data, "--out", tmp_path / "run", "--batch-size", 4, "--no-export", *options),
            ),
            (export.app, (tmp_path / "run",)),
        ):
            result = invoke(app, *arguments)
            assert result.exit_code == 0, result.output
        return Segmenter(tmp_path / "run")

    return run


@pytest.mark.slow
def test_small_objects_survive_in_an_image_of_any_size(write, fine_tune, jaccard):
    model = fine_tune(write(slide), "--from", "dsca", "--size", 64, "--epochs", 4)
    image, mask = slide(99, 800)
    result = model(image)
    assert (len(result.lesions), jaccard(result.mask, mask > 0) > 0.75) == (400, True)


@pytest.mark.slow
def test_a_scans_window_and_holes_belong_to_its_model(write, fine_tune, jaccard):
    model = fine_tune(write(scan), "--from", "dsca", "--size", "96x64", "--epochs", 40)
    values, mask = scan(99)
    assert (model.spec.window.low < 0, model.spec.post_processing.fill_holes) == (True, False)
    expected = model(values).mask
    assert jaccard(expected, mask > 0) > 0.75
    values[0, 0] = 30_000  # metal, which would shift any scaling by the image's own range
    assert jaccard(model(values).mask, expected) > 0.99


@pytest.mark.slow
def test_folds_report_mean_and_spread_and_resume(skin_dataset, tmp_path, invoke):
    options = (
        skin_dataset,
        "--out",
        tmp_path,
        "--from",
        "fast",
        "--size",
        64,
        "--epochs",
        1,
        "--folds",
        3,
    )
    assert invoke(train.app, *options, "--fold", 2).exit_code == 0
    assert "add --resume" in invoke(train.app, *options).stderr
    assert "deviation" in invoke(train.app, *options, "--resume").stdout
    dice = [ModelSpec.read(tmp_path / f"fold-{n}").scores["held_out_dice"] for n in (1, 2, 3)]
    with (tmp_path / "folds.csv").open() as file:
        table = [float(row["held_out_dice"]) for row in csv.DictReader(file)]
    assert table == pytest.approx([*dice, np.mean(dice), np.std(dice, ddof=1)], abs=1e-4)
