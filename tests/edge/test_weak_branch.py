from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lesion_core.metrics import Counts
from lesion_core.synthetic import dermoscopy
from lesion_core.types.masks import mask_box
from lesion_edge import Segmenter, UsageError

PHOTO, MASK = dermoscopy(5)
PICTURES = {
    "photo": PHOTO,
    "flat": np.full_like(PHOTO, 128),
    "noise": np.random.default_rng(0).integers(0, 256, PHOTO.shape, np.uint8),
}
BOXES = {
    "the frame": (0, 0, 256, 192),
    "3 pixels": (100, 100, 3, 3),
    "part of a pixel": (255.6, 191.6, 0.2, 0.2),
    "a line": (0, 90, 256, 1),
    "on the edge": (0, 150, 60, 42),
    "over the edge": (-30, -30, 90, 90),
}


@pytest.fixture(scope="module")
def weak():
    return Segmenter("weak", threads=1)


@pytest.fixture(scope="module", params=["ellipse", "rectangle"])
def either_start(request):
    return Segmenter("weak", threads=1, refine={"start": request.param})


@pytest.mark.parametrize("picture", PICTURES)
@pytest.mark.parametrize("box", BOXES)
def test_any_box_gives_a_repeatable_mask(either_start, picture, box):
    def outline(_=None):
        return either_start(PICTURES[picture], BOXES[box]).mask

    first = outline()
    assert first.any()
    with ThreadPoolExecutor(3) as pool:
        assert all(
            np.array_equal(first, again) for again in [outline(), *pool.map(outline, range(3))]
        )


@pytest.mark.parametrize("shape", ["lobed", "crescent"])
def test_the_image_counts(weak, shape):
    gains = []
    for seed in range(10):
        image, mask = dermoscopy(seed, shape=shape)
        stages = weak(image, mask_box(mask)).stages
        dice = {
            name: Counts.of(stage.mask, mask).ratios()["dice"] for name, stage in stages.items()
        }
        gains.append(dice["crf"] - dice["ellipse"])
    assert np.mean(gains) > 0.08


def test_a_clear_hole_stays(weak, jaccard):
    image, mask = dermoscopy(2, shape="ring")
    outline = weak(image, mask_box(mask)).mask
    assert jaccard(outline, mask) > 0.88
    assert (outline & ~mask).sum() < 0.05 * mask.sum()


def test_stages_and_attention_are_there_for_callers(weak):
    result = weak(PHOTO)
    assert list(result.stages) == ["box", "ellipse", "grabcut", "crf"]
    assert np.array_equal(result.stages["crf"].mask, result.mask)
    assert result.stages["ellipse"].mask.sum() == pytest.approx(
        result.stages["box"].mask.sum() * np.pi / 4, rel=0.02
    )
    assert result.attention.shape == (4, 32, 40)
    assert 0 <= result.attention.min() < result.attention.max() <= 1


def test_a_given_box_skips_the_detector(weak):
    result = weak(PHOTO, (10, 20, 30, 40))
    assert result.attention is None
    assert result.stages["box"].lesions[0].box == (10, 20, 30, 40)


@pytest.mark.parametrize(
    ("model", "settings", "cause"),
    [
        ("weak", {"strat": "x"}, "strat"),
        ("weak", {"core": 2}, "core"),
        ("fast", {"core": 0.5}, "only weak"),
    ],
)
def test_bad_settings_are_named(model, settings, cause):
    with pytest.raises(UsageError, match=cause):
        Segmenter(model, refine=settings)
