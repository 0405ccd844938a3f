"""Every bundled model on synthetic photos, framed as people frame them."""

import cv2
import numpy as np
import pytest
from PIL import Image

from lesion_core.synthetic import dermoscopy
from lesion_core.types.geometry import Size
from lesion_core.types.masks import mask_box

SIZE = Size(640, 480)
IMAGE, MASK = dermoscopy(3, SIZE)


def padded(rows, columns, level):
    margins = (rows, rows), (columns, columns)
    return np.pad(IMAGE, (*margins, (0, 0)), constant_values=level), np.pad(MASK, margins)


def mirrored(*axes):
    layers = IMAGE, MASK
    for axis in axes:
        layers = [np.concatenate([layer, np.flip(layer, axis)], axis) for layer in layers]
    return layers


def corner():
    left, top = (int(side) - 8 for side in mask_box(MASK)[:2])
    return IMAGE[top:, left:], MASK[top:, left:]


def captioned():
    image, mask = padded(120, 30, 255)
    cv2.putText(image, "Left arm, 3 May", (60, 680), cv2.FONT_HERSHEY_SIMPLEX, 1.5, (0, 0, 0), 3)
    return image, mask


def transparent_corners():
    y, x = np.ogrid[: SIZE.height, : SIZE.width]
    inside = np.hypot(x / SIZE.width - 0.5, y / SIZE.height - 0.5) < 0.52
    pixels = np.where(inside[..., None], IMAGE, np.uint8(255))
    return Image.fromarray(np.dstack([pixels, inside * np.uint8(255)])), MASK


def drawn_blob():
    mask = cv2.ellipse(np.zeros(MASK.shape, np.uint8), (420, 200), (90, 60), 30, 0, 360, 1, -1) > 0
    return np.where(mask[..., None], (70, 45, 35), (225, 180, 155)).astype(np.uint8), mask


SCENES = {
    "two": (lambda: mirrored(1), 2),
    "four": (lambda: mirrored(1, 0), 4),
    "corner": (corner, 1),
    "portrait": (lambda: (np.rot90(IMAGE), np.rot90(MASK)), 1),
    "thin white margin": (lambda: padded(24, 32, 255), 1),
    "black bars": (lambda: padded(300, 0, 0), 1),
    "caption": (captioned, 1),
    "transparent corners": (transparent_corners, 1),
    "drawn blob": (drawn_blob, 1),
}


@pytest.mark.parametrize("scene", SCENES)
def test_every_lesion_is_found_and_nothing_else(bundled, jaccard, scene):
    make, lesions = SCENES[scene]
    image, mask = make()
    result = bundled(image)
    assert len(result.lesions) == lesions
    assert jaccard(result.mask, mask) > 0.75


def test_a_small_lesion_in_a_large_photo_is_outlined_closely(fast, jaccard, save, tmp_path):
    margins = (500, 1420), (2000, 560)
    skin = np.median(IMAGE[~MASK], axis=0)
    opacity = np.minimum.outer(*(np.hanning(side) * 5 for side in MASK.shape)).clip(0, 1)
    photo = skin + np.pad((IMAGE - skin) * opacity[..., None], (*margins, (0, 0)))
    result = fast(save(tmp_path / "wide.jpg", photo.astype(np.uint8), quality=92))
    assert jaccard(result.mask, np.pad(MASK, margins)) > 0.85
