"""Timing, and the peers' networks. Speed does not depend on weights, so the peers' are random."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from lesion_edge import CHECK_BELOW, Size, bundled_models, decode, example_images
from lesion_edge.backends.onnx_runtime import onnxruntime
from lesion_edge.model_files import processor_name

PEERS = Path(__file__).resolve().parents[1] / "build" / "peers"
PEER_SETTINGS = {"YOLO_CONFIG_DIR": str(PEERS), "YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
AUTOMATIC = [name for name in bundled_models() if name != "prompt"]  # they need no box or click


def program(name: str) -> Path:
    return Path(sys.executable).with_name(name)


def run(name: str, *arguments: object) -> None:
    subprocess.run([program(name), *map(str, arguments)], stdout=sys.stderr, check=True)


def environment(**settings: str) -> dict[str, str]:
    return os.environ | settings


@contextmanager
def serving(command: list, temporary: str) -> Iterator[subprocess.Popen]:
    settings = environment(TMPDIR=temporary, GRADIO_ANALYTICS_ENABLED="False")
    with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, env=settings) as server:
        try:
            server.stdout.readline()
            yield server
        finally:
            server.terminate()


def megabytes(pid: int) -> tuple[int, ...]:
    """A process's memory now, and at its peak."""
    status = Path(f"/proc/{pid}/status").read_text()
    return tuple(
        int(re.search(rf"{k}:\s*(\d+)", status)[1]) * 1024 // 10**6 for k in ("VmRSS", "VmHWM")
    )


def hardware() -> str:
    return f"{processor_name()}, {os.cpu_count()} cores"


def race(
    runners: Mapping[str, Callable[[], object]], rounds: int, calls: int = 1
) -> dict[str, float]:
    """Median milliseconds a call. Runners take turns, so that drift hits them alike."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    for round_ in range(rounds + 1):
        for name, run in runners.items():
            time.sleep(0.2)  # lets the last runner's idle threads stop spinning
            for _ in range(calls):
                started = time.perf_counter()
                run()
                if round_:
                    times[name].append(1000 * (time.perf_counter() - started))
    return {name: statistics.median(values) for name, values in times.items()}


def report(times: Mapping[str, float], ours: str) -> None:
    print(hardware())
    for name, milliseconds in times.items():
        print(f"{name:52} {milliseconds:9.2f} ms  {milliseconds / times[ours]:6.1f}x")


def confidence_summary(confidence: np.ndarray, jaccard: np.ndarray) -> str:
    trusted = jaccard[confidence >= CHECK_BELOW]
    return (
        f"mean confidence {confidence.mean():.3f}; {np.sum(trusted < 0.5)} of the {len(trusted)} "
        f"at {CHECK_BELOW} or more have a Jaccard under 0.5"
    )


def example_inputs(size: Size) -> tuple[np.ndarray, np.ndarray]:
    """One image as our networks take it, and as the peers' do."""
    image = decode(example_images()[0]).rgb().resized(size)[None]
    return image, np.ascontiguousarray(image.transpose(0, 3, 1, 2) / np.float32(255))


def peer_runner(name: str, size: Size, threads: int = 0) -> Callable[[], object]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(peer_onnx(name, size), options)
    return partial(session.run, None, {"images": example_inputs(size)[1]})


def peer_onnx(name: str, size: Size) -> Path:
    """`yolo26n-seg` or `unet-resnet34`, installed and exported under build/ on first use."""
    path = PEERS / f"{name}-{size}.onnx"
    if not path.exists():
        if not (PEERS / "ultralytics").exists():
            # Apart from the project's environment: Ultralytics is under the AGPL.
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", str(PEERS)]
            subprocess.run([*pip, "requests"], check=True)
            subprocess.run([*pip, "--no-deps", "ultralytics"], check=True)
        script = Path(__file__).with_name("export_peer.py")
        subprocess.run(
            [sys.executable, script, name, *map(str, size), path],
            env=environment(PYTHONPATH=str(PEERS), **PEER_SETTINGS),
            cwd=PEERS,
            stdout=sys.stderr,
            check=True,
        )
    return path
