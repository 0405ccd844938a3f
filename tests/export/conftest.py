import os

import onnx
import pytest

from lesion_edge.backends import tensorrt
from lesion_export.engines import build_engine

NOT_FOR_TENSORRT = {
    *("If", "Loop", "NonMaxSuppression", "NonZero", "RoiAlign", "Col2Im", "Shape"),
    "GroupNormalization",
}


def assert_fit_for_tensorrt(model):
    onnx.checker.check_model(model, full_check=True)
    version = 19 if any(node.op_type == "QuantizeLinear" for node in model.graph.node) else 18
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", version)]
    assert model.ir_version <= 10
    assert not NOT_FOR_TENSORRT & {node.op_type for node in model.graph.node}
    for edge in [*model.graph.input, *model.graph.output]:
        assert edge.type.tensor_type.elem_type in (onnx.TensorProto.FLOAT, onnx.TensorProto.UINT8)
        assert all(dimension.dim_value for dimension in edge.type.tensor_type.shape.dim)


@pytest.fixture(scope="session")
def assert_static():
    def check(folder):
        for path in folder.glob("*.onnx"):
            assert_fit_for_tensorrt(onnx.load(path))
            assert b".py" not in path.read_bytes()  # no stack trace with the exporter's paths

    return check


@pytest.fixture
def tensorrt_rtx(monkeypatch):
    """NVIDIA's own parser and builder, which need no GPU. Its engines cannot run without one."""
    if "GPU_TESTS" in os.environ:
        pytest.skip("a process takes one TensorRT, and GPU_TESTS asks for the other")
    module = pytest.importorskip("tensorrt_rtx")
    monkeypatch.setattr(tensorrt, "import_tensorrt", lambda: module)


@pytest.fixture
def assert_builds(tensorrt_rtx, tmp_path):
    def check(graph):
        assert_fit_for_tensorrt(onnx.load_from_string(graph))
        assert len(build_engine(graph, tmp_path / "timing.cache")) > 1000

    return check
