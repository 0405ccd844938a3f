import cv2
import numpy as np
import pytest

from lesion_core.inference.regions import ClassLogits, components, split_by_class, upsampled
from lesion_core.synthetic import dermoscopy, oral
from lesion_core.training.methods import METHODS
from lesion_core.training.post_processing import fit_post_processing
from lesion_core.types.geometry import Size
from lesion_core.types.label_map import LesionClass
from lesion_core.types.lesion import measure
from lesion_core.types.scale import Scale
from lesion_core.types.segmentation import Segmentation, painted

Y, X = np.mgrid[:48, :64].astype(np.float32) + 0.5
RING, DOT = 4 - abs(np.hypot(X - 20, Y - 24) - 10), 3 - np.hypot(X - 52, Y - 10)


def regions(logits, size, smallest=0, fill=False):
    found = (part.region(size.frame, size, fill) for part in components(logits, smallest))
    return [region for region in found if region]


@pytest.mark.parametrize("seed", range(12))
def test_enlarging_only_the_lesions_equals_enlarging_everything(seed):
    random = np.random.default_rng(seed)
    size = Size(*random.integers(70, 900, 2).tolist())
    logits = np.roll(RING, random.integers(-25, 25, 2), (0, 1))
    expected = cv2.resize(logits, size)
    wrong = painted(regions(logits, size), size.frame) != (expected > 0)
    assert np.abs(expected[wrong]).max(initial=0) < 0.1


def test_a_border_is_smooth_at_full_size():
    size = Size(3200, 2400)
    mask = painted(regions(15 - np.hypot(X - 32, Y - 24), size), size.frame)
    (outline,), _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    radii = np.hypot(*(outline[:, 0] + 0.5 - (1600, 1200)).T)
    assert np.abs(radii - 750).max() < 2.5  # an enlarged binary mask would be off by 25


@pytest.mark.parametrize(
    ("rules", "count", "centre_is_lesion"),
    [
        ({}, 2, False),
        ({"fill": True}, 2, True),
        ({"smallest": 60}, 1, False),
    ],
)
def test_post_processing(rules, count, centre_is_lesion):
    size = Size(640, 480)
    found = regions(np.maximum(RING, DOT), size, **rules)
    mask = painted(found, size.frame)
    assert (len(found), mask[240, 200], mask[240, 300]) == (count, centre_is_lesion, True)


def test_post_processing_follows_from_the_labels():
    skin = [dermoscopy(seed)[1] for seed in range(6)]
    mouth = [oral(seed)[1] for seed in range(6)]
    recipe = METHODS["fast"].presets["edge"]
    cases = (skin, True), (skin, False), (mouth, True)
    filled = [fit_post_processing(masks, recipe, holes).fill_holes for masks, holes in cases]
    assert filled == [True, False, False]


@pytest.mark.parametrize(
    ("augmentation", "expected"),
    [
        ("photos", (True, True)),
        ("close-ups", (True, True)),
        ("tissues", (True, False)),
        ("scans", (False, False)),
    ],
)
def test_photos_are_trimmed_and_only_a_model_that_saw_close_ups_zooms(augmentation, expected):
    recipe = METHODS["fast"].presets["edge"].model_copy(update={"augmentation": augmentation})
    rules = fit_post_processing([dermoscopy(0)[1]], recipe, True)
    assert (rules.trim_margins, bool(rules.zoom_below)) == expected


def test_the_coarse_grid_leaves_no_ripple_on_a_border():
    size, logits = Size(3200, 2400), 8 * np.tanh(15 - np.hypot(X - 32, Y - 24))
    (disc,) = regions(upsampled(logits, Size(256, 192)), size)
    lesion = measure(disc.mask, disc.box, 1, Scale())
    assert lesion.perimeter_px == pytest.approx(2 * np.pi * 750, rel=0.01)
    assert lesion.border_irregularity < 0.015


def test_classes_divide_a_region_without_gaps_or_slivers():
    size, classes = Size(640, 480), [LesionClass(value, str(value)) for value in (2, 5, 9)]
    (disc,) = regions(15 - np.hypot(X - 32, Y - 24), size)
    sliver = 40 - 40 * np.hypot(X - 32.5, Y - 20.5)
    parts = split_by_class(
        disc, ClassLogits(np.stack([32 - X, X - 32, sliver / 20]), size.frame), classes
    )
    values = Segmentation(size, parts).label_map.classes
    assert [part.lesion_class.value for part in parts] == [2, 5]
    assert np.array_equal(
        values, painted([disc], size.frame) * np.where(np.arange(640) < 320, 2, 5)
    )
