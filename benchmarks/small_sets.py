"""The plain command, and dsca, fast and unet at equal time, on small sets; and dsca's ablations.

python benchmarks/small_sets.py DATA WORK [SET-METHOD ...]

Runs that are finished are not trained again. With names, it runs only those.
"""

import os
import sys
from functools import partial
from pathlib import Path

from common import race, run

from lesion_core.data import Dataset
from lesion_edge import Segmenter, decode, evaluate

SPLITS = {"lung": [], "tnbc": ["--folds", 3, "--fold", 1], "thyroid": ["--folds", 5, "--fold", 1]}
# Chosen from each network's speed on one core, and not from its scores.
EPOCHS = {
    "lung": {"dsca": 12, "fast": 22, "unet": 5},
    "tnbc": {"dsca": 12, "fast": 23, "unet": 5},
    "thyroid": {"dsca": 32, "fast": 58, "unet": 13},
}
CASES = (
    {
        f"{name}-{method}": (name, ["--method", method, "--epochs", epochs])
        for name, methods in EPOCHS.items()
        for method, epochs in methods.items()
    }
    | {f"{name}-plain": (name, []) for name in ("tnbc", "thyroid")}
    | {
        f"tnbc-without-{modules}": (
            "tnbc",
            ["--method", "dsca", "--epochs", 12, "--without", modules],
        )
        for modules in ("dc,pa,ca,mea", "pa,ca,mea", "ca,mea", "mea")
    }
)


def train(data: Path, out: Path) -> None:
    name, options = CASES[out.name]
    if not (out / "seconds").exists():
        started = processor_seconds()
        run("lesion-train", data / name, "--out", out, *SPLITS[name], *options)
        seconds = processor_seconds() - started
        run("lesion-export", next(out.glob("fold-*"), out))
        (out / "seconds").write_text(str(seconds))


def processor_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def describe(data: Path, out: Path) -> str:
    dataset, folder = Dataset(data / CASES[out.name][0]), next(out.glob("fold-*"), out)
    segmenter = Segmenter(folder)
    if folder == out:
        dice = evaluate(dataset.root, segmenter).means["dice"].mean
    else:
        dice = segmenter.spec.scores["held_out_dice"]
    image = decode(dataset.images[dataset.splits[0]][0])
    (milliseconds,) = race({"": partial(segmenter, image)}, rounds=3, calls=5).values()
    return (
        f"{out.name:28} Dice {dice:.3f}  {float((out / 'seconds').read_text()) / 60:4.1f} min  "
        f"{segmenter.spec.cost.parameters / 1e6:5.2f} M  "
        f"{milliseconds:5.1f} ms"
    )


data, work, chosen = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]
for case in chosen or CASES:
    train(data, work / case)
print(*(describe(data, work / case) for case in chosen or CASES), sep="\n")
