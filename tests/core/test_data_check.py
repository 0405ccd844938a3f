import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from lesion_core.data import Dataset
from lesion_core.data.patients import guess_patients, patients_by_pattern
from lesion_core.data.splits import by_patient, inseparable
from lesion_core.io.labels.masks import class_colour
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
        (" ".join(f"video{v}_{n}" for v in range(3) for n in range(20)), [20] * 3),
        (" ".join(f"scan_{v}/{n}" for v in range(3) for n in range(20)), [20] * 3),
        ("ISIC_001 ISIC_002 ISIC_003", [1, 1, 1]),
        (" ".join(f"{kind}/{kind}_{n}" for kind in ("mel", "nv") for n in range(13)), [1] * 26),
    ],
)
def test_patients_are_read_from_names(names, sizes):
    images = [Path(f"images/{name}.png") for name in names.split()]
    groups = inseparable(images, by_patient(guess_patients(images)))
    assert list(map(len, groups)) == sizes


def test_a_pattern_names_patients():
    images = [Path(name) for name in ("left.ann.png", "right.ann.png", "left.bo.png")]
    assert list(patients_by_pattern(images, "*.{name}.png").values()) == ["ann", "ann", "bo"]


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


def test_patients_on_both_sides_of_given_splits_are_a_fault(tmp_path, save, invoke):
    for seed, name in enumerate(["train/p1_1", "train/p2_1", "train/p3_1", "test/p1_2"]):
        for end, pixels in zip((".jpg", "_mask.png"), dermoscopy(seed), strict=True):
            save(tmp_path / (name + end), pixels)
    result = invoke(app, "check", tmp_path)
    assert result.exit_code == 1
    assert "leak of 1 patients between splits: test/p1_2.jpg, train/p1_1.jpg" in result.stdout
    training, validation, _ = Splitter([Dataset(tmp_path)], "masks", print).split(0)
    assert {image.stem for image in training + validation} == {"p2_1", "p3_1"}
    assert invoke(app, "check", tmp_path, "--patient", "{name}.jpg").exit_code == 0


def detailed(seed):
    cells = np.random.default_rng(seed).integers(0, 255, (90, 120, 3), np.uint8)
    return Image.fromarray(cells).resize((1001, 753), Image.Resampling.BICUBIC)


@pytest.mark.parametrize("change", [*Image.Transpose, "70%"], ids=str)
def test_a_flipped_turned_or_smaller_copy_is_a_leak(tmp_path, save, invoke, change):
    mask = Image.fromarray(dermoscopy(0, shape="crescent")[1]).resize((1001, 753))
    for end, image in ((".jpg", detailed(0)), ("_mask.png", mask)):
        save(tmp_path / f"train/a{end}", image)
        copy = image.resize((701, 527)) if change == "70%" else image.transpose(change)
        save(tmp_path / f"test/b{end}", copy)
        save(tmp_path / f"test/c{end}", mask if image is mask else detailed(1))
    output = invoke(app, "check", tmp_path).stdout
    assert "fault: leak between splits: test/b.jpg, train/a.jpg\n" in output
    assert "disagree" not in output


def test_roboflows_copies_stay_together_and_are_a_leak_when_apart(tmp_path, save, invoke):
    for seed in range(12):
        name = f"train/IMG_{seed // 3}_jpg.rf.{seed:032x}"
        for end, pixels in zip((".jpg", "_mask.png"), dermoscopy(seed), strict=True):
            save(tmp_path / (name + end), pixels)
    for fold in range(4):
        held_out = Splitter([Dataset(tmp_path)], "masks", print).split(0, fold, 4).held_out
        assert (len(held_out), len({image.name[:5] for image in held_out})) == (3, 1)
    (tmp_path / "valid").mkdir()
    for path in tmp_path.glob(f"{name}*"):
        path.rename(tmp_path / "valid" / path.name)
    assert "fault: leak between splits: train/IMG_3" in invoke(app, "check", tmp_path).stdout


@pytest.mark.parametrize("each", [3, 10, 30])
@pytest.mark.parametrize(
    "name",
    [
        "class_{kind}/{number}.jpg",
        "{kind}/IMG_{number}.jpg",
        "Grade {kind}/{number}.jpg",
        "{kind}_melanoma/{number}.jpg",
        "fold{kind}/{number}.jpg",
        "2024-05-1{kind}/{number}.jpg",
        "{word}/{number}.jpg",
        "{word} ({number}).jpeg",
        "{word}_{number}.jpg",
    ],
)
def test_classes_and_downloads_are_not_patients(name, each):
    words = ["images", "download", "melanoma"]
    images = [
        Path(name.format(kind=kind, word=word, number=kind * each + n))
        for kind, word in enumerate(words)
        for n in range(each)
    ]
    assert guess_patients(images) == {}


def test_copies_whose_labels_disagree_are_named(data, invoke, save):
    for name, mask in (("same", dermoscopy(1)[1]), ("other", np.roll(dermoscopy(2)[1], 70, 1))):
        number = 1 if name == "same" else 2
        shutil.copy(
            data / f"train/images/synthetic_{number}.jpg", data / f"train/images/{name}.jpg"
        )
        save(data / f"train/masks/{name}.png", mask)
    named = "labels disagree: train/images/other.jpg, train/images/synthetic_2.jpg\n"
    assert named in invoke(app, "check", data).stdout


def test_some_inverted_masks_are_named(tmp_path, invoke):
    write_dataset(tmp_path, dermoscopy, range(20))
    inverted = sorted(tmp_path.glob("masks/*"))[:8]
    for path in inverted:
        ImageOps.invert(Image.open(path).convert("L")).save(path)
    result = invoke(app, "check", tmp_path)
    assert result.exit_code == 1
    assert (
        f"8 masks are bright all around their rims: {', '.join(map(str, inverted))};"
        in result.stdout
    )


def test_a_lesion_that_fills_its_frame_is_no_fault(data, invoke, save):
    save(data / "train/masks/synthetic_0.png", np.ones((192, 256), bool))
    assert invoke(app, "check", data).exit_code == 0


def test_like_faults_share_a_line(data, invoke, save):
    for number in range(4):
        save(data / f"train/masks/synthetic_{number}.png", np.zeros((5 + number, 5), bool))
        save(data / f"train/masks/synthetic_{number + 4}_mask.png", np.zeros((5, 5), bool))
    faults = [
        line for line in invoke(app, "check", data).stdout.splitlines() if "fault" in line[:5]
    ]
    assert ["likewise 3 more" in line for line in faults] == [True, True]


def test_a_sheet_shows_each_class_in_its_colour(data, tmp_path, invoke, save):
    for path in data.glob("*/masks/*"):
        save(path, np.asarray(Image.open(path)) * (3 + (np.arange(256) > 128)).astype(np.uint8))
    invoke(app, "check", data, "--keep-classes", "--sheet", tmp_path / "sheet.png")
    sheet = np.asarray(Image.open(tmp_path / "sheet.png"))
    drawn = [(sheet == class_colour(value)).all(2).sum() > 11 * 100 for value in (1, 3, 4)]
    assert drawn == [False, True, True]
