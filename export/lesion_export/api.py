"""`export`, which `lesion-export` calls."""

import filecmp
from contextlib import nullcontext
from pathlib import Path

from lesion_core.console import note, report
from lesion_core.errors import UsageError, check_choice, needs_extra
from lesion_core.io.files import is_empty_folder, locked
from lesion_core.spec.folder import copy_model
from lesion_core.spec.model import PRECISIONS, WEIGHTS_FILE, ModelSpec, Precision
from lesion_core.training.known_images import KnownImages
from lesion_edge.backends.machine import require_onnxruntime_loads
from lesion_edge.backends.tensorrt import Device, find_device
from lesion_edge.bundled import bundled_models, find_model
from lesion_edge.model_files import ModelFiles
from lesion_export.check_images import images_to_check


def export(
    model: str | Path,
    out: str | Path | None = None,
    *,
    precision: Precision | None = None,
    trt: bool = False,
    images: str | Path | None = None,
    standalone: str | Path | None = None,
    web: str | Path | None = None,
) -> Path:
    """Compile a run, a model folder or a bundled model, and return the folder that holds it.

    The keywords are the options of `lesion-export`. What fails its check is not kept.
    """
    precision = precision or ("fp16" if trt else "fp32")
    check_choice("precision", precision, PRECISIONS)
    require_onnxruntime_loads()
    if standalone or web:
        if out or trt or precision != "fp32":
            raise UsageError("--standalone and --web do not go with --out, --precision or --trt")
        paths = (Path(path) if path else None for path in (standalone, web, images))
        return _export_portable(model, *paths)
    device = find_device() if trt else None
    source, out = find_model(model), Path(out) if out else None
    # A run may be exported in place while it trains.
    is_copy = out and not (out.exists() and out.samefile(source))
    with locked(out) if out and is_copy else nullcontext():
        _export(model, out, precision, device, Path(images) if images else None)
        if out and (known := KnownImages.of_model(source)):
            known.write(out)
    return out or source


def _export(
    model: str | Path,
    out: Path | None,
    precision: Precision,
    device: Device | None,
    images: Path | None,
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
        from lesion_export.engines import choose_default_precision, export_engines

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
        times = choose_default_precision(ModelFiles.open(folder), device, checks)
        listed = ", ".join(f"{name} {ms:.2f} ms" for name, ms in times.items())
        note(f"{next(iter(times))} is the default on this GPU ({listed})")


def _export_portable(
    model: str | Path, file: Path | None, page: Path | None, images: Path | None
) -> Path:
    with needs_extra("export"):
        from lesion_export.portable import check_portable, export_portable

    spec = ModelSpec.read(source := find_model(model))
    check_portable(spec, file, page)
    if not spec.graphs:
        export(model, images=images)
    export_portable(ModelFiles.open(source), file, page, images_to_check(source, images))
    return source


def _check_destination(source: Path, out: Path) -> None:
    if not out.exists() or is_empty_folder(out) or out.samefile(source):
        return
    weights = out / WEIGHTS_FILE
    if not (weights.is_file() and filecmp.cmp(weights, source / WEIGHTS_FILE, shallow=False)):
        raise UsageError(f"{out} holds other files or another model: choose another --out")
