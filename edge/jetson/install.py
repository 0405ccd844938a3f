"""Install the toolkit and its `trt` extra without shadowing what the system already has.

pip cannot see JetPack's OpenCV, and would replace its numpy, so it is not left to decide.
"""

import platform
import re
import subprocess
import sys
from importlib import invalidate_caches, metadata, util
from pathlib import Path

KEPT = {"opencv-python-headless": "cv2", "numpy": "numpy"}
IS_JETPACK_6 = sys.version_info < (3, 12)
PRESENT_CORES, ONLINE_CORES = (
    b"/sys/devices/system/cpu/present\0",
    b"/sys/devices/system/cpu/online\0\0",
)


def install(*arguments: str) -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-warn-conflicts"]
    subprocess.run([*pip, *arguments], check=True)
    invalidate_caches()


def requirements(distribution: str) -> list[str]:
    listed = (line.partition(";") for line in metadata.requires(distribution) or [])
    wanted = [
        name
        for name, _, marker in listed
        if "extra" not in marker or re.search(r"""['"](export|trt)['"]""", marker)
    ]
    apart = ("onnxruntime", "tensorrt", "lesion-toolkit")
    return [name for name in wanted if not name.startswith(apart) and not is_kept(name)]


def is_kept(requirement: str) -> bool:
    module = KEPT.get(re.split(r"[^\w-]", requirement)[0])
    return bool(module and util.find_spec(module))


def count_online_cores_only(environment: Path) -> None:
    """Make the venv's own ONNX Runtime read the list of online cores, not of present ones.

    Up to 1.23, the last for Python 3.10, it indexes a table of the online cores by the numbers
    of the present ones, and aborts on import in a power mode that takes cores offline.
    """
    for library in environment.glob("lib/*/site-packages/onnxruntime/capi/*pybind11_state*.so"):
        draft = library.with_suffix(".draft")
        draft.write_bytes(library.read_bytes().replace(PRESENT_CORES, ONLINE_CORES))
        draft.replace(library)


def main(checkout: str) -> None:
    install("--no-deps", checkout)
    needed = requirements("lesion-toolkit")
    # It asks for a numpy one patch newer than JetPack 6's, and works with that. A GPU build stays.
    if not util.find_spec("onnxruntime"):
        install("--no-deps", "onnxruntime")
        needed += requirements("onnxruntime")
    if is_kept("numpy"):
        needed.append(f"numpy=={metadata.version('numpy')}")
    install(*needed, *["cuda-bindings<13"] * IS_JETPACK_6)
    if IS_JETPACK_6 and platform.machine() == "aarch64":
        count_online_cores_only(Path(sys.prefix))


if __name__ == "__main__":
    main(sys.argv[1])
