"""Label a set from nothing in Chromium, train from the page, and score the model.

python benchmarks/label_and_train.py DATA/wounds/fifty [--photos 4] [--train-options "--epochs 2"]

The simulated user sees each true mask. They drag a box around each lesion, with each side off by
up to 5%, and then click its largest error until its Dice is 0.95, three times at most. A second
model is trained on the true masks of the same photos, with the same options.
"""

import argparse
import json
import shlex
import shutil
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import hardware, program, run, serving
from label_page import LabelPage, chromium
from playwright.sync_api import expect

from lesion_core.data import Dataset
from lesion_core.inference.clicks import next_click
from lesion_core.types.masks import label_lesions
from lesion_edge import Box, score_image

JITTER, GOOD_DICE, MAX_CLICKS = 0.05, 0.95, 3
TRAINING_MS = 3 * 3600 * 1000


def dice(predicted: np.ndarray, true: np.ndarray) -> float:
    return score_image(predicted, true)[1]["dice"]


def label_photo(label: LabelPage, true: np.ndarray, random: np.random.Generator) -> None:
    numbers, boxes = label_lesions(true)
    for number, box in boxes.items():
        slips = random.uniform(-JITTER, JITTER, 4) * np.tile(box[2:], 2)
        label.box(Box.from_corners(*np.add(box.corners, slips)).clipped(label.size))
        for _ in range(MAX_CLICKS):
            if dice(mask := label.mask(), lesion := numbers == number) >= GOOD_DICE:
                break
            label.click(*next_click(mask, lesion))
    label.press("Enter" if boxes else "x")


def test_dice(model: Path) -> float:
    command = [program("lesion-eval"), arguments.data / "test", "--model", model, "--json"]
    (result,) = json.loads(subprocess.check_output(command))["results"]
    return result["per_image_mean"]["dice"]["mean"]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("--photos", type=int)
parser.add_argument("--train-options", default="")
arguments = parser.parse_args()
items = Dataset(arguments.data / "train").labelled(None)[: arguments.photos]
truth = {item.image.name: item.mask() for item in items}

with TemporaryDirectory() as folder:
    given, out = Path(folder, "true"), Path(folder, "labelled")
    for item in items:
        for part, path in (("images", item.image), ("masks", item.label.source)):
            (given / part).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, given / part)
    demo = [program("lesion-demo"), "--port", 7891, "--label", given / "images", "--out", out]
    demo += [f"--train-options={arguments.train_options}"]
    with serving(demo, folder), chromium() as browser:
        label, random = LabelPage(browser, 7891), np.random.default_rng(0)
        page, started = label.page, time.monotonic()
        page.get_by_label("Pre-label with").select_option("")
        expect(page.locator(".queue")).to_contain_text("by name")
        for _ in items:
            label.wait()
            label_photo(label, truth[name := label.name], random)
            expect(page.locator("#label-name")).not_to_have_text(name)
        labelled = time.monotonic()
        page.get_by_text("Train on what I have reviewed").click()
        outcome = page.locator(".training .about", has_text="pre-labels").or_(
            page.locator(".failed")
        )
        assert "pre-labels" in (said := outcome.inner_text(timeout=TRAINING_MS)), said
        trained = time.monotonic()
    agreement = [dice(x.mask(), truth[x.image.name]) for x in Dataset(out).labelled(None)]
    print(f"{hardware()}; {len(agreement)} photos in {labelled - started:.0f} s")
    print(f"{label.actions / len(items):.1f} actions a photo, with the key that accepts it")
    print(f"the labels' Dice against the true masks: {np.mean(agreement):.3f}")
    print(f"trained from the page in {trained - labelled:.0f} s", flush=True)
    print(
        f"test Dice, trained on these labels: {test_dice(out / 'models/round-1'):.3f}", flush=True
    )
    run("lesion-train", given, "--out", Path(folder, "run"), *shlex.split(arguments.train_options))
    print(f"test Dice, trained on the true masks: {test_dice(Path(folder, 'run')):.3f}")
