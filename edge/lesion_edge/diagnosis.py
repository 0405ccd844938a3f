"""What `lesion-bench --check` reports: the machine, and whether each backend works on it."""

import os
import platform
import re
from contextlib import suppress
from importlib import import_module, metadata
from pathlib import Path
from statistics import mean
from typing import Literal, NamedTuple

import cv2
import numpy as np

from lesion_core.errors import LesionError
from lesion_core.io.images import decode
from lesion_core.metrics import Counts
from lesion_core.types.prompt import Prompt
from lesion_edge import child_process
from lesion_edge.backends import Backend, RunPrecision, machine, tensorrt
from lesion_edge.backends.base import MIN_MEAN_DICE, BackendFaultError, BackendUnavailableError
from lesion_edge.model_files import processor_name
from lesion_edge.segmenter import Segmenter

State = Literal["ok", "not ready", "failed"]

_PACKAGES = ("onnxruntime", "onnxruntime-gpu", "openvino", "cuda-bindings", "lesion-toolkit")
_MAX_IMAGES = 16


class Finding(NamedTuple):
    backend: Backend
    state: State
    detail: str
    models: list[str]


def describe_machine() -> dict[str, object]:
    """It leaves out what is not installed, or does not apply."""
    facts: dict[str, object] = {
        "processor": processor_name(),
        "cores": os.cpu_count(),
        "offline cores": machine.offline_cores(),
        "system": f"{platform.system()} {platform.machine()}",
        "jetson linux": machine.jetson_release(),
        "power mode": (mode := machine.power_mode()) and f"{mode.number} ({mode.name})",
        "python": platform.python_version(),
        "numpy": np.__version__,
        "opencv": cv2.__version__,
    }
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            facts[package] = metadata.version(package)
    with suppress(BackendUnavailableError):
        machine.require_onnxruntime_loads()
        onnxruntime = import_module("onnxruntime")
        facts["onnxruntime"] = onnxruntime.__version__
        facts["providers"] = " ".join(onnxruntime.get_available_providers())
    facts["driver"] = machine.driver_version()
    with suppress(BackendUnavailableError):
        gpu = tensorrt.find_gpu()
        facts |= {"gpu": str(gpu), "cuda": "{}.{}".format(*gpu.cuda)}
    with suppress(BackendUnavailableError):
        facts["tensorrt"] = f"tensorrt {tensorrt.import_tensorrt().__version__}"
    return {name: value for name, value in facts.items() if value}


def describe_cameras() -> dict[str, object]:
    """No camera is opened."""
    registry = cv2.videoio_registry
    drivers = [b for b in registry.getCameraBackends() if registry.hasBackend(b)]
    windows = re.search(r"GUI:[ \t]+(?!NONE)(\S+)", cv2.getBuildInformation())
    for_windows = "pip uninstall opencv-python-headless && pip install opencv-python"
    for_gstreamer = "JetPack's OpenCV has it, as do Linux distributions'"
    if machine.jetson_release():
        for_windows = for_gstreamer = (
            f"pip uninstall opencv-python-headless && {machine.JETSON_SETUP}"
        )
    devices = " ".join(sorted(map(str, Path("/dev").glob("video*"))))
    return {
        "cameras": (devices or "none") if platform.system() == "Linux" else "not listed",
        "camera drivers": " ".join(map(registry.getBackendName, drivers)) or "none",
        "gstreamer": "yes" if cv2.CAP_GSTREAMER in drivers else f"no; {for_gstreamer}",
        "windows": windows[1] if windows else f"no; for --show: {for_windows}",
    }


def check_backend(
    backend: Backend, precision: RunPrecision | None, models: list[str], images: list[str]
) -> list[Finding]:
    """In a process of its own, so that a library that crashes is a finding too."""
    try:
        findings = child_process.ask(__name__, (backend, precision, models, images))
    except LesionError as error:
        return [Finding(backend, "failed", str(error), models)]
    return [Finding(*fields) for fields in findings]


def check_here(
    backend: Backend, precision: RunPrecision | None, models: list[str], images: list[str]
) -> list[Finding]:
    """Models with the same outcome share a finding."""
    outcomes: dict[tuple[State, str], list[str]] = {}
    for model in models:
        outcome = _outcome(backend, precision, model, images[:_MAX_IMAGES])
        outcomes.setdefault(outcome, []).append(model)
    return [Finding(backend, *outcome, names) for outcome, names in outcomes.items()]


def _outcome(
    backend: Backend, precision: RunPrecision | None, model: str, images: list[str]
) -> tuple[State, str]:
    try:
        segmenter = Segmenter(model, backend=backend, precision=precision)
        is_reference = (segmenter.backend, segmenter.precision) == ("cpu", "fp32")
        actual = _masks(segmenter, images)
        expected = (
            actual
            if is_reference
            else _masks(Segmenter(model, backend="cpu", precision="fp32"), images)
        )
    except LesionError as error:
        is_missing = isinstance(error, BackendUnavailableError)
        is_fault = isinstance(error, BackendFaultError) or not is_missing
        return "failed" if is_fault else "not ready", str(error)
    # Two backends that both find nothing agree, however broken one of them is.
    if not any(mask.any() for mask in expected):
        return "failed", "the CPU outlines no lesion: give --images with lesions that it finds"
    if is_reference:
        return "ok", "fp32, the reference, outlines lesions"
    pairs = [pair for pair in zip(actual, expected, strict=True) if any(m.any() for m in pair)]
    dice = mean(Counts.of(*pair).ratios()["dice"] for pair in pairs)
    detail = f"{segmenter.precision}, mean Dice {dice:.3f} against the CPU's FP32"
    return "ok" if dice >= MIN_MEAN_DICE[segmenter.precision] else "failed", detail


def _masks(segmenter: Segmenter, images: list[str]) -> list[np.ndarray]:
    needs_box = segmenter.spec.needs_prompt
    return [
        segmenter(image, Prompt.central(decode(image).size).boxes if needs_box else None).mask
        for image in images
    ]


if __name__ == "__main__":
    child_process.answer(check_here)
