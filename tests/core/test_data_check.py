import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from lesion_core.data import Dataset
from lesion_core.data.splits import patient_groups
from lesion_core.synthetic import dermoscopy, write_dataset
from lesion_core.training.splitting import Splitter
from lesion_core.types.masks import mask_box
from lesion_edge.commands.data import app


@pytest.fixture
def data(skin_dataset, tmp_path):
    return shutil.copytree(skin_dataset, tmp_path / "data")


def leak(data, split):
    """A smaller, rougher copy of a training photo, under another name."""
    for part, suffix in (("images", "jpg"), ("masks", "png")):
        (data / split / part).mkdir(parents=True, exist_ok=True)
        with Image.open(data / "train" / part / f"synthetic_3.{suffix}") as image:
            image.resize((200, 150)).save(data / split / part / f"other.{suffix}", quality=70)


def test_a_clean_set_passes_and_gets_a_sheet(data, tmp_path, invoke):
    for _ in range(2):
        result = invoke(app, "check", data, "--sheet", tmp_path / "sheet.png")
        assert result.exit_code == 0
    assert result.stdout == (
        "train: 8 images, 8 with outlines (mask image)\n"
        "val: 3 images, 3 with outlines (mask image)\n"
    )
    with Image.open(tmp_path / "sheet.png") as sheet:
        assert (np.asarray(sheet) == (0, 229, 255)).all(2).sum() > 11 * 200
    assert invoke(app, "check", data, "--sheet", data / "val/masks/synthetic_8.png").exit_code == 2


def test_every_kind_of_trouble_is_named(data, invoke, save):
    (data / "train/masks/synthetic_0.png").rename(data / "train/masks/stray.png")
    save(data / "train/masks/synthetic_1.png", np.ones((5, 5), bool))
    save(data / "train/masks/synthetic_2.png", np.zeros((192, 256), bool))
    leak(data, "test")
    result = invoke(app, "check", data)
    assert result.exit_code == 1
    for finding in (
        f"fault: no label for {data}/train/images/synthetic_0.jpg",
        f"note: labels with no image: {data}/train/masks/stray.png",
        "synthetic_1.png: it is made for 5x5",
        "note: 1 with no lesion: train/images/synthetic_2.jpg",
        "fault: leak between splits: test/images/other.jpg, train/images/synthetic_3.jpg",
    ):
        assert finding in result.stdout


def test_inverted_masks_are_not_learnt(data, invoke):
    for path in data.glob("*/masks/*"):
        ImageOps.invert(Image.open(path).convert("L")).save(path)
    assert "invert them" in invoke(app, "check", data).stdout


@pytest.mark.parametrize("split", ["val", "test"])
def test_training_reports_a_leak_and_leaves_it_out(data, split):
    leak(data, split)
    said = []
    training, _, _ = Splitter([Dataset(data)], "masks", said.append).split(seed=0)
    assert len(training) == 7
    assert f"synthetic_3.jpg (the same as {data / split}/images/other.jpg)" in said[0]


@pytest.mark.parametrize(
    ("names", "sizes"),
    [
        ("1_1 1_2 2_1 3_1 3_2 4_1", [2, 1, 2, 1]),
        ("ann-1 ann-2 bo_(1) bo_(2) cy", [2, 2, 1]),
        ("p1/1 p1/2 p2/1 p2/2 p3/1", [2, 2, 1]),
        ("ISIC_001 ISIC_002 ISIC_003", [1, 1, 1]),
        (" ".join(f"{kind}/{kind}_{n}" for kind in ("mel", "nv") for n in range(13)), [1] * 26),
    ],
)
def test_patients_are_read_from_names(names, sizes):
    groups = patient_groups([Path(f"images/{name}.png") for name in names.split()], [])
    assert list(map(len, groups)) == sizes


def test_a_pattern_names_patients():
    images = [Path(name) for name in ("left.ann.png", "right.ann.png", "left.bo.png")]
    assert list(map(len, patient_groups(images, [], "*.{name}.png"))) == [2, 1]


@pytest.mark.parametrize("seed", range(3))
def test_folds_hold_out_each_image_once_with_its_patient_and_its_twins(tmp_path, save, seed):
    for number in range(24):
        name = f"{number // 2}_{number % 2}.png"
        image, mask = dermoscopy(0 if number == 23 else number)  # patients 0 and 11 share a photo
        save(tmp_path / "images" / name, image)
        save(tmp_path / "masks" / name, mask)
    write_dataset(tmp_path / "test", dermoscopy, range(50, 52))
    splitter = Splitter([Dataset(tmp_path)], "masks", lambda _: None)
    splits = [splitter.split(seed, fold, 4) for fold in range(4)]
    assert (
        len({i for d in splits for i in d.held_out}) == sum(len(d.held_out) for d in splits) == 24
    )
    for split in [*splits, splitter.split(seed)]:
        patients = [{int(image.name.split("_")[0]) % 11 for image in part} for part in split]
        assert sum(map(len, patients)) == len(set.union(*patients)) == 11
        assert (sum(map(len, split)), bool(split.validation)) == (24, True)


def test_the_thyroid_sets_duplicates_are_found(real_data, invoke):
    output = invoke(app, "check", real_data / "thyroid").stdout.replace("images/", "")
    assert "duplicates: 150_1.jpg, 233_2.jpg, 323_1.jpg, 326_1.jpg, 349_1.jpg\n" in output
    assert "duplicates: 353_2.jpg, 396_1.jpg\n" in output


@pytest.mark.parametrize("are_corners", [False, True])
def test_corners_under_a_width_and_a_height_are_a_fault(tmp_path, save, invoke, are_corners):
    lines = ["image,x,y,width,height"]
    for seed in range(6):
        image, mask = dermoscopy(seed)
        save(tmp_path / f"{seed}.png", image)
        box = mask_box(mask)
        lines.append(",".join(map(str, [seed, *(box.corners if are_corners else box)])))
    (tmp_path / "boxes.csv").write_text("\n".join(lines))
    result = invoke(app, "check", tmp_path)
    assert (result.exit_code, "fit as corners" in result.output) == (are_corners, are_corners)


def test_labels_that_are_given_wrongly_are_named(data, invoke):
    assert "matches no file" in invoke(app, "check", data, "--labels", "../boxes.csv").stderr
    assert "is a file" in invoke(app, "check", data / "val/masks/synthetic_8.png").stderr
