"""`lesion-export`."""

import filecmp
import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from lesion_core.console import command, note, report
from lesion_core.errors import UsageError, needs_extra
from lesion_core.io.files import is_empty_folder, locked
from lesion_core.spec.folder import copy_model
from lesion_core.spec.model import WEIGHTS_FILE, ModelSpec, Precision
from lesion_edge.backends.tensorrt import Device, find_device
from lesion_edge.bundled import bundled_models, find_model
from lesion_edge.model_files import ModelFiles
from lesion_export.check_images import images_to_check


@command
def app(
    model: Annotated[
        str | None,
        Argument(
            help="A training run, a model folder or a bundled model.",
            show_default="with --trt or --precision, every bundled model",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            help="Write a folder with the model alone.", show_default="in place", file_okay=False
        ),
    ] = None,
    precision: Annotated[
        Precision | None, Option(help="Add this one.", show_default="fp32; with --trt, fp16")
    ] = None,
    trt: Annotated[bool, Option("--trt", help="Build TensorRT engines for this GPU.")] = False,
    images: Annotated[
        Path | None,
        Option(
            help="Images with lesions, to check on and to calibrate INT8 on.",
            show_default="the run's validation images, and the examples",
            exists=True,
            file_okay=False,
        ),
    ] = None,
) -> None:
    """Compile a model to static ONNX, or to TensorRT. What fails its check is not kept."""
    precision = precision or ("fp16" if trt else "fp32")
    if not model and (out or (precision == "fp32" and not trt)):
        raise BadParameter("name the model to export")
    device = find_device() if trt else None
    for name in [model] if model else bundled_models():
        # A run may be exported in place while it trains.
        is_copy = out and not (out.exists() and out.samefile(find_model(name)))
        with locked(out) if out and is_copy else nullcontext():
            _export(name, out, precision, device, images)
    chosen = f" --model {shlex.quote(str(out or model))}" if model else ""
    note(f"Next: lesion-segment IMAGES{chosen}")


def _export(
    model: str, out: Path | None, precision: Precision, device: Device | None, images: Path | None
) -> None:
    source = find_model(model)
    folder, label = out or source, out or model
    is_plain = precision == "fp32" and not device
    if is_plain and not out and source in bundled_models().values():
        raise UsageError(f"{model} is bundled already exported: give --out to export a copy")
    _check_destination(source, folder)
    is_exported = bool(ModelSpec.read(source).graphs)
    # Engines may be built from the graphs that were calibrated on another computer.
    reuse = (
        device and is_exported and not images and precision in ModelFiles.open(source).precisions
    )
    checks = images_to_check(source, images, must_be_real=precision == "int8" and not reuse)

    if is_plain or not is_exported:
        with needs_extra("train"):
            from lesion_export.exporting import export_model

        report(f"{label}: {export_model(source, folder, checks)}")
    elif out:
        copy_model(source, out)
    with needs_extra("export"):
        from lesion_export.deriving import derive
        from lesion_export.engines import export_engines

    if precision != "fp32" and not (reuse and precision in ModelFiles.open(folder).precisions):
        report(
            f"{label}, {precision} on the CPU: {derive(ModelFiles.open(folder), precision, checks)}"
        )
        if precision == "int8":
            is_default = ModelFiles.open(folder).int8_mark.exists()
            note(f"INT8 is {'now' if is_default else 'not'} the default on this processor")
    if device:
        note(f"Building {label} for {device.gpu}; this can take minutes")
        trial = export_engines(ModelFiles.open(folder), precision, device, checks)
        report(f"{label}, {precision} on TensorRT: {trial}")


def _check_destination(source: Path, out: Path) -> None:
    if not out.exists() or is_empty_folder(out) or out.samefile(source):
        return
    weights = out / WEIGHTS_FILE
    if not (weights.is_file() and filecmp.cmp(weights, source / WEIGHTS_FILE, shallow=False)):
        raise UsageError(f"{out} holds other files or another model: choose another --out")


if __name__ == "__main__":
    app()
