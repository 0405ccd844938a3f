"""`train`, which `lesion-train` calls, and `load_network`. Each imports torch when it is called."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import nullcontext
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from lesion_core.console import note, report
from lesion_core.data import Dataset, Layout
from lesion_core.errors import LesionError, UsageError, check_choice, needs_extra
from lesion_core.io.files import locked
from lesion_core.spec.folder import installed_models, model_folder
from lesion_core.types.geometry import Size

if TYPE_CHECKING:
    from lesion_core.nets.base import Network

Attention = Literal["blocks", "stages"]
Subject = Literal["photos", "close-ups", "tissues", "scans", "slides"]
Unlabelled = Literal["stop", "skip", "empty"]

_SIDES = range(64, 2049, 32)
_DSCA_MODULES = ("dc", "pa", "ca", "mea")
# The package that compiles models lies above this one, and names its function here.
_EXPORT_ENTRY_POINT = "lesion_toolkit.export"


def train(
    data: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    method: str | None = None,
    preset: str | None = None,
    start_from: str | Path | None = None,
    unlabelled_images: str | Path | None = None,
    resume: bool = False,
    export: bool = True,
    attention: Attention | None = None,
    without: str | Sequence[str] | None = None,
    augmentation: Subject | None = None,
    folds: int | None = None,
    fold: int | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    size: int | str | tuple[int, int] | None = None,
    seed: int | None = None,
    images: str | None = None,
    labels: str | None = None,
    classes: str | Sequence[str] | None = None,
    keep_classes: bool = False,
    unlabelled: Unlabelled = "stop",
    patient: str | None = None,
) -> Path:
    """Train on one data set or several, and return the run's folder, which `Segmenter` opens.

    The keywords are the options of `lesion-train`; `start_from` is its `--from`.
    """
    check_choice("attention", attention, (*get_args(Attention), None))
    check_choice("augmentation", augmentation, (*get_args(Subject), None))
    check_choice("unlabelled", unlabelled, get_args(Unlabelled))
    _check_ranges(
        folds=(folds, 2, 1000),
        epochs=(epochs, 1, 10**6),
        batch_size=(batch_size, 2, 10**6),
        learning_rate=(learning_rate, 1e-9, 1),
        seed=(seed, 0, 2**32 - 1),
    )
    if fold is not None and not 1 <= fold <= (folds or 0):
        raise UsageError("--fold needs --folds, and counts from 1 up to it")
    given = {
        "attention": attention,
        "without": _as_modules(without) if without else None,
        "augmentation": augmentation,
        "epochs": epochs,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "input_size": _as_size(size) if size else None,
        "seed": seed,
    }
    overrides = {name: value for name, value in given.items() if value is not None}
    names = (classes,) if isinstance(classes, str) else tuple(map(str, classes or ()))
    layout = Layout(images, labels, names, unlabelled, patient, keep_classes)
    roots = [data] if isinstance(data, str | os.PathLike) else data
    datasets, out = [Dataset(Path(root), layout) for root in roots], Path(out)
    # Read by torch as it loads. Huge pages spare a CPU run most of its page faults.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    with needs_extra("train"):
        from lesion_core.training import session
        from lesion_core.training.assessing import advice, verdict
        from lesion_core.training.folds import fold_folder, score_held_out, summarise
        from lesion_core.training.planning import Planner
        from lesion_core.training.run import claim_folder

    accelerator = session.make_accelerator()
    is_main = accelerator.is_main_process
    say = note if is_main else lambda _: None
    more = Path(unlabelled_images) if unlabelled_images else None
    planner = Planner(datasets, method, preset, start_from, overrides, folds, say, more)
    if folds:
        claim_folder(out, resume, folds=True)
    for number in [fold - 1] if fold else range(folds or 1):
        folder = fold_folder(out, number) if folds else out
        with locked(folder) if is_main else nullcontext():
            claim_folder(folder, resume)
            plan = planner.plan(folder, number)
            accelerator.wait_for_everyone()
            spec = session.train(plan, datasets, folder, accelerator)
            if is_main:
                report(f"{folder}: {verdict(spec, plan)}")
                if folds:
                    score_held_out(plan, datasets, folder)
        accelerator.free_memory()
    accelerator.end_training()
    if is_main and folds:
        report(summarise(out, folds))
    if is_main and export and not folds:
        _export(out)
    elif is_main:
        note(f"To run it without torch: lesion-export {shlex.quote(str(folder))}")
    for line in advice(spec, plan):
        say(line)
    return out


def load_network(model: str | Path) -> Network:
    """The torch network of a bundled model or a model folder, with its weights, in eval mode."""
    with needs_extra("train"):
        from lesion_core.training import weights

    return weights.load_network(model_folder(model, installed_models()))


def _export(run: Path) -> None:
    try:
        for point in entry_points(group=_EXPORT_ENTRY_POINT):
            point.load()(run)
    except LesionError as error:
        note(f"{run} is trained, but not exported: {error}")
    else:
        note(f"Next: lesion-segment PHOTOS --model {shlex.quote(str(run))}")


def _check_ranges(**ranges: tuple[float | None, float, float]) -> None:
    for name, (value, least, most) in ranges.items():
        if value is not None and not least <= value <= most:
            raise UsageError(f"--{name.replace('_', '-')} is from {least} to {most}, not {value}")


def _as_size(size: int | str | tuple[int, int]) -> Size:
    text = str(size) if isinstance(size, int | str) else "x".join(map(str, size))
    match = re.fullmatch(r"(\d+)(?:x(\d+))?", text.strip().lower())
    parsed = Size(int(match[1]), int(match[2] or match[1])) if match else None
    if not parsed or any(side not in _SIDES for side in parsed):
        raise UsageError("--size takes multiples of 32 from 64 to 2048, such as 256x192")
    return parsed


def _as_modules(without: str | Sequence[str]) -> list[str]:
    text = without if isinstance(without, str) else ",".join(without)
    named = set(re.split(r"[,\s]+", text.strip().lower()))
    if not named <= set(_DSCA_MODULES):
        raise UsageError(f"--without takes some of {','.join(_DSCA_MODULES)}")
    return [module for module in _DSCA_MODULES if module in named]
