"""What stops a first run on a GPU or a Jetson ends in a message that gives the next command."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from lesion_edge import Segmenter, UsageError, diagnosis, example_images
from lesion_edge.backends import cuda, machine, tensorrt
from lesion_edge.backends.onnx_runtime import OnnxGraph
from lesion_edge.commands import bench
from lesion_export import api, export
from lesion_export.command import app
from lesion_export.engines import build_engine

PHOTOS = [str(path) for path in example_images()]
POWER_MODES = """
< PARAM TYPE=FILE NAME=CPU_ONLINE >
CORE_0 /sys/devices/system/cpu/cpu0/online
# < POWER_MODEL ID=id_num NAME=mode_name >
< POWER_MODEL ID=0 NAME=MAXN >
CPU_ONLINE CORE_11 1
< POWER_MODEL ID=2 NAME=MODE_30W >
CPU_ONLINE CORE_7 1
CPU_ONLINE CORE_11 0
< POWER_MODEL ID=3 NAME=MODE_50W >
CPU_ONLINE CORE_11 1
< PM_CONFIG DEFAULT=2 >
"""


@pytest.fixture
def base_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])


@pytest.fixture
def desktop(system):
    system("sys/bus/pci/devices/0000:01:00.0/vendor", "0x10de")
    return lambda version: system(
        "proc/driver/nvidia/version",
        f"NVRM version: NVIDIA UNIX x86_64 Kernel Module  {version}  Tue May 13 2025",
    )


@pytest.fixture
def orin_at_30_watts(system, monkeypatch):
    system("etc/nv_tegra_release", "# R36 (release), REVISION: 4.3, GCID: 1, BOARD: generic")
    system("etc/nvpmodel.conf", POWER_MODES)
    system("var/lib/nvpmodel/status", "pmode:0002")
    for name, cores in {"present": "0-11", "online": "0-7", "offline": "8-11"}.items():
        system(f"sys/devices/system/cpu/{name}", cores)
    monkeypatch.setattr(machine.platform, "machine", lambda: "aarch64")
    machine.require_onnxruntime_loads.cache_clear()


@pytest.fixture
def onnxruntime_dies(tmp_path, monkeypatch):
    """In any new process."""
    (tmp_path / "onnxruntime.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")


def test_auto_is_silent_without_a_gpu(base_install, system, caplog):
    assert (Segmenter().advice, caplog.text) == ("", "")


@pytest.mark.parametrize(
    ("version", "extra", "limit"), [("580.65.06", "trt", ""), ("550.144.03", "trt-cu12", "<1.27")]
)
def test_auto_says_once_why_it_passed_over_a_gpu(
    base_install, desktop, caplog, version, extra, limit
):
    desktop(version)
    advice = Segmenter().advice
    assert f'pip install ".[{extra}]"' in advice
    assert f'pip install "onnxruntime-gpu[cuda,cudnn]{limit}"' in advice
    Segmenter("dsca")
    assert caplog.messages == [f"Running on cpu, because {advice}"]


def test_a_card_that_the_driver_does_not_offer_is_named(trt, driver, desktop):
    driver.has_gpu = False
    assert "CUDA_ERROR_NO_DEVICE): install the driver" in Segmenter().advice


def test_a_cpu_build_over_the_gpu_build_is_named(base_install, desktop, installed):
    installed("onnxruntime_gpu", "1.32.0")
    assert "--force-reinstall --no-deps onnxruntime-gpu==1.32.0" in Segmenter().advice


def test_cuda_is_not_chosen_if_its_first_run_fails(base_install, desktop, monkeypatch):
    steps = []

    def first_convolution(graph, **inputs):
        steps.append("run")
        raise RuntimeError("libcudnn_cnn.so.9 is missing")

    monkeypatch.setattr(cuda, "_PROVIDER", "CPUExecutionProvider")
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: steps.append("preload"))
    monkeypatch.setattr(OnnxGraph, "__call__", first_convolution)
    segmenter = Segmenter()
    assert (segmenter.backend, steps) == ("cpu", ["preload", "run"])
    assert "does not start (libcudnn_cnn.so.9 is missing)" in segmenter.advice


def test_an_old_driver_is_named_before_any_work(trt, driver, installed, invoke, monkeypatch):
    installed("tensorrt_cu13_libs", "11.4.0")
    monkeypatch.delattr(api, "_export")
    driver.version = 12040
    result = invoke(app, "--trt")
    assert result.exit_code == 2
    for part in ("runs CUDA 12.4", "driver 580", 'pip install ".[trt-cu12]"'):
        assert part in result.stderr


def test_a_builder_that_cannot_start_cuda_is_no_traceback(trt, tmp_path):
    def null_builder(logger):
        raise TypeError("pybind11::init(): factory function returned nullptr")

    trt.Builder = null_builder
    with pytest.raises(UsageError, match="driver may be too old"):
        build_engine(b"", tmp_path / "timing.cache")


def test_an_old_gpu_is_sent_to_the_cuda_backend(trt, driver):
    trt.__version__, driver.capability = "11.4.0", 61
    with pytest.raises(UsageError, match="sm61: use the cuda backend"):
        export("fast", trt=True)


def test_without_tensorrt_the_message_fits_the_platform(base_install, system, invoke, monkeypatch):
    def lacks_a_library(name):
        raise ImportError("libnvdla_compiler.so: cannot open shared object file")

    monkeypatch.setattr(tensorrt.sys, "platform", "linux")
    assert 'pip install ".[trt]"' in invoke(app, "--trt").stderr
    system("etc/nv_tegra_release", "# R36 (release), REVISION: 4.3")
    result = invoke(app, "--trt")
    assert (result.exit_code, "edge/jetson/setup.sh" in result.stderr) == (2, True)
    monkeypatch.setattr(tensorrt, "import_module", lacks_a_library)
    assert "apt install nvidia-l4t-dla-compiler" in invoke(app, "--trt").stderr


def test_offline_cores_stop_nothing_that_works(orin_at_30_watts):
    assert Segmenter(backend="cpu")(PHOTOS[0]).lesions


def test_an_import_that_would_abort_names_the_power_modes(orin_at_30_watts, onnxruntime_dies):
    modes = r"nvpmodel -m 0 \(MAXN\) or sudo nvpmodel -m 3 \(MODE_50W\)$"
    for start in (Segmenter, lambda: export("fast", precision="fp16")):
        with pytest.raises(UsageError, match=f"cores 8-11 are offline.*{modes}"):
            start()


def test_engines_run_where_onnxruntime_would_abort(trt, request):
    export("fast", trt=True, precision="fp32")
    request.getfixturevalue("orin_at_30_watts")
    request.getfixturevalue("onnxruntime_dies")
    assert Segmenter("fast")(PHOTOS[0]).lesions


def test_the_jetson_set_up_changes_one_path_and_moves_no_byte(tmp_path):
    installer = runpy.run_path(str(Path(__file__).parents[2] / "edge/jetson/install.py"))
    folder = tmp_path / "lib/python3.10/site-packages/onnxruntime/capi"
    folder.mkdir(parents=True)
    library = folder / "onnxruntime_pybind11_state.cpython-310-aarch64-linux-gnu.so"
    library.write_bytes(b"a\0/sys/devices/system/cpu/present\0b")
    installer["count_online_cores_only"](tmp_path)
    assert library.read_bytes() == b"a\0/sys/devices/system/cpu/online\0\0b"


def test_check_describes_a_jetson(trt, driver, orin_at_30_watts):
    driver.version = 12060
    expected = {
        "jetson linux": "36.4.3",
        "power mode": "2 (MODE_30W)",
        "offline cores": "8-11",
        "gpu": "Stand-in GPU sm87",
        "cuda": "12.6",
        "tensorrt": "tensorrt 10.3.0",
    }
    assert expected.items() <= diagnosis.describe_machine().items()


def test_check_compares_a_backend_with_the_cpu(trt):
    def check():
        (finding,) = diagnosis.check_here("tensorrt", None, ["fast"], PHOTOS)
        return f"{finding.state}: {finding.detail}"

    assert check().startswith("not ready: there is no engine")
    export("fast", trt=True, precision="fp32")
    assert check().startswith("ok: fp32, mean Dice 1.000")
    trt.damage = lambda outputs: {name: np.zeros_like(array) for name, array in outputs.items()}
    assert check().startswith("failed: fp32, mean Dice 0.000")


def test_check_prints_the_machine_and_every_backend(invoke):
    result = invoke(bench.app, "--check", "--model", "fast", "--model", "prompt")
    assert result.exit_code == 0, result.output
    lines = {line.split()[0]: " ".join(line.split()) for line in result.stdout.split("\n") if line}
    assert {"providers", "gstreamer", "tensorrt", "cuda", "openvino"} <= lines.keys()
    assert lines["cpu"].startswith("cpu ok fast, prompt: fp32")


def test_check_survives_a_backend_that_crashes(invoke, onnxruntime_dies):
    result = invoke(bench.app, "--check", "--backend", "cpu", "--model", "fast", "--json")
    (finding,) = json.loads(result.stdout)["results"]
    assert (result.exit_code, finding["state"]) == (1, "failed")
