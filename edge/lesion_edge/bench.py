"""Timing one model on one backend, stage by stage. Each runs in a new process of its own."""

import re
import time
from collections import defaultdict
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lesion_core.inference import Pipeline, build_pipeline
from lesion_core.io.images import read_rgb
from lesion_core.io.labels.masks import encode_mask
from lesion_core.types.prompt import Prompt
from lesion_edge import child_process
from lesion_edge.backends import Backend, RunPrecision, load_runtime
from lesion_edge.model_files import ModelFiles
from lesion_edge.stopwatch import TimedGraphs

_WARM_UP_RUNS = 3


class Case(NamedTuple):
    model: str
    backend: Backend
    precision: RunPrecision
    images: list[str]
    runs: int


def measure(case: Case) -> dict[str, Any]:
    """Start-up is from launching Python to the first mask."""
    launched = time.time()
    result = child_process.ask(__name__, case)
    result["start_up_s"] = round(result.pop("first_mask_at") - launched, 3)
    return result


def _measure_here(case: Case) -> dict[str, Any]:
    files = ModelFiles.open(case.model)
    timed = TimedGraphs(load_runtime(files, case.backend, case.precision).graphs)
    pipeline, first_mask_at = build_pipeline(files.spec, timed.graphs), 0.0
    times = defaultdict(list)
    for run, image in zip(range(-_WARM_UP_RUNS, case.runs), cycle(case.images)):
        stages = _time_stages(pipeline, timed, Path(image))
        first_mask_at = first_mask_at or time.time()
        for stage, seconds in stages.items() if run >= 0 else ():
            times[stage].append(1000 * seconds)
    in_memory = np.sum([times[stage] for stage in ("prepare", "network", "outline")], axis=0)
    return {
        "stages_ms": {
            stage: {"median": round(np.median(ms), 3), "p95": round(np.percentile(ms, 95), 3)}
            for stage, ms in times.items()
        },
        "frames_per_second": round(1000 / in_memory.mean(), 1),
        "first_mask_at": first_mask_at,
        "peak_memory_mb": _peak_megabytes(),
    }


def _time_stages(pipeline: Pipeline, timed: TimedGraphs, image: Path) -> dict[str, float]:
    started = time.perf_counter()
    rgb = read_rgb(image, pipeline.spec.decode_size, pipeline.spec.window)
    prompt = Prompt(Prompt.central(rgb.size).boxes) if pipeline.spec.needs_prompt else None
    decoded = time.perf_counter()
    result = pipeline(rgb, prompt)
    mask = result.mask
    outlined = time.perf_counter()
    _ = result.lesions
    measured = time.perf_counter()
    encode_mask(mask)
    ended = time.perf_counter()
    prepare = timed.calls[0][0] - decoded
    network = timed.take_seconds()
    return {
        "decode": decoded - started,
        "prepare": prepare,
        "network": network,
        "outline": outlined - decoded - prepare - network,
        "measure": measured - outlined,
        "encode": ended - measured,
        "total": ended - started,
    }


def _peak_megabytes() -> int | None:
    """Linux's own figure for this process. `getrusage` would count its parent's peak too."""
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(peak[1]) * 1024 // 10**6 if peak else None


if __name__ == "__main__":
    child_process.answer(lambda *fields: _measure_here(Case(*fields)))
