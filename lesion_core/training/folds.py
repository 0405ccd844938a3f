"""Cross-validation: each fold's score on its own images, and their mean and spread."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from lesion_core.data import Dataset
from lesion_core.io.files import write_atomically
from lesion_core.io.images import read_rgb
from lesion_core.spec.model import ModelSpec
from lesion_core.training.methods import find_method
from lesion_core.training.run import Plan
from lesion_core.training.scoring import name_scores, score, torch_pipeline
from lesion_core.training.targets import target_of
from lesion_core.training.weights import load_network


def fold_folder(out: Path, fold: int) -> Path:
    return out / f"fold-{fold + 1}"


def score_held_out(plan: Plan, datasets: Sequence[Dataset], folder: Path) -> None:
    """At the images' own size. The result goes into the fold's `model.json`."""
    spec, target = ModelSpec.read(folder), target_of(find_method(plan.method), plan.classes)
    samples = (
        (image, target(item, image, image.size))
        for item in plan.items(datasets, "held_out")
        for image in [read_rgb(item.image, spec.decode_size, spec.window)]
    )
    scores = name_scores(
        "held_out", spec, *score(torch_pipeline(load_network(folder), spec), samples).means
    )
    spec.model_copy(update={"scores": spec.scores | scores}).write(folder)


def summarise(out: Path, folds: int) -> str:
    """Write `folds.csv` for the folds that are done, and return it as a table."""
    done = {}
    for folder in (fold_folder(out, fold) for fold in range(folds)):
        scores = ModelSpec.read(folder).scores if ModelSpec.exists_in(folder) else {}
        if held_out := {name: v for name, v in scores.items() if name.startswith("held_out")}:
            done[folder.name] = held_out
    columns = {name: [row[name] for row in done.values()] for name in next(iter(done.values()))}
    if len(done) > 1:
        for label, reduce in (("mean", statistics.mean), ("deviation", statistics.stdev)):
            done[label] = {name: reduce(values) for name, values in columns.items()}
    rows = [["fold", *columns], *([n, *(f"{v:.4f}" for v in r.values())] for n, r in done.items())]
    write_atomically(out / "folds.csv", "".join(f"{','.join(row)}\n" for row in rows).encode())
    return "\n".join("".join(cell.ljust(22) for cell in row).rstrip() for row in rows)
