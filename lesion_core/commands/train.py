"""`lesion-train`."""

import os
import re
import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from lesion_core.commands import options
from lesion_core.console import command, note, report
from lesion_core.data import Dataset, Layout
from lesion_core.errors import needs_extra
from lesion_core.io.files import locked
from lesion_core.types.geometry import Size

_SIDES = range(64, 2049, 32)
_DSCA_MODULES = ("dc", "pa", "ca", "mea")


def _parse_size(text: str) -> Size:
    match = re.fullmatch(r"(\d+)(?:x(\d+))?", text.strip().lower())
    size = Size(int(match[1]), int(match[2] or match[1])) if match else None
    if not size or any(side not in _SIDES for side in size):
        raise BadParameter("--size takes multiples of 32 from 64 to 2048, such as 256x192")
    return size


def _parse_modules(text: str) -> list[str]:
    named = set(re.split(r"[,\s]+", text.strip().lower()))
    if not named <= set(_DSCA_MODULES):
        raise BadParameter(f"--without takes some of {','.join(_DSCA_MODULES)}")
    return [module for module in _DSCA_MODULES if module in named]


@command
def app(
    datasets: Annotated[list[Path], Argument(help="Folders of images, with their labels.")],
    out: Annotated[Path, Option(help="The run's folder.")],
    method: Annotated[
        str | None,
        Option(
            help="fast, fast-weak, prompt, full, weak, dsca, unet, deeplabv3plus, maskrcnn.",
            show_default="fast",
        ),
    ] = None,
    preset: Annotated[
        str | None, Option(help="edge, general or paper.", show_default="edge")
    ] = None,
    start_from: Annotated[
        str | None, Option("--from", help="Fine-tune this bundled model or model folder.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out.")] = False,
    attention: Annotated[
        Literal["blocks", "stages"] | None,
        Option(help="Where full and weak put CBAM.", show_default="blocks"),
    ] = None,
    without: Annotated[
        str | None, Option(metavar="dc,pa,ca,mea", help="Modules that dsca leaves out.")
    ] = None,
    augmentation: Annotated[
        Literal["photos", "scans", "slides"] | None,
        Option(help="What the images are.", show_default="from the data"),
    ] = None,
    folds: Annotated[int | None, Option(min=2, help="Cross-validate in this many folds.")] = None,
    fold: Annotated[int | None, Option(min=1, help="Train only this one of the folds.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="Passes over the data.")] = None,
    batch_size: Annotated[int | None, Option(min=2, help="Over all processes.")] = None,
    learning_rate: Annotated[float | None, Option(min=1e-9, max=1, help="At its peak.")] = None,
    size: Annotated[str | None, Option(metavar="WxH", help="The network's input size.")] = None,
    seed: Annotated[int | None, Option(min=0, max=2**32 - 1, help="Fixes every draw.")] = None,
    images: options.Images = None,
    labels: options.Labels = None,
    classes: options.Classes = None,
    keep_classes: options.KeepClasses = False,
    unlabelled: options.Unlabelled = "stop",
    patient: options.Patient = None,
) -> None:
    """Train a model, keeping the weights that score best on validation."""
    given = {
        "attention": attention,
        "without": _parse_modules(without) if without else None,
        "augmentation": augmentation,
        "epochs": epochs,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "input_size": _parse_size(size) if size else None,
        "seed": seed,
    }
    overrides = {name: value for name, value in given.items() if value is not None}
    if fold and fold > (folds or 0):
        raise BadParameter("--fold needs --folds, and counts from 1 up to it")
    layout = Layout(images, labels, tuple(classes or ()), unlabelled, patient, keep_classes)
    data = [Dataset(root, layout) for root in datasets]
    # Read by torch as it loads. Huge pages spare a CPU run most of its page faults.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    with needs_extra("train"):
        from lesion_core.training import session
        from lesion_core.training.folds import fold_folder, score_held_out, summarise
        from lesion_core.training.planning import Planner
        from lesion_core.training.run import claim_folder

    accelerator = session.make_accelerator()
    is_main = accelerator.is_main_process
    planner = Planner(
        data, method, preset, start_from, overrides, folds, note if is_main else lambda _: None
    )
    if folds:
        claim_folder(out, resume, folds=True)
    for number in [fold - 1] if fold else range(folds or 1):
        folder = fold_folder(out, number) if folds else out
        with locked(folder) if is_main else nullcontext():
            claim_folder(folder, resume)
            plan = planner.plan(folder, number)
            accelerator.wait_for_everyone()
            best = session.train(plan, data, folder, accelerator)
            if is_main:
                jaccard = f"{best.validation_jaccard:.3f}"
                report(f"{folder}: validation Jaccard {jaccard} at epoch {best.epoch}")
                if folds:
                    score_held_out(plan, data, folder)
        accelerator.free_memory()
    if is_main:
        if folds:
            report(summarise(out, folds))
        note(f"Next: lesion-export {shlex.quote(str(folder))}")
    accelerator.end_training()


if __name__ == "__main__":
    app()
