"""The logic around a dense network, with a graph that takes dark pixels for lesion."""

import pickle

import cv2
import numpy as np
import pytest

from lesion_core.inference import build_pipeline
from lesion_core.spec.model import GraphSpec, ModelSpec, PostProcessing, TrainingData
from lesion_core.types.geometry import Size
from lesion_core.types.image import RgbImage, resize
from lesion_core.types.label_map import LesionClass

SIZE, GRID = Size(128, 128), Size(32, 32)
SPEC = ModelSpec(
    method="fast",
    pipeline="dense",
    network={},
    input_size=SIZE,
    post_processing=PostProcessing(),
    training_data=TrainingData(name="", training_images=0, validation_images=0, labels="masks"),
    graphs={"any name": GraphSpec(role="image")},
)


def scene(*discs):
    image = np.full((1024, 1024, 3), (220, 180, 160), np.uint8)
    for x, y, radius in discs:
        cv2.circle(image, (x, y), radius, (20, 40, 30), -1)
    return image


def segment(pixels, outputs=None, spec=SPEC, **rules):
    def graph(image):
        logits = (120 - resize(image[0], GRID)[..., 0].astype(np.float32)) / 10
        return {"logits": logits[None, None], **(outputs or {})}

    spec = spec.model_copy(update={"post_processing": PostProcessing(**rules)})
    return build_pipeline(spec, {"any name": graph})(RgbImage.from_array(pixels))


def halves(left, right):
    return np.repeat(np.float32([left, right]), 4, 0).T[None, :, None]


TWO = scene((200, 500, 120), (800, 500, 90))


def test_every_lesion_is_reported_unless_the_largest_is_asked_for():
    result = segment(TWO)
    assert [round(lesion.box.centre[0], -2) for lesion in result.lesions] == [200, 800]
    assert result.largest().lesions == result.lesions[:1]


def test_a_small_lesion_is_segmented_again_from_a_crop(jaccard):
    image = scene((300, 700, 26), (800, 200, 150))
    small = scene((300, 700, 26))[..., 0] < 100
    scores = [jaccard(segment(image, zoom_below=z).mask[400:], small[400:]) for z in (0, 0.12)]
    assert scores[0] < 0.7 < 0.9 < scores[1]


@pytest.mark.parametrize(
    ("presence", "left", "right", "count"),
    [
        (3, (3, 2), (3, 1), 2),
        (-1, (3, 2), (3, 1), 0),
        (3, (3, 2), (-1, 1), 1),
        (3, (3, 2), (3, -1.5), 1),
        (3, (3, -1.4), (3, -1.5), 2),
    ],
    ids=["both clear", "no presence", "one false", "one faint", "both as faint"],
)
def test_which_regions_are_lesions(presence, left, right, count):
    outputs = {"presence": np.float32([presence]), "region_scores": halves(left, right)}
    assert len(segment(TWO, outputs).lesions) == count


def test_each_lesion_has_its_own_calibrated_confidence():
    spec = SPEC.model_copy(update={"calibration": {"bias": -1, "iou": 1}})
    result = segment(TWO, {"region_scores": halves((5, 3), (5, 1))}, spec)
    large, small = result.lesions
    assert (large.confidence, small.confidence) == pytest.approx((0.881, 0.5), abs=0.001)
    assert result.confidence == pytest.approx(
        np.average([large.confidence, small.confidence], weights=[large.area_px, small.area_px])
    )


@pytest.mark.parametrize("tile_scale", [None, 0.125])
def test_lesions_carry_their_class(tile_scale):
    classes = LesionClass(3, "callus"), LesionClass(7, "fibrin")
    spec = SPEC.model_copy(update={"classes": classes, "tile_scale": tile_scale})
    result = segment(TWO, {"classes": halves((1, 0), (0, 1))}, spec)
    assert [lesion.lesion_class for lesion in result.lesions] == list(classes)
    assert result.label_map.classes[500, [200, 500, 800]].tolist() == [3, 0, 7]


def test_a_small_part_of_a_lesion_is_not_zoomed_out_of_it():
    planes = np.zeros((1, 2, 32, 32), np.float32)
    planes[0, 0], planes[0, 1, 14:17, 14:17] = 1, 3
    spec = SPEC.model_copy(update={"classes": (LesionClass(1, "a"), LesionClass(2, "b"))})
    result = segment(scene((500, 500, 300)), {"classes": planes}, spec, zoom_below=0.12)
    assert result.label_map.classes[500, [300, 500]].tolist() == [1, 2]
    assert result.mask[400:600, 400:600].all()


def test_a_result_can_be_pickled(bundled):
    result = bundled(scene((500, 500, 200)), box=(300, 300, 400, 400))
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.lesions, list(copy.stages)) == (result.lesions, list(result.stages))
