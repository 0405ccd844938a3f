import shutil
import time

import numpy as np
import pytest
from safetensors.numpy import load_file

import lesion_core
from lesion_core.commands.train import app
from lesion_core.data import Dataset
from lesion_core.errors import UsageError
from lesion_core.io.images import read_rgb
from lesion_core.spec.model import ModelSpec
from lesion_core.synthetic import dermoscopy, oral, write_dataset
from lesion_core.training import loop, planning
from lesion_core.training.methods import METHODS
from lesion_core.training.planning import Planner
from lesion_core.training.targets import target_of
from lesion_core.types.label_map import LESION
from lesion_core.types.masks import lesion_boxes, mask_box
from lesion_edge import Segmenter
from lesion_export import command as export

SMALL = ("--size", "96x64", "--batch-size", 4, "--no-export")


def weights(run):
    return (run / "weights.safetensors").read_bytes()


def history(run):
    return np.loadtxt(run / "history.csv", delimiter=",", skiprows=1, ndmin=2)


@pytest.fixture
def train(invoke):
    def run(dataset, out, *options):
        result = invoke(app, dataset, "--out", out, *SMALL, *options)
        assert result.exit_code == 0, result.output
        return out

    return run


@pytest.mark.slow
def test_a_run_from_imagenet_learns_and_keeps_its_best(skin_dataset, tmp_path, train, monkeypatch):
    monkeypatch.setattr(planning, "_ENOUGH_VALIDATION", 3)
    run = train(skin_dataset, tmp_path / "run", "--epochs", 25, "--from", "imagenet")
    jaccards = history(run)[:, 2]
    assert jaccards.max() > 0.6
    assert ModelSpec.read(run).scores["validation_jaccard"] == pytest.approx(
        jaccards.max(), abs=1e-4
    )
    assert {path.name for path in run.iterdir()} == {
        *("model.json", "weights.safetensors", "run.json", "checkpoint.pt"),
        *("history.csv", "curves.png", "known-images.json"),
    }


@pytest.mark.slow
@pytest.mark.parametrize("model", ["fast", "full"])
def test_a_killed_run_resumes_to_the_same_weights(skin_dataset, tmp_path, launch, model):
    def start(out, *more):
        options = ("--from", model, "--epochs", 5, *SMALL, *more)
        return launch("lesion-train", skin_dataset, "--out", tmp_path / out, *options)

    with start("whole") as process:
        assert process.wait() == 0
    for awaited in (".samples", "checkpoint.pt"):
        with start("killed", "--resume") as process:
            while not (tmp_path / "killed" / awaited).exists():
                assert process.poll() is None
                time.sleep(0.005)
            process.kill()
    with start("killed", "--resume") as process:
        output, _ = process.communicate()
    assert "epoch 5/5" in output
    assert "epoch 1/5" not in output
    assert weights(tmp_path / "killed") == weights(tmp_path / "whole")


def test_devices_share_the_cores_for_loading(monkeypatch):
    monkeypatch.setattr(loop, "usable_cores", lambda: 16)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    assert loop.loader_processes() == 3


@pytest.mark.slow
@pytest.mark.parametrize("start", [("--from", "full"), ("--method", "deeplabv3plus")])
def test_two_processes_under_torchrun(skin_dataset, tmp_path, launch, start):
    cluster = (
        "--nproc-per-node",
        2,
        "--master-addr",
        "127.0.0.1",
        "-m",
        "lesion_core.commands.train",
    )
    options = ("--out", tmp_path, *start, "--epochs", 2, *SMALL, "--batch-size", 2)
    with launch("torchrun", *cluster, skin_dataset, *options) as process:
        output, _ = process.communicate(timeout=300)
    assert process.returncode == 0, output
    assert output.count("epoch 2/2") == 1
    assert len(history(tmp_path)) == 2


@pytest.mark.slow
def test_fine_tuning_relearns_the_post_processing(tmp_path, train):
    write_dataset(tmp_path / "oral", oral, range(8))
    spec = ModelSpec.read(
        train(tmp_path / "oral", tmp_path / "run", "--from", "fast", "--epochs", 1)
    )
    assert not spec.post_processing.fill_holes
    assert spec.training_data.fine_tuned_from == "fast"


@pytest.mark.slow
@pytest.mark.parametrize("model", ["fast", "prompt"])
def test_the_function_gives_a_model_that_is_ready_to_use(skin_dataset, tmp_path, jaccard, model):
    run = lesion_core.train(str(skin_dataset), out=str(tmp_path), start_from=model, epochs=1)
    image, mask = dermoscopy(3)
    assert (
        jaccard(Segmenter(run)(image, mask_box(mask) if model == "prompt" else None).mask, mask)
        > 0.8
    )
    assert type(lesion_core.load_network(run)) is type(lesion_core.load_network(model))


def test_fast_takes_boxes_as_the_prompt_models_masks(tmp_path, save, jaccard):
    masks = [dermoscopy(seed)[1] for seed in range(3)]
    for seed in range(3):
        save(tmp_path / f"{seed}.png", dermoscopy(seed)[0])
    rows = (f"{seed}.png,{mask_box(mask)}\n" for seed, mask in enumerate(masks))
    (tmp_path / "boxes.csv").write_text("image,x,y,width,height\n" + "".join(rows))
    plan = planned(tmp_path, tmp_path)
    item = plan.items([Dataset(tmp_path)], "training")[0]
    image = read_rgb(item.image)
    made = target_of(METHODS[plan.method], plan.classes)(item, image, image.size).mask > 127
    assert jaccard(made, Segmenter("prompt")(item.image, item.boxes()).mask) > 0.99
    assert jaccard(made, masks[int(item.image.stem)]) > 0.85


@pytest.mark.slow
@pytest.mark.parametrize("method", ["weak", "fast-weak"])
def test_no_mask_pixel_reaches_a_weak_method(skin_dataset, tmp_path, train, save, method):
    """True masks, filled rectangles and a box file without any mask give the very same run."""
    filled, boxed = (shutil.copytree(skin_dataset, tmp_path / name) for name in ("filled", "boxed"))
    rows = ["image,x,y,width,height"]
    for pair in Dataset(filled).labelled("train") + Dataset(filled).labelled("val"):
        mask = pair.mask()
        rows += [f"{pair.image.name},{box}" for box in lesion_boxes(mask)]
        mask[mask_box(mask).slices] = True
        save(pair.label.source, mask)
    (boxed / "boxes.csv").write_text("\n".join(rows))
    for masks in boxed.glob("*/masks"):
        shutil.rmtree(masks)

    runs = [
        train(data, tmp_path / f"run{n}", "--method", method, "--epochs", 2)
        for n, data in enumerate((skin_dataset, filled, boxed))
    ]
    assert weights(runs[0]) == weights(runs[1]) == weights(runs[2])
    assert len({history(run)[:, :4].tobytes() for run in runs}) == 1
    assert not any("mask" in name for name in load_file(runs[0] / "weights.safetensors"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--method", "weak", "--from", "full"), "weak starts only from a weak model"),
        (("--method", "weak", "--from", "fast"), "weak starts only from a weak model"),
        (("--method", "fast-weak", "--from", "fast"), "starts only from a fast-weak model"),
        (("--method", "best"), "choose from fast"),
        (("--preset", "paper"), "no preset"),
        (("--attention", "stages"), "applies to full and weak"),
        (("--without", "ca"), "applies to dsca"),
        (("--fold", "2"), "needs --folds"),
        (("--epochs", "0"), "--epochs is from 1"),
        (("--folds", "12"), "at least 12"),
        (("--size", "100x100"), "multiples of 32"),
    ],
)
def test_wrong_usage_starts_nothing(skin_dataset, tmp_path, invoke, options, cause):
    result = invoke(app, skin_dataset, "--out", tmp_path / "run", *options)
    assert (result.exit_code, cause in result.stderr, (tmp_path / "run").exists()) == (
        2,
        True,
        False,
    )


@pytest.mark.slow
def test_a_run_is_neither_replaced_nor_continued_differently(skin_dataset, tmp_path, train, invoke):
    data = shutil.copytree(skin_dataset, tmp_path / "data")
    run = train(data, tmp_path / "run", "--from", "fast", "--epochs", 1)
    before = weights(run)
    assert "add --resume" in invoke(app, data, "--out", run).stderr
    assert "epochs 1, not 9" in invoke(app, data, "--out", run, "--resume", "--epochs", 9).stderr
    assert "not empty" in invoke(app, data, "--out", data).stderr
    assert weights(run) == before

    (run / "weights.safetensors").unlink()  # as if killed just after the checkpoint
    assert weights(train(data, run, "--resume")) == before
    (data / "train/images/synthetic_0.jpg").unlink()
    assert "does not hold the files" in invoke(app, data, "--out", run, "--resume").stderr


def test_every_bad_file_is_named_before_training(skin_dataset, tmp_path, invoke, save):
    data = shutil.copytree(skin_dataset, tmp_path / "data")
    (data / "train/images/synthetic_0.jpg").write_text("not a photo")
    save(data / "train/masks/synthetic_1.png", np.ones((10, 10), bool))
    result = invoke(app, data, "--out", tmp_path / "run", "--from", "fast")
    assert result.exit_code == 1
    assert "synthetic_0.jpg: not a JPEG" in result.stderr
    assert "synthetic_1.png: it is made for 10x10, but synthetic_1.jpg is 256x192" in result.stderr


def planned(tmp_path, *roots):
    datasets = [Dataset(root) for root in roots]
    return Planner(datasets, None, None, None, {}, None, print).plan(tmp_path / "run")


def test_data_sets_are_pooled_and_none_trains_on_anothers_validation(skin_dataset, tmp_path):
    write_dataset(tmp_path / "more", dermoscopy, range(10, 15))  # 10 is in the other's val
    first, second = planned(tmp_path, skin_dataset, tmp_path / "more").datasets
    assert [len(part) for part in (first.training, first.validation)] == [8, 3]
    assert [image.stem[-2:] for image in second.training] == ["11", "12", "13", "14"]


def test_a_data_set_is_given_once(skin_dataset, tmp_path):
    for again in (skin_dataset, skin_dataset / "val"):
        with pytest.raises(UsageError, match="give only one"):
            planned(tmp_path, skin_dataset, again)


@pytest.fixture
def two_tissues(tmp_path, save):
    """Each lesion's left part is pale, and class 5; its right is class 2. The top is ignored."""

    def draw(seed):
        image, mask = dermoscopy(seed)
        values = mask * np.where(np.arange(256) < mask_box(mask).centre[0], 5, 2).astype(np.uint8)
        image[values == 5] = image[values == 5] // 3 + (150, 150, 0)
        values[:12] = 255
        return image, values

    for seed in range(10):
        for part, pixels in zip(("images", "masks"), draw(seed), strict=True):
            save(tmp_path / f"data/{part}/{seed}.png", pixels)
    return tmp_path / "data", draw(99)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["fast", "full"])
def test_classes_are_kept_from_masks_to_masks(two_tissues, tmp_path, train, invoke, jaccard, model):
    data, (image, values) = two_tissues
    classes = ("--class", "2=dark", "--class", "5=pale", "--keep-classes")
    short = ("--epochs", 40, "--learning-rate", 2.5e-3)  # so few steps need a higher rate
    run = train(data, tmp_path / "run", "--from", model, *short, *classes)
    assert invoke(export.app, run).exit_code == 0
    result = Segmenter(run)(image)
    assert {lesion.lesion_class for lesion in result.lesions} == {(2, "dark"), (5, "pale")}
    assert min(jaccard(result.label_map.classes == v, values == v) for v in (2, 5)) > 0.7


def test_touching_instances_stay_apart_for_a_detector(tmp_path, save):
    save(tmp_path / "a.png", dermoscopy(0)[0])
    for name, columns in (("a_mask", slice(40, 100)), ("a_mask_1", slice(100, 160))):
        mask = np.zeros((192, 256), bool)
        mask[50:120, columns] = True
        save(tmp_path / f"{name}.png", mask)
    (item,) = Dataset(tmp_path).labelled(None)
    image = read_rgb(item.image)
    samples = (
        target_of(METHODS[name], [LESION])(item, image, image.size) for name in ("fast", "full")
    )
    assert [len(lesion_boxes(sample.mask > 127)) for sample in samples] == [1, 2]
