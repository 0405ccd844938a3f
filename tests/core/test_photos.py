import numpy as np
import pytest

from lesion_core.data import Dataset
from lesion_core.data.photos import find_photos
from lesion_core.synthetic import dermoscopy
from lesion_edge.commands import segment

PHOTO, MASK = dermoscopy(0)
WHITE = MASK * np.uint8(255)


@pytest.mark.parametrize(
    ("photos", "others"),
    [
        ("images/a.jpg", "masks/a.png masks/stray.png images/a_superpixels.png"),
        ("images/a.jpg", "masks/a.jpg"),
        ("a.jpg", "a_mask.png a_mask_1.png a_instances.png"),
        ("imagesTr/a_0000.png", "labelsTr/a.png"),
        ("a.jpg", "out/a_segmentation.png out/a_overlay.jpg"),
        ("arm.jpg arm_label.jpg labels/b.jpg masks/c.png sheet.png gel_overlay.jpg", ""),
    ],
)
def test_masks_are_passed_over_by_name_and_photos_never(tmp_path, save, photos, others):
    for names, pixels in ((photos, PHOTO), (others, WHITE)):
        for name in names.split():
            save(tmp_path / name, pixels)
    said, expected = [], sorted(tmp_path / name for name in photos.split())
    assert find_photos(tmp_path, say=said.append) == expected
    assert [i for images in Dataset(tmp_path).images.values() for i in images] == expected
    assert [f"over {len(others.split())} " in line for line in said] == [True] * bool(others)


def test_a_manifest_says_which_files_are_masks(tmp_path, save):
    save(tmp_path / "a.png", PHOTO)
    save(tmp_path / "expert.png", MASK)
    (tmp_path / "manifest.csv").write_text("image,label\na.png,expert.png")
    assert find_photos(tmp_path) == [tmp_path / "a.png"]


def test_segmenting_a_data_set_skips_its_masks(skin_dataset, tmp_path, invoke):
    result = invoke(segment.app, skin_dataset / "val", "--out", tmp_path)
    assert "passing over 3 masks" in result.stderr
    assert len(list(tmp_path.rglob("*_segmentation.png"))) == 3
