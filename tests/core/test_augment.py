import cv2
import numpy as np
import pytest

from lesion_core.data import Dataset
from lesion_core.synthetic import dermoscopy
from lesion_core.training.augment import geometric, lesion_free, scenes
from lesion_core.training.augment.distractors import with_distractors
from lesion_core.training.augment.policies import POLICIES
from lesion_core.training.augment.sample import Sample
from lesion_core.training.methods import METHODS
from lesion_core.training.samples import AugmentedBatches, SampleStore, Stores
from lesion_core.training.targets import target_of
from lesion_core.types.geometry import Size
from lesion_core.types.label_map import IGNORED, LESION
from lesion_core.types.masks import lesion_boxes

SIZE = Size(96, 64)


def sample_of(image, mask, position=1):
    return Sample(image, mask * np.uint8(255), mask * np.uint8(position))


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    "view",
    [
        *(geometric.whole_view, geometric.close_up, geometric.off_centre_view),
        *(geometric.mirrored_view, geometric.upright_view, geometric.tilted_view),
        *(lesion_free.background_view, lesion_free.inpainted_view),
    ],
)
def test_views_keep_image_mask_and_classes_together(view, random):
    image, mask = dermoscopy(0)
    painted = sample_of(np.where(mask[..., None], np.uint8(250), image // 4), mask, 3)
    for seen in (view(painted, SIZE, random) for _ in range(25)):
        assert ((seen.image[..., 0] > 150) != (seen.mask > 127)).mean() < 0.02
        assert ((seen.classes == 3) != (seen.mask > 127)).mean() < 0.03


def test_photos_are_shown_with_no_lesion_one_and_several_anywhere(random):
    samples = [sample_of(*dermoscopy(seed)) for seed in range(3)]
    views = [
        POLICIES["photos"](samples[n % 3], SIZE, random, lambda: samples[0]) for n in range(300)
    ]
    counts = np.array([len(lesion_boxes(view.mask > 127)) for view in views])
    assert 0.08 < np.mean(counts == 0) < 0.3
    assert 0.1 < np.mean(counts > 1) < 0.5
    across = [box.centre[0] / SIZE.width for v in views for box in lesion_boxes(v.mask > 127)]
    assert min(across) < 0.2 < 0.8 < max(across)


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("shape", [(3, 3), (40, 400), (300, 200)])
@pytest.mark.parametrize("label", ["none", "all", "speck", "ignored"])
def test_any_sample_can_be_augmented(policy, shape, label, random):
    mask = np.full(shape, label == "all")
    mask[1, 1] |= label == "speck"
    sample = sample_of(random.integers(0, 256, (*shape, 3), np.uint8), mask)
    if label == "ignored":
        sample.classes[:] = IGNORED
    for _ in range({"photos": 80, "close-ups": 20}.get(policy, 3)):
        view = POLICIES[policy](sample, SIZE, random, lambda: sample)
        assert [layer.shape[:2] for layer in view] == [(64, 96)] * 3
        assert [layer.dtype for layer in view] == [np.uint8] * 3


def test_a_pasted_lesion_is_labelled_where_it_shows(random):
    skin, donor = sample_of(*dermoscopy(1, shape=None)), sample_of(*dermoscopy(0), 2)
    for _ in range(10):
        scene = scenes.with_pasted_lesions(skin, [donor] * 3, random)
        darkened = scene.image.mean(2) / skin.image.mean(2)
        assert darkened[scene.mask > 200].mean() < 0.7 < 0.98 < darkened[scene.mask == 0].mean()
        assert set(np.unique(scene.classes)) == {0, 2}


def test_a_faint_lesion_is_not_pasted(random):
    skin, (image, mask) = sample_of(*dermoscopy(1, shape=None)), dermoscopy(0)
    faint = sample_of(cv2.addWeighted(image, 0.1, skin.image, 0.9, 0), mask)
    assert not scenes.with_pasted_lesions(skin, [faint] * 5, random).mask.any()


def test_distractors_are_background_and_leave_the_lesion_in_view(random):
    sample = sample_of(*dermoscopy(0, SIZE))
    views = [with_distractors(sample, random) for _ in range(200)]
    assert 20 < sum(not np.array_equal(view.image, sample.image) for view in views) < 80
    assert min(view.mask.sum() for view in views) > 0.25 * sample.mask.sum()


def test_most_background_views_are_as_sharp_as_whole_images(random):
    def grain(image):
        return cv2.Laplacian(image, cv2.CV_32F).std()

    sample = sample_of(random.integers(150, 190, (64, 96, 3), np.uint8), np.zeros((64, 96), bool))
    sharpness = [grain(lesion_free.background_view(sample, SIZE, random).image) for _ in range(60)]
    whole = np.median([grain(geometric.whole_view(sample, SIZE, random).image) for _ in range(20)])
    assert 0.5 < np.mean(np.array(sharpness) > whole / 2) < 0.9


def test_the_cooldown_keeps_most_views_in_their_own_colours(skin_dataset, tmp_path):
    method, items = METHODS["fast-weak"], Dataset(skin_dataset).labelled("train")
    changes = {"input_size": SIZE, "epochs": 4, "cooldown": 0.5, "batch_size": 64}
    recipe, store = method.presets["edge"].model_copy(update=changes), SampleStore.at(tmp_path, 1)
    store.fill(items[:1], target_of(METHODS["fast"], [LESION]), recipe)
    skin = np.median(store[0].image, axis=(0, 1))
    batches = (AugmentedBatches(Stores(store, store), recipe)[epoch][0].numpy() for epoch in (1, 2))
    kept = [np.mean(abs(np.median(views, axis=(1, 2)) - skin).max(1) < 10) for views in batches]
    assert kept[0] < 0.4 < 0.5 < kept[1]


def test_only_dark_lesions_are_painted_and_they_are_labelled_where_they_show(random):
    skin, (image, mask) = sample_of(*dermoscopy(1, shape=None)), dermoscopy(0)
    scene = scenes.with_painted_lesions(skin, sample_of(image, mask), random)
    darkened = scene.image.mean(2) / skin.image.mean(2)
    assert darkened[scene.mask > 200].mean() < 0.75 < 0.98 < darkened[scene.mask == 0].mean()
    assert not scenes.with_painted_lesions(skin, sample_of(~image, mask), random).mask.any()
