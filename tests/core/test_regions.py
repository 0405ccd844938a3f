import cv2
import numpy as np
import pytest

from lesion_core.inference.gate import is_present
from lesion_core.inference.regions import find_regions, paint
from lesion_core.spec.model import PostProcessing
from lesion_core.synthetic import dermoscopy, oral
from lesion_core.training.label_shapes import learn_post_processing
from lesion_core.types.geometry import Box, Size

Y, X = np.mgrid[:48, :64].astype(np.float32) + 0.5
RING, DOT = 4 - abs(np.hypot(X - 20, Y - 24) - 10), 3 - np.hypot(X - 52, Y - 10)


def regions(logits, size, smallest=0, **rules):
    return find_regions(logits, size.frame, size, PostProcessing(**rules), smallest)


@pytest.mark.parametrize("seed", range(12))
def test_enlarging_only_the_lesions_equals_enlarging_everything(seed):
    random = np.random.default_rng(seed)
    size = Size(*random.integers(70, 900, 2).tolist())
    logits = np.roll(RING, random.integers(-25, 25, 2), (0, 1))
    expected = cv2.resize(logits, size)
    wrong = paint(regions(logits, size), size) != (expected > 0)
    assert np.abs(expected[wrong]).max(initial=0) < 0.1


def test_an_outline_is_smooth_at_full_size():
    size = Size(3200, 2400)
    mask = paint(regions(15 - np.hypot(X - 32, Y - 24), size), size)
    (outline,), _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    radii = np.hypot(*(outline[:, 0] + 0.5 - (1600, 1200)).T)
    assert np.abs(radii - 750).max() < 2.5  # an enlarged binary mask would be off by 25


@pytest.mark.parametrize(
    ("rules", "count", "centre_is_lesion"),
    [
        ({}, 2, False),
        ({"single_region": True}, 1, False),
        ({"fill_holes": True}, 2, True),
        ({"smallest": 60}, 1, False),
    ],
)
def test_post_processing(rules, count, centre_is_lesion):
    size = Size(640, 480)
    found = regions(np.maximum(RING, DOT), size, **rules)
    mask = paint(found, size)
    assert (len(found), mask[240, 200], mask[240, 300]) == (count, centre_is_lesion, True)


def test_post_processing_follows_from_the_labels():
    skin = [dermoscopy(seed)[1] for seed in range(6)]
    mouth = [oral(seed)[1] for seed in range(6)]
    for masks, can_show_holes, expected in (
        (skin, True, (True, True)),
        (skin, False, (True, False)),
        (mouth, True, (False, False)),
    ):
        rules = learn_post_processing(masks, can_show_holes)
        assert (rules.single_region, rules.fill_holes) == expected
        assert rules.centred == rules.single_region
    assert not learn_post_processing([np.roll(mask, 70, 1) for mask in skin], True).centred


@pytest.mark.parametrize(
    ("presence", "centred", "found"),
    [
        (-0.5, True, [True, False]),
        (1, True, [True, False]),
        (4, True, [True, True]),
        (1, False, [True, True]),
        (-0.5, False, [False, False]),
    ],
)
def test_a_faint_mark_counts_in_the_middle_only_if_the_labels_were_centred(
    presence, centred, found
):
    boxes, rules = (Box(45, 45, 10, 10), Box(0, 0, 10, 10)), PostProcessing(centred=centred)
    assert [is_present(presence, box, Size(100, 100), rules) for box in boxes] == found
