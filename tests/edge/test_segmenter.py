import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lesion_core.synthetic import dermoscopy
from lesion_core.types.geometry import Size
from lesion_core.types.masks import mask_box
from lesion_edge import ImageError, Segmenter, UsageError, draw_overlay

PHOTO, MASK = dermoscopy(3, Size(900, 600))


def test_a_lesion_is_outlined_and_measured(bundled, jaccard):
    result = bundled(PHOTO, mm_per_px=0.02)
    assert (result.mask.dtype, result.mask.shape) == (bool, (600, 900))
    assert jaccard(result.mask, MASK) > 0.8
    (lesion,) = result.lesions
    assert lesion.box == mask_box(result.mask)
    assert lesion.area_mm2 == pytest.approx(result.mask.sum() * 0.02**2)
    assert 0.5 < lesion.score <= 1


@pytest.mark.parametrize(
    "plain",
    [dermoscopy(0, shape=None)[0], np.zeros((50, 80, 3), np.uint8), np.full((1, 1), 255, np.uint8)],
    ids=["skin", "black", "one pixel"],
)
def test_plain_pictures_come_back_empty(bundled, plain):
    result = bundled(plain)
    assert (result.lesions, result.mask.shape, result.mask.any()) == ([], plain.shape[:2], False)


def test_a_file_and_its_array_agree(bundled, tmp_path, save, jaccard):
    expected = bundled(PHOTO).mask
    assert np.array_equal(bundled(str(save(tmp_path / "a.png", PHOTO))).mask, expected)
    assert jaccard(bundled(save(tmp_path / "a.jpg", PHOTO, quality=95)).mask, expected) > 0.95


def test_a_box_chooses_among_lesions(bundled, jaccard):
    two, nothing = np.hstack([PHOTO, PHOTO]), np.zeros_like(MASK)
    left, right = np.hstack([MASK, nothing]), np.hstack([nothing, MASK])
    assert jaccard(bundled(two, box=mask_box(right)).mask, right) > 0.85
    both = bundled(two, box=[mask_box(left), mask_box(right)])
    assert (len(both.lesions), jaccard(both.mask, left | right) > 0.85) == (2, True)


def test_fast_forgives_a_box_that_cuts_the_lesion(fast, jaccard):
    box = mask_box(MASK)
    sloppy = box._replace(x=box.x + round(0.08 * box.width))
    result = fast(PHOTO, sloppy)
    assert result.lesions[0].box.x < sloppy.x
    assert jaccard(result.mask, MASK) > 0.88


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"box": (2000, 0, 10, 10)}, ImageError),
        ({"box": (10, 10, 0, 10)}, ImageError),
        ({"box": (10, 10, np.nan, 10)}, ImageError),
        ({"box": (1, 2, 3)}, UsageError),
        ({"box": 5}, UsageError),
        ({"mm_per_px": 0}, UsageError),
    ],
)
def test_bad_arguments(fast, arguments, error):
    with pytest.raises(error):
        fast(PHOTO, **arguments)


def test_threads_get_their_own_answers(bundled):
    photos = [dermoscopy(seed)[0] for seed in range(4)] * 3
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(bundled, photos))
    assert all(
        np.array_equal(r.mask, bundled(p).mask) for r, p in zip(results, photos, strict=True)
    )


def test_an_overlay_changes_only_the_outline(fast):
    original, result = PHOTO.copy(), fast(PHOTO)
    changed = (draw_overlay(PHOTO, result) != PHOTO).any(axis=2)
    assert np.array_equal(PHOTO, original)
    assert mask_box(changed) == pytest.approx(result.lesions[0].box, abs=9)
    assert changed.sum() < 0.15 * result.mask.sum()


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_model_loads_from_linked_files(fast, tmp_path, link):
    store = shutil.copytree(fast.folder, tmp_path / "store")
    linked = shutil.copytree(store, tmp_path / "linked", copy_function=link)
    assert np.array_equal(Segmenter(linked)(PHOTO).mask, fast(PHOTO).mask)


def test_damaged_weights_are_reported(fast, tmp_path):
    folder = shutil.copytree(fast.folder, tmp_path / "model")
    os.truncate(folder / "weights.safetensors", 100_000)
    with pytest.raises(UsageError, match="cannot be loaded"):
        Segmenter(folder)


def test_the_runtime_loads_no_torch_and_sends_no_telemetry():
    script = """
import os, sys
class Watch:
    def find_spec(self, name, *_):
        assert name not in ("torch", "onnx"), name
        assert name != "onnxruntime" or os.environ["ORT_DISABLE_TELEMETRY"] == "1"
sys.meta_path.insert(0, Watch())
from lesion_edge import Segmenter, bundled_models, example_images
image, box = example_images()[0], (200, 150, 400, 300)
print({len(Segmenter(name)(image, box).lesions) for name in bundled_models()})
"""
    clean = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    assert subprocess.check_output([sys.executable, "-c", script], env=clean, text=True) == "{1}\n"
