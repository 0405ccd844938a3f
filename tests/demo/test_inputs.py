"""The models and the reference masks that the demo is given."""

import shutil

import cv2
import numpy as np
import pytest

from lesion_core.synthetic import dermoscopy
from lesion_demo import catalogue
from lesion_demo.reference import read_reference
from lesion_edge import ImageError, Size, bundled, bundled_models

SIZE = Size(256, 192)


def test_a_bundled_model_needs_no_method_of_its_name(tmp_path, monkeypatch):
    wound = shutil.copytree(bundled_models()["fast"], tmp_path / "fast-wound")
    models = {"fast-wound": wound} | {name: bundled_models()[name] for name in ("dsca", "fast")}
    for module in (bundled, catalogue):
        monkeypatch.setattr(module, "bundled_models", lambda: models)
    loaded = catalogue.load_models([])
    assert [model.name for model in loaded] == ["fast", "dsca", "fast-wound"]
    assert loaded[2].description == loaded[0].description


@pytest.mark.parametrize("seed", range(4))
def test_masks_in_any_form_are_references(tmp_path, save, jaccard, seed):
    mask = dermoscopy(seed, SIZE)[1]
    white = mask * np.uint8(255)
    forms = {
        "bits.png": mask,
        "ones.png": mask.view(np.uint8),
        "deep.png": mask * np.uint16(65535),
        "lossy.jpg": white,
        "soft.png": cv2.GaussianBlur(white, (0, 0), 2),
        "red.png": mask[..., None] * np.uint8([200, 0, 0]),
    }
    for name, pixels in forms.items():
        assert jaccard(read_reference(save(tmp_path / name, pixels), SIZE).mask, mask) > 0.95


@pytest.mark.parametrize("seed", range(4))
def test_photos_in_any_form_are_not(tmp_path, save, seed):
    photo = dermoscopy(seed, SIZE)[0]
    lens = cv2.circle(np.zeros(photo.shape, np.uint8), (128, 96), 96, (1, 1, 1), cv2.FILLED)
    forms = {
        "colour.jpg": photo,
        "grey.png": photo[..., 1],
        "deep.png": photo[..., 1] * np.uint16(257),
        "lens.png": photo * lens,
    }
    for name, pixels in forms.items():
        with pytest.raises(ImageError, match="looks like a photo"):
            read_reference(save(tmp_path / name, pixels), SIZE)
