"""Training on few images: the plan that follows from them, and the teacher."""

import shutil
from functools import partial

import numpy as np
import pytest

from lesion_core.commands.train import app
from lesion_core.data import Dataset
from lesion_core.data.fingerprints import fingerprint
from lesion_core.errors import UsageError
from lesion_core.spec.model import ModelSpec
from lesion_core.synthetic import dermoscopy, oral, write_dataset
from lesion_core.training.assessing import advice
from lesion_core.training.known_images import KnownImages
from lesion_core.training.methods import METHODS
from lesion_core.training.planning import Planner
from lesion_core.training.samples import SampleStore, Stores
from lesion_core.types.geometry import Size
from lesion_edge import Segmenter
from lesion_export import export


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    write_dataset(root := tmp_path_factory.mktemp("few"), dermoscopy, range(21))
    return root


def planned(root, method=None, start=None, unlabelled=None, **overrides):
    planner = Planner([Dataset(root)], method, None, start, overrides, None, print, unlabelled)
    return planner.plan(root / "run")


def test_a_few_validation_images_pick_no_epoch_and_are_trained_on_at_last(few):
    recipe = planned(few).recipe
    assert recipe.keeps == "last"
    assert recipe.epochs / 2 < recipe.validated_epochs < recipe.epochs <= 20


@pytest.mark.parametrize("lesioned", [0, 1])
def test_the_only_lesion_is_trained_on(tmp_path, lesioned):
    write_dataset(
        tmp_path, lambda n: dermoscopy(n, shape="round" if n == lesioned else None), range(2)
    )
    (training,) = planned(tmp_path).datasets[0].training
    assert training.name == f"synthetic_{lesioned}.jpg"


def test_a_users_own_validation_images_are_never_trained_on(skin_dataset):
    recipe = planned(skin_dataset).recipe
    assert (recipe.keeps, recipe.validated_epochs) == ("last", recipe.epochs)


@pytest.mark.parametrize(
    ("method", "start", "expected"),
    [(None, None, "fast"), ("fast-weak", None, "fast-weak"), (None, "imagenet", None)],
)
def test_a_few_photos_start_from_a_bundled_model(few, method, start, expected):
    start_from = planned(few, method, start).start_from
    assert (start_from and start_from.name) == expected


def test_the_start_and_the_augmentation_follow_what_the_bundled_model_finds(few, tmp_path):
    def labelled_elsewhere(seed):
        image, mask = dermoscopy(seed)
        mask = np.zeros_like(mask)
        mask[5:45, 5:45] = True
        return image, mask

    write_dataset(tmp_path, labelled_elsewhere, range(6))
    plans = planned(few), planned(tmp_path), planned(tmp_path, "fast-weak")
    assert [(plan.start_from.name, plan.recipe.augmentation) for plan in plans] == [
        ("fast", "photos"),
        ("prompt", "close-ups"),
        ("fast-weak", "close-ups"),
    ]
    assert plans[1].recipe.input_size.frame.area >= plans[0].recipe.input_size.frame.area


def test_a_larger_input_gets_fewer_views_for_the_same_cost(few):
    small, large = (planned(few, input_size=Size(side, side)).recipe for side in (256, 512))
    views = [recipe.epochs * recipe.views_per_image for recipe in (small, large)]
    assert views[0] / views[1] == pytest.approx(4, rel=0.1)


def test_the_input_follows_the_photos_shape_and_the_lesions_size(tmp_path):
    def distant(seed):
        margins = (300, 500), (200, 300)
        image, mask = dermoscopy(seed)
        return np.pad(image, (*margins, (0, 0)), "edge"), np.pad(mask, margins)

    write_dataset(tmp_path / "near", partial(dermoscopy, size=Size(512, 288)), range(4))
    write_dataset(tmp_path / "far", distant, range(4))
    near, far = (planned(tmp_path / name).recipe.input_size for name in ("near", "far"))
    assert near.width > 1.4 * near.height
    assert far.height > far.width
    assert far.frame.area > 2 * near.frame.area
    assert planned(tmp_path / "far", input_size=Size(96, 64)).recipe.input_size == (96, 64)


def test_labelled_samples_are_not_drowned_and_validation_waits(tmp_path):
    stores = Stores(*(SampleStore.at(tmp_path / str(count), count) for count in (6, 1, 90)))
    for with_validation in (False, True):
        files = stores.trained_on(with_validation).files
        assert 0.25 < 1 - 90 / len(files) < 0.5
        assert (stores.validation.files[0] in files) == with_validation


def test_unlabelled_images_hold_no_mask_and_no_copy_of_the_data(skin_dataset, tmp_path):
    write_dataset(tmp_path, dermoscopy, range(9, 14))  # 9 and 10 validate
    (tmp_path / "images/broken.jpg").write_text("not a photo")
    names = [image.name for image in planned(skin_dataset, unlabelled=tmp_path).unlabelled]
    assert names == [f"synthetic_{seed}.jpg" for seed in (11, 12, 13)]


def test_a_student_with_more_images_trains_for_longer(few, tmp_path):
    write_dataset(tmp_path, dermoscopy, range(100, 180))
    recipes = (planned(few, unlabelled=folder).recipe for folder in (None, tmp_path))
    alone, student = (recipe.epochs * recipe.views_per_image for recipe in recipes)
    assert student / alone == pytest.approx(2, rel=0.1)


def test_unlabelled_images_that_cannot_be_used_are_refused(skin_dataset, tmp_path):
    for method, folder, cause in (
        (None, tmp_path / "missing", "no such folder"),
        (None, skin_dataset, "no photo that is not in the data"),
        ("full", tmp_path, "dense methods"),
    ):
        with pytest.raises(UsageError, match=cause):
            planned(skin_dataset, method, unlabelled=folder)


@pytest.mark.slow
def test_a_run_ends_with_a_held_out_score_and_knows_what_it_trained_on(few, tmp_path, invoke):
    options = "--epochs", 5, "--size", "96x64", "--no-export"
    result = invoke(app, few, "--out", tmp_path, *options)
    spec, plan = ModelSpec.read(tmp_path), planned(few)
    low, dice, high = (spec.scores[f"validation_dice{end}"] for end in ("_low", "", "_high"))
    assert low < dice < high
    assert f"Dice {dice:.3f} (95% interval" in result.stdout
    jaccards = np.loadtxt(tmp_path / "history.csv", delimiter=",", skiprows=1)[:, 2]
    assert np.isnan(jaccards).tolist() == [False, False, False, True, True]
    assert spec.scores["validation_jaccard"] == pytest.approx(jaccards[2], abs=1e-4)
    validated = few / plan.datasets[0].validation[0]
    assert KnownImages.read(tmp_path).use_of(fingerprint(validated)) == "training"
    assert "poor" not in result.output
    poor = spec.model_copy(update={"scores": {"validation_dice": 0.35}})
    assert "--unlabelled-images" in "".join(advice(poor, plan))


@pytest.mark.slow
def test_a_teacher_labels_the_unlabelled_images(tmp_path, invoke, monkeypatch, jaccard):
    write_dataset(tmp_path / "data", oral, range(7))
    write_dataset(tmp_path / "more", oral, range(7, 12))
    shutil.rmtree(tmp_path / "more/masks")
    presets = METHODS["vit"].presets
    monkeypatch.setitem(presets, "edge", presets["edge"].model_copy(update={"min_steps": 40}))
    filled, fill = {}, SampleStore.fill

    def record(store, items, *rest):
        fill(store, items, *rest)
        filled[store.files[0].parent.name] = [sample.mask > 127 for sample in store]

    monkeypatch.setattr(SampleStore, "fill", record)
    run, options = tmp_path / "run", ("--unlabelled-images", tmp_path / "more", "--epochs", 2)
    result = invoke(app, tmp_path / "data", "--out", run, *options, "--no-export")
    assert "A teacher is trained first, to label 5" in result.stderr
    truths = (oral(seed)[1] for seed in sorted(range(7, 12), key=str))
    assert np.mean(list(map(jaccard, filled["pseudo-labelled"], truths))) > 0.5
    resumed = invoke(app, tmp_path / "data", "--out", run, "--resume", "--no-export")
    assert (resumed.exit_code, "A teacher" in resumed.stderr) == (0, False)

    image, mask = oral(99)
    export(run / "teacher")
    assert jaccard(Segmenter(run / "teacher")(image).mask, mask) > 0.5
