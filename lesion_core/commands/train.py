"""`lesion-train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lesion_core.api import Attention, Subject, train
from lesion_core.commands import options
from lesion_core.console import command


@command
def app(
    data: Annotated[list[Path], Argument(help="Folders of images, with their labels.")],
    out: Annotated[Path, Option(help="The run's folder.")],
    method: Annotated[
        str | None,
        Option(
            help="fast, fast-weak, prompt, full, weak, dsca, vit, unet, deeplabv3plus, maskrcnn.",
            show_default="fast",
        ),
    ] = None,
    preset: Annotated[
        str | None, Option(help="few, edge, general or paper.", show_default="from the data")
    ] = None,
    start_from: Annotated[
        str | None,
        Option("--from", help="A bundled model, a model folder, or imagenet."),
    ] = None,
    unlabelled_images: Annotated[
        Path | None, Option(help="A folder of more photos, which a teacher labels.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out.")] = False,
    export: Annotated[bool, Option(help="Compile the model to ONNX at the end.")] = True,
    attention: Annotated[
        Attention | None,
        Option(help="Where full and weak put CBAM.", show_default="blocks"),
    ] = None,
    without: Annotated[
        str | None, Option(metavar="dc,pa,ca,mea", help="Modules that dsca leaves out.")
    ] = None,
    augmentation: Annotated[
        Subject | None,
        Option(help="What the images are.", show_default="from the data"),
    ] = None,
    folds: Annotated[int | None, Option(help="Cross-validate in this many folds.")] = None,
    fold: Annotated[int | None, Option(help="Train only this one of the folds.")] = None,
    epochs: Annotated[int | None, Option(help="Passes over the data.")] = None,
    batch_size: Annotated[int | None, Option(help="Over all processes.")] = None,
    learning_rate: Annotated[float | None, Option(help="At its peak.")] = None,
    size: Annotated[str | None, Option(metavar="WxH", help="The network's input size.")] = None,
    seed: Annotated[int | None, Option(help="Fixes every draw.")] = None,
    images: options.Images = None,
    labels: options.Labels = None,
    classes: options.Classes = None,
    keep_classes: options.KeepClasses = False,
    unlabelled: options.Unlabelled = "stop",
    patient: options.Patient = None,
) -> None:
    """Train a model, score it on held-out images, and export it."""
    train(**locals())


if __name__ == "__main__":
    app()
