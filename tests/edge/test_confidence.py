import cv2
import numpy as np
import pytest

from lesion_core.inference.confidence import expected_iou
from lesion_core.inference.ood import familiarity, fit_ood_statistics, ood_features
from lesion_core.synthetic import dermoscopy, oral
from lesion_core.types.ellipses import ellipse_depth
from lesion_core.types.geometry import Box, Size
from lesion_core.types.masks import mask_box
from lesion_edge import CHECK_BELOW, example_images, segment_files
from lesion_edge.commands.segment import app


def letter():
    page = np.full((480, 640, 3), 245, np.uint8)
    for line in range(14):
        cv2.putText(page, "Dear Doctor, please see", (20, 30 + 32 * line), 0, 1.2, (20, 20, 20), 2)
    return page


def ball_on_grass():
    blades = np.random.default_rng(0).uniform(0.4, 1.3, (120, 160, 1)) * (70, 140, 50)
    return cv2.circle(cv2.resize(blades, (640, 480)), (320, 240), 110, (110, 60, 40), -1).astype(
        "B"
    )


def grey_scan():
    speckle = np.random.default_rng(0).rayleigh(60, (240, 320)).clip(0, 255)
    return cv2.circle(speckle, (160, 120), 50, (15,), -1).astype(np.uint8)


def test_a_clear_lesion_is_trusted(bundled):
    assert CHECK_BELOW < bundled(example_images()[0]).confidence <= 1


@pytest.mark.parametrize("draw", [letter, ball_on_grass, grey_scan])
@pytest.mark.parametrize("box", [None, (100, 60, 120, 120)])
def test_other_images_are_not_trusted(bundled, draw, box):
    assert bundled(draw(), box).confidence < 0.3


def test_swapped_channels_are_not_trusted(bundled):
    image = dermoscopy(0)[0]
    assert bundled(image[..., ::-1]).confidence < 0.3 < CHECK_BELOW < bundled(image).confidence


def test_a_box_on_bare_skin_is_not_trusted(bundled):
    image, mask = dermoscopy(0)
    assert bundled(dermoscopy(0, shape=None)[0], mask_box(mask)).certainty < CHECK_BELOW
    assert bundled(image, mask_box(mask)).certainty > CHECK_BELOW


def test_an_empty_answer_has_no_confidence(bundled):
    assert bundled(dermoscopy(0, shape=None)[0]).confidence == 0


def test_a_soft_edge_is_less_certain_than_a_sharp_one():
    depth = ellipse_depth(Box(20, 20, 60, 40), Size(100, 80))
    assert (
        expected_iou(4 * depth, depth > 0) < 0.6 < 0.95 < expected_iou(200 * depth, depth > 0) <= 1
    )


def test_what_is_familiar_follows_from_the_training_images():
    features = np.array([ood_features(oral(seed)[0]) for seed in range(60)])
    statistics = fit_ood_statistics(features[:50], features[50:])
    assert np.median([familiarity(oral(seed)[0], statistics) for seed in range(60, 65)]) == 1
    assert familiarity(letter(), statistics) == 0


def test_the_command_and_the_table_pass_it_on(fast, tmp_path, save, invoke):
    photo = save(tmp_path / "ball.png", ball_on_grass())
    said = invoke(app, photo, "--box", "200,120,240,240", "--out", tmp_path / "a").stdout
    assert "check it by eye" in said
    (row,) = segment_files(fast, example_images()[:1], tmp_path / "b")
    assert float(row.confidence) == round(fast(example_images()[0]).confidence, 3)
