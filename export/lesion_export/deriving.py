"""An exported model in another precision: converted, tried, and only then stored. No torch."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from lesion_core.io.files import write_atomically
from lesion_core.spec.model import Precision
from lesion_edge.backends import load_runtime
from lesion_edge.backends.onnx_runtime import OnnxGraph
from lesion_edge.model_files import ModelFiles
from lesion_export.precision import folded, to_fp16, to_int8
from lesion_export.verify import Trial, segment_all, try_against_fp32

# INT8 changes masks slightly, so it must earn its place as the default.
_WORTHWHILE_SPEED_UP, _WORTHWHILE_DICE = 1.15, 0.985


def derive(files: ModelFiles, precision: Precision, images: Sequence[Path]) -> Trial:
    models = {name: folded(graph, files.weights) for name, graph in files.graphs("fp32").items()}
    if precision == "int8":
        feeds = _record_feeds(files, images)
        # A graph that no image reached has no lesion to segment, which the trial then reports.
        names = (n for n, graph in files.spec.graphs.items() if graph.quantisable and feeds[n])
        models |= {name: to_int8(models[name], feeds[name]) for name in names}
    else:
        models = {name: to_fp16(model) for name, model in models.items()}
    graphs = {name: model.SerializeToString() for name, model in models.items()}
    runners = {name: OnnxGraph(graph, b"", threads=1) for name, graph in graphs.items()}
    trial = try_against_fp32(files, precision, runners, images)

    for name, graph in graphs.items():
        write_atomically(files.path(name, precision), graph)
    if not files.is_bundled:
        listed = {
            name: known.model_copy(
                update={"files": known.files | {precision: files.path(name, precision).name}}
            )
            for name, known in files.spec.graphs.items()
        }
        files.spec.model_copy(update={"graphs": listed}).write(files.folder)
    if precision == "int8":
        files.int8_mark.unlink(missing_ok=True)
        if trial.fp32_ms / trial.ms > _WORTHWHILE_SPEED_UP and trial.dice > _WORTHWHILE_DICE:
            write_atomically(files.int8_mark, b"")
    return trial._replace(megabytes=sum(map(len, graphs.values())) / 1e6)


def _record_feeds(files: ModelFiles, images: Sequence[Path]) -> dict[str, list[dict]]:
    """What the pipeline really gives each graph."""
    feeds, graphs = defaultdict(list), load_runtime(files, "cpu", "fp32").graphs

    def record(name: str, /, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        feeds[name].append(inputs)
        return graphs[name](**inputs)

    recorded = {name: partial(record, name) for name in graphs}
    for _ in segment_all(files.spec, recorded, images):
        pass
    return feeds
