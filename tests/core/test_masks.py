import io

import cv2
import numpy as np
import pytest
from PIL import Image

from lesion_core.io.labels.masks import encode_mask, read_mask
from lesion_core.synthetic import dermoscopy
from lesion_core.types.masks import lesion_boxes

_, MASK = dermoscopy(0, shape="ring")
ONES = MASK.astype(np.uint8)


def with_palette(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(colours)
    return image


FORMS = {
    "bits": MASK,
    "0/1": ONES,
    "0/255": ONES * 255,
    "16-bit": ONES * np.uint16(65535),
    "numbered objects": ONES * (1 + 4 * (np.arange(256) > 128)).astype(np.uint8),
    "many numbered objects": ONES * (40 + 160 * (np.arange(256) > 128)).astype(np.uint8),
    "a dark and a bright colour": ONES[..., None]
    * np.where(np.arange(256)[:, None] > 128, (64, 0, 0), (0, 255, 0)).astype(np.uint8),
    "1 and 2": ONES + 1,
    "a void border": np.where(cv2.dilate(ONES, None) > ONES, np.uint8(255), ONES),
    "red on white": np.where(MASK[..., None], (255, 0, 0), 255).astype(np.uint8),
    "a colour map": np.where(MASK[..., None], (253, 231, 36), (68, 1, 84)).astype(np.uint8),
    "dark red": ONES[..., None] * np.array([128, 0, 0], np.uint8),
    "palette": with_palette(ONES, [0, 0, 0, 0, 128, 0]),
    "palette, white first": with_palette(1 - ONES, [255, 255, 255, 0, 0, 0]),
    "opaque": np.dstack([ONES * 255] * 3 + [np.full_like(ONES, 255)]),
    "black on clear": np.dstack([ONES * 0] * 3 + [ONES * 255]),
    "white, in alpha": np.dstack([np.full_like(ONES, 255)] * 3 + [ONES * 255]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_mask(tmp_path, save, form):
    mask = read_mask(save(tmp_path / "a.png", FORMS[form]))
    assert np.array_equal(mask.view(np.uint8), ONES)


def test_soft_edges_and_jpeg_noise_split_at_the_midpoint(tmp_path, save, jaccard):
    soft = cv2.GaussianBlur(ONES * 255, (0, 0), 1.5)
    assert jaccard(read_mask(save(tmp_path / "a.jpg", soft)), MASK) > 0.99


def test_a_jpeg_of_0_and_1_keeps_its_lesion(tmp_path, save, jaccard):
    noisy = ONES.copy()
    noisy[:8, :8] = 2
    assert jaccard(read_mask(save(tmp_path / "a.jpg", noisy, quality=100)), MASK) > 0.9


@pytest.mark.parametrize("level", [0, 255])
def test_a_uniform_mask_is_all_or_nothing(tmp_path, save, level):
    mask = read_mask(save(tmp_path / "a.png", np.full((9, 9, 3), level, np.uint8)))
    assert mask.sum() == (81 if level else 0)


@pytest.mark.parametrize("width", [1, 7, 8, 253])
def test_a_written_mask_is_0_and_255_to_other_readers(width):
    mask = np.random.default_rng(width).random((5, width)) > 0.5
    content = encode_mask(mask)
    assert np.array_equal(Image.open(io.BytesIO(content)).convert("L"), mask * 255)
    assert np.array_equal(cv2.imdecode(np.frombuffer(content, np.uint8), 0), mask * 255)


def test_each_region_has_a_box_but_a_speck_has_none():
    mask = np.zeros((100, 100), bool)
    mask[10:40, 20:60] = mask[70:80, 5:15] = mask[99, 99] = True
    assert lesion_boxes(mask) == [(20, 10, 40, 30), (5, 70, 10, 10)]
