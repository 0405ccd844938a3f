"""Building TensorRT engines, keeping only those that agree with ONNX Runtime, and timing them."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median

from lesion_core.errors import LesionError, UsageError
from lesion_core.io.files import write_atomically
from lesion_core.spec.model import Precision
from lesion_edge.backends import tensorrt
from lesion_edge.backends.base import NoEngineError
from lesion_edge.model_files import ModelFiles
from lesion_edge.stopwatch import TimedGraphs
from lesion_export.precision import folded, to_fp16
from lesion_export.tensorrt_int8 import with_int8_convolutions
from lesion_export.verify import Trial, segment_all, try_against_fp32

# A Jetson shares its memory with everything else.
_WORKSPACE_BYTES = 1 << 30
_TIMED_ROUNDS, _TIMED_IMAGES = 5, 4


def graphs_for_tensorrt(files: ModelFiles, precision: Precision) -> dict[str, bytes]:
    """Each holds its own weights. INT8 ones run their other layers in FP16."""
    if precision == "fp16":
        return files.graphs(precision)
    models = {name: folded(graph, files.weights) for name, graph in files.graphs("fp32").items()}
    if precision == "int8":
        models = {
            name: with_int8_convolutions(to_fp16(models[name]), calibrated)
            for name, calibrated in files.graphs(precision).items()
        }
    return {name: model.SerializeToString() for name, model in models.items()}


def build_engine(graph: bytes, timing_cache: Path) -> bytes:
    """Strongly typed: the precision is the graph's own, on TensorRT 10 and 11 alike."""
    trt = tensorrt.import_tensorrt()
    logger = tensorrt.logger_for(trt)
    try:
        builder = trt.Builder(logger)
    except TypeError:  # how its bindings report that CUDA did not start
        raise UsageError(
            f"TensorRT {trt.__version__} cannot start CUDA: the NVIDIA driver may be too old for it"
        ) from None
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        raise LesionError(f"TensorRT could not read a graph: {parser.get_error(0)}")
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    stored = timing_cache.read_bytes() if timing_cache.exists() else b""
    timings = config.create_timing_cache(stored) or config.create_timing_cache(b"")
    config.set_timing_cache(timings, ignore_mismatch=False)
    if (plan := builder.build_serialized_network(network, config)) is None:
        raise LesionError("TensorRT could not build an engine")
    write_atomically(timing_cache, bytes(timings.serialize()))
    return bytes(plan)


def export_engines(
    files: ModelFiles, precision: Precision, device: tensorrt.Device, images: Sequence[Path]
) -> Trial:
    plans = {
        name: build_engine(graph, device.cache / "timing.cache")
        for name, graph in graphs_for_tensorrt(files, precision).items()
    }
    runners = {name: tensorrt.open_engine(plan) for name, plan in plans.items()}
    trial = try_against_fp32(files, precision, runners, images)
    for name, path in device.engine_paths(files, precision).items():
        write_atomically(path, plans[name])
    return trial._replace(megabytes=sum(map(len, plans.values())) / 1e6)


def choose_default_precision(
    files: ModelFiles, device: tensorrt.Device, images: Sequence[Path]
) -> dict[Precision, float]:
    """Mark the fastest that is built, and return each one's milliseconds, fastest first."""
    engines, seconds = {}, defaultdict(list)
    for precision in device.built(files):
        with suppress(NoEngineError):  # a damaged one is no candidate
            engines[precision] = TimedGraphs(tensorrt.load(files, precision)[1])
    # They take turns, as a GPU's clock follows its load.
    for _ in range(_TIMED_ROUNDS):
        for precision, timed in engines.items():
            results = segment_all(files.spec, timed.graphs, images[:_TIMED_IMAGES])
            seconds[precision].append(median(timed.take_seconds() for _ in results))
    ranked = sorted(seconds, key=lambda precision: median(seconds[precision]))
    write_atomically(device.fastest_mark(files), ranked[0].encode())
    return {precision: 1000 * median(seconds[precision]) for precision in ranked}
