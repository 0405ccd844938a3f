import numpy as np
import torch

from lesion_core.nets.box_prompt import BoxPrompt
from lesion_core.synthetic import dermoscopy, oral
from lesion_core.training.augment.box_prompts import prompted_view
from lesion_core.training.augment.sample import Sample
from lesion_core.types.masks import lesion_boxes


def test_a_box_marks_its_own_place():
    prompt, features = BoxPrompt(1, stride=4), torch.zeros(1, 1, 10, 12)
    prompt.mix.bias.data[0] = 0
    prompt.mix.weight.data[0, 2] = 1  # the plane that is positive inside the box
    expected = torch.zeros(10, 12, dtype=bool)
    expected[1:5, 2:8] = True
    assert torch.equal(prompt(features, torch.tensor([[8.0, 4, 32, 20]]))[0, 0] > 0, expected)


def test_prompted_views_hold_one_lesion_in_a_box_that_is_often_sloppy():
    random, gaps = np.random.default_rng(0), []
    for seed in range(40):
        image, mask = oral(seed % 5)
        view, box = prompted_view(Sample(image, mask * np.uint8(255), mask.view(np.uint8)), random)
        (own,) = lesion_boxes(view.mask > 127)
        gaps.append(np.abs(np.subtract(box.corners, own.corners) / (own[2:] * 2)).max())
    assert 0.35 < np.mean(np.array(gaps) < 0.02) < 0.75
    assert max(gaps) < 0.35


def test_plain_skin_gets_a_box_with_nothing_in_it():
    image, mask = dermoscopy(0, shape=None)
    view, box = prompted_view(Sample(image, *[mask.view(np.uint8)] * 2), np.random.default_rng(0))
    assert (view.mask.any(), box.is_empty) == (False, False)
