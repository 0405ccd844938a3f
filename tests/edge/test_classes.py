"""Several classes and ignored pixels, from a model's masks to their scores."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lesion_core.io.labels.masks import class_colour
from lesion_core.types.geometry import Box, Size
from lesion_core.types.label_map import LesionClass
from lesion_core.types.segmentation import Region, Segmentation
from lesion_edge import Segmenter, draw_overlay
from lesion_edge.commands import data, evaluate, segment

CLASSES = LesionClass(2, "fibrin"), LesionClass(7, "=Callus")
BOXES = Box(10, 10, 40, 40), Box(50, 10, 20, 40)
PHOTO = np.random.default_rng(0).integers(120, 136, (60, 80, 3), np.uint8)
RESULT = Segmentation(
    Size(80, 60),
    [Region(b, np.ones(b[:1:-1], bool), 0.9, c, 0.8) for b, c in zip(BOXES, CLASSES, strict=True)],
    CLASSES,
)


def labels(first, second, border=50):
    """The result's two boxes with these values, meeting at `border`."""
    values = np.zeros((60, 80), np.uint8)
    values[10:50, 10:border], values[10:50, border:70] = first, second
    return values


@pytest.fixture(autouse=True)
def _two_class_model(monkeypatch, tmp_path):
    """Every model stands in for one that has two classes, and finds `RESULT`."""
    load = Segmenter.__init__

    def load_with_classes(self, *args, **options):
        load(self, *args, **options)
        self.spec = self.spec.model_copy(update={"classes": CLASSES})
        self._pipeline = lambda *_, **__: RESULT

    monkeypatch.setattr(Segmenter, "__init__", load_with_classes)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def scores(invoke, save):
    def score(references, *options):
        for name, values in zip("ab", references, strict=False):
            save(Path(f"data/images/{name}.png"), PHOTO)
            save(Path(f"data/masks/{name}.png"), values)
        result = invoke(evaluate.app, "data", "--json", *options)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)["results"][-1]

    return score


def dice_by_class(result):
    return {name: each["pooled"]["dice"] for name, each in result["per_class"].items()}


def test_a_mask_holds_class_values_and_each_lesion_names_its_class(invoke, save, rows):
    invoke(segment.app, save(Path("a.png"), PHOTO))
    with Image.open("segmented/a_segmentation.png") as mask:
        assert (mask.mode, np.array_equal(mask, labels(2, 7))) == ("P", True)
        edited = mask.convert("RGB")
    found = [(r["class"], r["class_value"], r["area_px"]) for r in rows(name="lesions.csv")]
    assert found == [("fibrin", "2", "1600"), ("'=Callus", "7", "800")]

    before = rows(name="lesions.csv")
    shutil.rmtree("segmented/.lesion-record")
    assert "1 done before" in invoke(segment.app, "a.png", "--resume").stderr
    assert rows(name="lesions.csv") == before

    edited.paste(class_colour(7), (40, 10, 50, 50))
    edited.save("segmented/a_segmentation.png")
    invoke(segment.app, "a.png")
    assert [r["area_px"] for r in rows(name="lesions.csv")] == ["1200", "1200"]


def test_an_overlay_shows_each_class_in_its_colour():
    drawn = draw_overlay(PHOTO, RESULT).astype(float)
    for (value, _), box in zip(CLASSES, BOXES, strict=True):
        inside = box.padded(-4, -4).slices
        expected = 0.75 * PHOTO[inside] + 0.25 * np.array(class_colour(value))
        assert np.abs(drawn[inside] - expected).max() <= 1
    assert np.array_equal(drawn[:5], PHOTO[:5])


def test_each_class_is_scored_per_image_and_pooled(scores, invoke):
    result = scores([labels(2, 7, border=30), labels(2, 2)], "--report", "report.html")
    assert result["pooled"]["dice"] == 1
    assert dice_by_class(result) == pytest.approx({"fibrin": 0.75, "=Callus": 0.5})
    assert result["mean_class_dice"] == pytest.approx(0.625)
    fibrin = result["per_class"]["fibrin"]
    assert fibrin["per_image_mean"]["dice"]["mean"] == pytest.approx((2 / 3 + 0.8) / 2)
    assert result["per_image"][1]["per_class"]["=Callus"]["dice"] == 0
    table = " ".join(invoke(evaluate.app, "data").stdout.split())
    assert ("fibrin 2 0.733 (0.667 to 0.800) 0.583" in table, "Mean 0.625" in table) == (True, True)
    assert "<td>Mean</td><td></td><td></td><td></td><td>0.625" in Path("report.html").read_text()


def test_names_are_matched_before_values(scores):
    result = scores([labels(7, 2)], "--class", "7=Fibrin", "--class", "2==callus")
    assert dice_by_class(result) == {"Fibrin": 1, "=callus": 1}


def test_a_class_that_either_side_lacks_scores_zero(scores):
    assert dice_by_class(scores([labels(2, 9)])) == {"fibrin": 1, "9": 0, "=Callus": 0}


def test_one_chosen_class_is_scored_alone(scores):
    assert scores([labels(2, 7)], "--class", "7")["pooled"]["dice"] == 1


def test_plain_references_are_scored_against_all_classes_merged(scores):
    result = scores([labels(255, 255)])
    assert (result["pooled"]["dice"], "per_class" in result) == (1, False)


def test_classes_that_match_in_nothing_are_refused(scores, invoke, save):
    scores([labels(2, 7)])
    save(Path("data/masks/a.png"), labels(3, 4))
    result = invoke(evaluate.app, "data")
    assert (result.exit_code, "are not the references'" in result.stderr) == (2, True)


def test_a_models_saved_masks_score_as_the_model_does(scores, invoke):
    direct = scores([labels(2, 7, border=30)])
    invoke(segment.app, "data/images")
    assert scores([], "--masks", "segmented") | {"name": "fast"} == direct


@pytest.mark.parametrize(
    ("options", "by_class"),
    [(["--keep-classes"], {"1": 2 / 3, "2": 2 / 3}), (["--class", "1"], {})],
)
def test_another_tools_masks_are_matched_by_value(scores, save, options, by_class):
    save(Path("out/a.png"), labels(1, 2))
    result = scores([labels(1, 2, border=30)], "--masks", "out", *options)
    assert (dice_by_class(result) if by_class else {}) == pytest.approx(by_class)
    assert result["pooled"]["dice"] == pytest.approx(1 if by_class else 2 / 3)


def test_ignored_pixels_count_in_no_score(scores, save):
    reference = labels(1, 0, border=40)
    reference[8:52, 40:52] = 255
    save(Path("out/a.png"), labels(255, 0))
    (image,) = scores([reference], "--masks", "out", "--report", "report.html")["per_image"]
    assert [image[name] for name in ("dice", "specificity", "hd95")] == [1, 1, 0]


def test_a_class_file_names_the_colours_of_predictions_too(scores, save):
    colours = np.array([(0, 0, 0), (200, 0, 0), (0, 0, 200)], np.uint8)
    save(Path("out/a.png"), colours[labels(1, 2)])
    Path("data").mkdir()
    Path("data/labelmap.txt").write_text("background:0,0,0::\nulcer:200,0,0::\nscar:0,0,200::\n")
    result = scores([colours[labels(1, 2, border=30)]], "--masks", "out", "--keep-classes")
    assert dice_by_class(result) == pytest.approx({"ulcer": 2 / 3, "scar": 2 / 3})


def test_converted_results_keep_their_classes(invoke, save):
    invoke(segment.app, save(Path("a.png"), PHOTO))
    assert invoke(data.app, "convert", "segmented", "--to", "coco", "--out", "set").exit_code == 0
    categories = json.loads(next(Path("set").glob("*.json")).read_text())["categories"]
    assert [category["name"] for category in categories] == ["fibrin", "=Callus"]
