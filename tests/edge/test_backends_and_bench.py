import json
import subprocess
import sys

import onnxruntime
import pytest

from lesion_edge import Segmenter, UsageError
from lesion_edge.commands import bench, segment


@pytest.fixture
def no_cuda_provider(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])


def test_a_named_backend_never_falls_back(no_cuda_provider):
    with pytest.raises(UsageError, match="onnxruntime-gpu"):
        Segmenter(backend="cuda")
    with pytest.raises(UsageError, match=r"TensorRT|no engine"):
        Segmenter(backend="tensorrt")
    with pytest.raises(UsageError, match="one of auto"):
        Segmenter(backend="gpu")


@pytest.mark.skipif(
    "CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="CUDA works"
)
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_is_listed_but_does_not_start_is_no_cpu_run(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    with pytest.raises(UsageError, match=r"does not start|no NVIDIA GPU"):
        Segmenter(backend="cuda")
    assert Segmenter().backend == "cpu"


def test_auto_says_what_it_took(no_cuda_provider, invoke, tmp_path):
    assert "fast runs on cpu in fp32" in invoke(segment.app, "--examples", "--out", tmp_path).stderr


def test_bench_reports_every_stage_and_the_hardware(invoke):
    options = ("--model", "weak", "--backend", "cpu", "--runs", 3)
    report = json.loads(invoke(bench.app, *options, "--json").stdout)
    (result,) = report["results"]
    assert list(result["stages_ms"]) == [
        "decode",
        "prepare",
        "network",
        "outline",
        "measure",
        "encode",
        "total",
    ]
    assert all(0 < stage["median"] <= stage["p95"] for stage in result["stages_ms"].values())
    assert result["parameters"] == pytest.approx(6.1e6, rel=0.02)
    assert min(result[key] for key in ("frames_per_second", "start_up_s", "gflops")) > 0
    assert report["hardware"]["processor"]
    assert "weak cpu fp32" in " ".join(invoke(bench.app, *options).stdout.split())


def test_bench_gives_the_prompt_model_a_box(invoke):
    options = ("--model", "prompt", "--backend", "cpu", "--runs", 1, "--json")
    (result,) = json.loads(invoke(bench.app, *options).stdout)["results"]
    assert result["stages_ms"]["network"]["median"] > 0


def test_nothing_imports_a_runtime_before_it_is_chosen():
    script = """
import sys, lesion_edge.commands.bench, lesion_edge.commands.segment, lesion_export.command
# Not `cuda` itself, an empty namespace that cuda-bindings 12 imports as Python starts.
runtimes = {"onnxruntime", "openvino", "cuda.bindings", "torch"}
sys.exit(" ".join(runtimes & set(sys.modules)) or 0)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
