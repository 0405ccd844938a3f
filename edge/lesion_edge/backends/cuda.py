"""The `cuda` backend: ONNX Runtime's CUDA provider."""

import io
from contextlib import redirect_stdout

import onnxruntime

from lesion_core.spec.model import Precision
from lesion_edge.backends import machine
from lesion_edge.backends.base import BackendFaultError, BackendUnavailableError
from lesion_edge.backends.onnx_runtime import OnnxGraph
from lesion_edge.model_files import ModelFiles

_PROVIDER = "CUDAExecutionProvider"
_FIRST_FOR_CUDA_13 = "1.27"


def load(
    files: ModelFiles, precision: Precision | None, threads: int | None
) -> tuple[Precision, dict[str, OnnxGraph]]:
    if _PROVIDER not in onnxruntime.get_available_providers():
        raise BackendUnavailableError(f"the cuda backend {_what_is_missing()}")
    precision = precision or ("fp16" if "fp16" in files.precisions else "fp32")
    graphs, weights = files.graphs(precision), files.weights_for(precision)
    # The provider does not look for pip's CUDA and cuDNN by itself. This call prints on stdout.
    with redirect_stdout(complaints := io.StringIO()):
        if hasattr(onnxruntime, "preload_dlls"):  # from 1.21
            onnxruntime.preload_dlls()
    try:
        opened = {name: OnnxGraph(g, weights, threads, _PROVIDER) for name, g in graphs.items()}
        for graph in opened.values():
            graph.warm_up()  # cuDNN loads at the first convolution
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        if not machine.has_nvidia_gpu():
            raise machine.no_gpu_error() from error
        cause = (complaints.getvalue() or str(error)).strip().splitlines()[0]
        raise BackendFaultError(
            f"the cuda backend does not start ({cause}). Check the driver with nvidia-smi, then: "
            f"{_install_command()}"
        ) from error
    return precision, opened


def _what_is_missing() -> str:
    if not machine.has_nvidia_gpu():
        return f"needs an NVIDIA GPU, and onnxruntime-gpu: {_install_command()}"
    from importlib.metadata import distributions  # slow to load

    for hidden in distributions(name="onnxruntime-gpu"):
        return (
            "is hidden, as onnxruntime was installed over onnxruntime-gpu: "
            f"pip install --force-reinstall --no-deps onnxruntime-gpu=={hidden.version}"
        )
    return f"needs onnxruntime-gpu: {_install_command()}"


def _install_command() -> str:
    """`onnxruntime` stays listed as installed, or pip would put it back with our next extra."""
    if machine.jetson_release():
        return "install NVIDIA's build of it for this JetPack, or use tensorrt"
    limit = f"<{_FIRST_FOR_CUDA_13}" if machine.has_driver_before_cuda(13) else ""
    return f'pip install "onnxruntime-gpu[cuda,cudnn]{limit}"'
