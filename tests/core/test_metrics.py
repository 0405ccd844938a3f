import numpy as np
import pytest
from medpy.metric import binary
from scipy import stats

from lesion_core.metrics import Counts, LesionCounts, bootstrap_mean, score_image
from lesion_core.synthetic import dermoscopy, oral
from lesion_core.types.label_map import LabelMap
from lesion_core.types.scale import Spacing

EMPTY = np.zeros((30, 40), bool)
SQUARE = np.pad(np.ones((10, 10), bool), ((5, 15), (5, 25)))


@pytest.mark.parametrize("seed", range(8))
def test_scores_match_medpy(seed):
    predicted = dermoscopy(seed, shape="ring")[1]
    reference = oral(seed)[1] if seed % 2 else dermoscopy(seed + 50)[1]
    reference[: seed * 3, : seed * 9] = True  # on the image's edge
    _, scores = score_image(predicted, reference)
    for name, independent in {
        "dice": binary.dc,
        "jaccard": binary.jc,
        "sensitivity": binary.sensitivity,
        "specificity": binary.specificity,
        "accuracy": lambda a, b: (a == b).mean(),
        "assd": binary.assd,
        "hd95": binary.hd95,
    }.items():
        assert scores[name] == pytest.approx(independent(predicted, reference), abs=1e-4), name


def test_millimetres_match_medpy_where_pixels_are_not_square():
    predicted, reference = dermoscopy(1, shape="ring")[1], dermoscopy(2)[1]
    scores = score_image(predicted, reference, spacing=Spacing(0.2, 0.7))[1]
    for name, independent in {"assd_mm": binary.assd, "hd95_mm": binary.hd95}.items():
        assert scores[name] == pytest.approx(independent(predicted, reference, (0.7, 0.2)))


@pytest.mark.parametrize("level", [np.uint8(1), np.uint8(255), np.int64(3), np.float32(0.9)])
def test_masks_of_any_type_score_as_booleans(level):
    moved = np.roll(SQUARE, 3, 1)
    background = level * 0 + (0.1 if level < 1 else 0)
    predicted, reference = (np.where(mask, level, background) for mask in (moved, SQUARE))
    assert score_image(predicted, reference) == score_image(moved, SQUARE)


def test_lesions_are_paired_one_to_one_within_a_class():
    reference, predicted = np.zeros((2, 10, 100), np.uint8)
    reference[:, 0:10] = reference[:, 20:30] = reference[:, 40:50] = reference[:, 60:70] = 1
    predicted[:, 0:5] = predicted[:, 6:10] = predicted[:, 20:24] = 1
    predicted[:, 40:50] = 2
    sides = [LabelMap(values).lesions() for values in (predicted, reference)]
    assert LesionCounts.of(*sides) == LesionCounts(found=1, missed=3, false=3)
    counts = LesionCounts.of(*sides, min_iou=0.3, optional=[3])
    assert counts == LesionCounts(found=2, missed=1, false=2)
    assert counts.ratios() == pytest.approx({"precision": 0.5, "recall": 2 / 3, "f1": 4 / 7})


def test_empty_against_empty_is_perfect():
    _, scores = score_image(EMPTY, EMPTY)
    assert scores == dict.fromkeys(scores, 1) | {"assd": 0, "hd95": 0}


@pytest.mark.parametrize("masks", [(EMPTY, SQUARE), (SQUARE, EMPTY)])
def test_one_empty_mask_is_as_wrong_as_can_be(masks):
    _, scores = score_image(*masks)
    assert (scores["dice"], scores["jaccard"], scores["assd"], scores["hd95"]) == (0, 0, 50, 50)


@pytest.mark.parametrize(("kept", "expected"), [(64, 0), (65, 0.65)])
def test_thresholded_jaccard(kept, expected):
    predicted = SQUARE & (SQUARE.cumsum().reshape(SQUARE.shape) <= kept)
    assert score_image(predicted, SQUARE)[1]["thresholded_jaccard"] == expected


def test_pooling_adds_pixels_not_scores():
    pooled = Counts.of(SQUARE, SQUARE) + Counts.of(EMPTY, ~EMPTY)
    assert pooled.ratios()["jaccard"] == 100 / 1300


def test_the_interval_matches_scipy():
    values = np.random.default_rng(1).beta(5, 1.5, 150)
    expected = stats.bootstrap([values], np.mean, method="percentile", random_state=0)
    assert bootstrap_mean(values) == pytest.approx(
        (values.mean(), *expected.confidence_interval), abs=0.003
    )
