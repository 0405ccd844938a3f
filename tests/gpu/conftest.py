import os
import sys
from types import SimpleNamespace

import pytest

from lesion_edge import backends
from lesion_edge.backends import machine
from lesion_export import engines

from .stand_ins import StandInDriver, StandInTensorRT


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and "GPU_TESTS" not in os.environ:
        pytest.skip("set GPU_TESTS=1 on a machine with an NVIDIA GPU")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    backends._warn_once.cache_clear()
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def _loaded_driver(tmp_path_factory):
    """The bindings look a driver's functions up once, so a process has one driver."""
    if "GPU_TESTS" in os.environ:
        pytest.skip("GPU_TESTS asks for the real driver")
    loader = pytest.importorskip("cuda.bindings._internal.driver")
    driver = StandInDriver(tmp_path_factory.mktemp("driver"))
    with pytest.MonkeyPatch.context() as patch:
        loaded = SimpleNamespace(_handle_uint=driver.library._handle)
        patch.setattr(loader, "load_nvidia_dynamic_lib", lambda _: loaded)
        yield driver


@pytest.fixture
def driver(_loaded_driver):
    _loaded_driver.reset()
    yield _loaded_driver
    _loaded_driver.reset(has_gpu=False)


@pytest.fixture
def trt(driver, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", stand_in := StandInTensorRT(driver))
    monkeypatch.setattr(engines, "build_engine", lambda graph, _: graph)
    return stand_in


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Writes a file of an empty stand-in for /etc, /proc and /sys."""
    monkeypatch.setattr(machine, "ROOT", root := tmp_path / "root")
    monkeypatch.setattr(machine, "shutil", SimpleNamespace(which=lambda _: None))

    def write(path, text):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text + "\n")

    return write


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Makes pip's record of a package."""

    def record(name, version):
        (folder := tmp_path / "site" / f"{name}-{version}.dist-info").mkdir(parents=True)
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        monkeypatch.syspath_prepend(folder.parent)

    return record
