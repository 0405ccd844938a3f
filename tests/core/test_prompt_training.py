import numpy as np
import pytest

from lesion_core.inference.clicks import next_click
from lesion_core.inference.prompt_planes import prompt_planes
from lesion_core.synthetic import dermoscopy, oral
from lesion_core.training.augment.prompts import prompted_view
from lesion_core.training.augment.sample import Sample
from lesion_core.types.geometry import Box, Size
from lesion_core.types.masks import lesion_boxes, mask_box
from lesion_core.types.prompt import Click

SIZE = Size(128, 128)


def sample_of(image, mask):
    return Sample(image, mask * np.uint8(255), mask.view(np.uint8))


def filled(*boxes):
    mask = np.zeros((40, 60), bool)
    for box in boxes:
        mask[Box(*box).slices] = True
    return mask


def test_a_click_goes_to_the_middle_of_the_largest_error():
    true, stray = filled((0, 0, 11, 11), (30, 10, 20, 20)), filled((30, 10, 20, 20), (15, 30, 5, 5))
    assert next_click(stray, true) == ((5, 5), 1)
    assert next_click(true, stray) == ((5, 5), 0)
    assert next_click(true, true) is None


def test_careless_clicks_vary_and_stay_in_an_error():
    true, random = filled((10, 10, 21, 21)), np.random.default_rng(0)
    clicks = {next_click(filled(), true, random) for _ in range(20)}
    assert len(clicks) > 10
    assert all(label == 1 and true[y, x] for (x, y), label in clicks)


def test_the_planes_mark_the_box_and_the_reach_of_the_last_click():
    box = Box(10, 8, 20, 16)
    planes = prompt_planes(Size(60, 40), box, [Click(35.5, 15.5)], filled(box))
    assert np.array_equal(planes[2] > 0, filled(box))
    assert mask_box(planes[10] > 0) == (30, 10, 11, 11)


@pytest.mark.parametrize("synthetic", [0, 1])
def test_views_hold_one_lesion_in_a_box_that_is_often_sloppy_or_absent(synthetic):
    random, gaps = np.random.default_rng(0), []
    samples = [sample_of(*oral(seed)) for seed in range(3)]
    for draw in range(60):
        view, box = prompted_view(samples[draw % 3], SIZE, random, lambda: samples[0], synthetic)
        assert view.image.shape == (128, 128, 3)
        if not box.is_empty:
            own = mask_box(view.mask > 127)
            assert synthetic or len(lesion_boxes(view.mask > 127)) == 1
            gaps.append(np.abs(np.subtract(box.corners, own.corners) / (own[2:] * 2)).max())
    assert 30 < len(gaps) < 50
    assert 0.25 < np.mean(np.array(gaps) < 0.02) < 0.65
    assert max(gaps) < 0.35


def test_plain_skin_gets_a_synthetic_lesion():
    plain = sample_of(*dermoscopy(0, shape=None))
    view, _ = prompted_view(plain, SIZE, np.random.default_rng(0), lambda: plain, 0)
    assert view.mask.any()
