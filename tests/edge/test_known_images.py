"""Training images are never passed off as a test."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from lesion_core.data.fingerprints import fingerprint
from lesion_core.synthetic import dermoscopy, write_dataset
from lesion_core.training.known_images import KnownImages
from lesion_edge import Segmenter, UsageError, copy_model, evaluate, segment_files
from lesion_edge.commands.evaluate import app

RECIPE = {"network": {}, "input_size": [64, 64], "epochs": 1, "batch_size": 2}


@pytest.fixture
def photos(tmp_path):
    write_dataset(tmp_path / "data", dermoscopy, range(6))
    return sorted((tmp_path / "data/images").iterdir())


@pytest.fixture
def unrecorded(fast, tmp_path):
    copy_model(fast.folder, tmp_path / "run")
    (tmp_path / "run" / KnownImages.file_name).unlink(missing_ok=True)
    return tmp_path / "run"


@pytest.fixture
def model(unrecorded, photos, tmp_path):
    KnownImages.of(photos[:3], photos[3:5]).write(unrecorded)
    copy_model(unrecorded, tmp_path / "model")
    return tmp_path / "model"


def test_copies_are_recognised_and_other_images_are_not(photos, tmp_path, save):
    known = KnownImages.of(photos[:1], photos[:2])
    with Image.open(photos[0]) as photo:
        copies = [photo.resize((640, 400)), photo.reduce(2), *map(photo.transpose, Image.Transpose)]
    uses = [known.use_of(fingerprint(save(tmp_path / "a.jpg", c, quality=70))) for c in copies]
    assert uses == ["training"] * len(copies)
    assert [known.use_of(fingerprint(photo)) for photo in photos[1:]] == ["validation", *[None] * 4]


def test_a_fingerprint_says_nothing_of_how_alike_two_other_images_are(photos, tmp_path, save):
    brighter = save(tmp_path / "a.png", Image.open(photos[0]).point(lambda level: level + 12))
    levels = [np.unpackbits(fingerprint(path)[0])[:192] for path in (photos[0], brighter)]
    assert 0.35 < np.mean(levels[0] != levels[1]) < 0.65


def test_stored_fingerprints_stay_valid(tmp_path, save):
    rows, columns = np.mgrid[:96, :128]
    pattern = (120 + 60 * np.sin(rows / 7) * np.cos(columns**2 / 900)).astype(np.uint8)
    stored = KnownImages(
        training="6h0qWIxD2wjcYsrWgymyRZktcyvTMYVSvy2LS0R7RXO+3MIWxDUYpFWyXzhaKrlE"
    )
    assert stored.use_of(fingerprint(save(tmp_path / "a.png", pattern))) == "training"


def test_training_images_are_counted_and_left_out_for_every_model(model, tmp_path, invoke):
    result = invoke(app, tmp_path / "data", "--model", "fast", "--model", model)
    assert f"Leaving out 3 of 6 images, which {model} was trained on" in result.stderr
    assert result.stdout.count(": 3 images") == 2
    assert result.stdout.count("Not a clean test: 2 of these are its validation images") == 1
    assert "synthetic" not in (model / KnownImages.file_name).read_text()


def test_they_are_scored_when_asked_for_and_called_what_they_are(model, tmp_path):
    evaluation = evaluate(tmp_path / "data", model, include_training=True)
    assert "Not a test: it was trained on 3 of these images" in str(evaluation)
    seen = [row["seen_in"] for row in evaluation.table()]
    assert seen == [*["training"] * 3, *["validation"] * 2, None]


def test_a_validation_set_is_called_one_and_a_training_set_is_refused(model, photos, tmp_path):
    photos[5].unlink()
    assert "this is its validation set" in str(evaluate(tmp_path / "data", model))
    for photo in photos[3:5]:
        photo.unlink()
    with pytest.raises(UsageError, match="trained on 3 of these 3 images"):
        evaluate(tmp_path / "data", model)


def test_saved_masks_know_their_models_training_images(model, tmp_path):
    list(segment_files(Segmenter(model), tmp_path / "data/images", tmp_path / "out"))
    shutil.rmtree(model)
    assert evaluate(tmp_path / "data", masks=tmp_path / "out").left_out == 3


def test_fine_tuning_inherits_them(model, photos):
    known = KnownImages.of(photos[4:], [], start_from=model)
    uses = [known.use_of(fingerprint(photo)) for photo in photos]
    assert uses == [*["training"] * 3, "validation", "training", "training"]


def test_a_run_of_the_first_release_goes_by_its_plan_even_if_the_data_moved(
    unrecorded, photos, tmp_path
):
    assert "no record of its training images" in evaluate(tmp_path / "data", unrecorded).notes[0]
    names = [f"images/{photo.name}" for photo in photos]
    plan = {"format_version": 1, "dataset": str(tmp_path / "data"), "dataset_fingerprint": ""}
    plan |= {"training": names[:4], "validation": names[4:5], "held_out": names[5:]}
    plan |= {"layout": {}, "method": "fast", "labels": "masks"}
    plan["recipe"] = RECIPE | {"learning_rate": 1, "weight_decay": 0}
    (unrecorded / "run.json").write_text(json.dumps(plan))
    assert evaluate(tmp_path / "data", unrecorded).left_out == 4
    assert evaluate((tmp_path / "data").rename(tmp_path / "moved"), unrecorded).left_out == 4
