"""Building TensorRT engines, and keeping only those that agree with ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path

from lesion_core.errors import LesionError
from lesion_core.io.files import write_atomically
from lesion_core.spec.model import Precision
from lesion_edge.backends import tensorrt
from lesion_edge.model_files import ModelFiles
from lesion_export.precision import folded
from lesion_export.verify import Trial, try_against_fp32

# A Jetson shares its memory with everything else.
_WORKSPACE_BYTES = 1 << 30


def build_engine(graph: bytes, timing_cache: Path) -> bytes:
    """Strongly typed: the precision is the graph's own, on TensorRT 10 and 11 alike."""
    trt = tensorrt.import_tensorrt()
    from polygraphy.backend import trt as loaders
    from polygraphy.exception import PolygraphyException

    timing_cache.parent.mkdir(parents=True, exist_ok=True)
    try:
        config = loaders.CreateConfig(
            memory_pool_limits={trt.MemoryPoolType.WORKSPACE: _WORKSPACE_BYTES},
            load_timing_cache=str(timing_cache) if timing_cache.exists() else None,
        )
        network = loaders.NetworkFromOnnxBytes(graph, strongly_typed=True)
        return bytes(loaders.engine_bytes_from_network(network, config, str(timing_cache)))
    except PolygraphyException as error:
        raise LesionError(f"TensorRT could not build an engine: {error}") from error


def export_engines(
    files: ModelFiles, precision: Precision, device: tensorrt.Device, images: Sequence[Path]
) -> Trial:
    graphs = files.graphs(precision)
    engines = {
        name: build_engine(
            folded(graph, files.weights).SerializeToString() if precision == "fp32" else graph,
            device.cache / "timing.cache",
        )
        for name, graph in graphs.items()
    }
    runners = {name: tensorrt.EngineGraph(engine) for name, engine in engines.items()}
    trial = try_against_fp32(files, precision, runners, images)
    for name, engine in engines.items():
        write_atomically(device.engine_path(files, graphs[name]), engine)
    return trial._replace(megabytes=sum(map(len, engines.values())) / 1e6)
