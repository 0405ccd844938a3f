"""What the system says of its GPU and its power mode, before any native library is loaded."""

import platform
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lesion_edge.backends.base import BackendFaultError, BackendUnavailableError

ROOT = Path("/")
JETSON_SETUP = "bash edge/jetson/setup.sh"
# The oldest driver for each major version of CUDA.
DRIVER_FOR_CUDA = {12: 535, 13: 580}
_NVIDIA_VENDOR = "0x10de"


class PowerMode(NamedTuple):
    number: int
    name: str
    has_all_cores: bool


def jetson_release() -> str | None:
    """The version of Jetson Linux, such as 36.4.3."""
    found = re.search(r"R(\d+).*REVISION: ([\d.]+)", _read("etc/nv_tegra_release"))
    return ".".join(found.groups()) if found else None


def has_nvidia_gpu() -> bool:
    """With or without its driver."""
    cards = ROOT.glob("sys/bus/pci/devices/*/vendor")
    return bool(jetson_release() or shutil.which("nvidia-smi")) or any(
        _read(card) == _NVIDIA_VENDOR for card in cards
    )


def driver_version() -> str | None:
    """Linux's kernel module. A Jetson's is numbered differently, and comes with its JetPack."""
    found = re.search(r"\s(\d{3}\.[\d.]+)\s", _read("proc/driver/nvidia/version"))
    return found[1] if found and not jetson_release() else None


def has_driver_before_cuda(major: int) -> bool:
    version = driver_version()
    return bool(version and int(version.split(".")[0]) < DRIVER_FOR_CUDA[major])


def no_gpu_error(detail: str = "") -> BackendUnavailableError:
    if not has_nvidia_gpu():
        return BackendUnavailableError(
            "there is no NVIDIA GPU here; a container needs --gpus all, or --runtime nvidia"
        )
    return BackendUnavailableError(
        f"the NVIDIA driver offers no GPU ({detail}): install the driver and restart, "
        "unset CUDA_VISIBLE_DEVICES, or give Docker --runtime nvidia"
    )


def offline_cores() -> str:
    """Such as 8-11, or nothing."""
    present, online = (_read(f"sys/devices/system/cpu/{name}") for name in ("present", "online"))
    return _read("sys/devices/system/cpu/offline") if present != online else ""


def power_modes() -> list[PowerMode]:
    pattern = r"^< POWER_MODEL ID=(\d+) NAME=(\S+) >(.*?)(?=^<|\Z)"
    return [
        PowerMode(int(number), name, not re.search(r"^CPU_ONLINE \S+ 0", settings, re.M))
        for number, name, settings in re.findall(pattern, _read("etc/nvpmodel.conf"), re.M | re.S)
    ]


def power_mode() -> PowerMode | None:
    found = re.search(r"pmode:(\d+)", _read("var/lib/nvpmodel/status"))
    return next((mode for mode in power_modes() if found and mode.number == int(found[1])), None)


@cache
def require_onnxruntime_loads() -> None:
    """Some of its Arm builds abort on import while cores are offline, so a child tries it first."""
    if platform.machine() != "aarch64" or not (offline := offline_cores()):
        return
    probe = subprocess.run([sys.executable, "-c", "import onnxruntime"], capture_output=True)
    if probe.returncode >= 0:
        return
    modes = [f"sudo nvpmodel -m {m.number} ({m.name})" for m in power_modes() if m.has_all_cores]
    raise BackendFaultError(
        f"this ONNX Runtime aborts while cores {offline} are offline. `{JETSON_SETUP}` installs "
        "one that does not. Or choose a power mode that has every core online: "
        f"{' or '.join(modes) or 'on a Jetson, sudo nvpmodel -m 0'}"
    )


def _read(path: str | Path) -> str:
    try:
        return (ROOT / path).read_text(errors="replace").strip()
    except OSError:
        return ""
