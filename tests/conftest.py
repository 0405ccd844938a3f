import csv
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from lesion_core.metrics import Counts
from lesion_core.synthetic import dermoscopy, write_dataset
from lesion_edge import Segmenter, bundled_models


def pytest_configure():
    # httpcore2 overflows on a timeout of over 24 days, which some mirrors' settings ask for.
    if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 0)) > 86_400:
        os.environ["HF_HUB_ETAG_TIMEOUT"] = "86400"
    # Tests signal their children, which inherit an ignored signal (nohup) but no handled one.
    for stop in signal.Signals:
        if stop.name in ("SIGHUP", "SIGINT") and signal.getsignal(stop) == signal.SIG_IGN:
            signal.signal(stop, lambda *_: None)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Derived graphs and engines stay out of the user's cache. Downloaded encoders stay in it."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(cache / "huggingface")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("LESION_DATA"):
        pytest.skip("set LESION_DATA to a folder that holds the sets in docs/benchmarks.md")
    return Path(os.environ["LESION_DATA"])


@pytest.fixture(scope="session")
def skin_dataset(tmp_path_factory):
    root = tmp_path_factory.mktemp("skin")
    write_dataset(root / "train", dermoscopy, range(8))
    write_dataset(root / "val", dermoscopy, range(8, 11))
    return root


@pytest.fixture(scope="session")
def fast():
    return Segmenter("fast")


@pytest.fixture(scope="session", params=[name for name in bundled_models() if name != "prompt"])
def bundled(request):
    """Each bundled model that finds lesions by itself."""
    return Segmenter(request.param)


@pytest.fixture(scope="session")
def jaccard():
    return lambda first, second: Counts.of(first, second).ratios()["jaccard"]


@pytest.fixture(scope="session")
def save():
    def write(path, pixels, **options):
        path.parent.mkdir(parents=True, exist_ok=True)
        (Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels).save(
            path, **options
        )
        return path

    return write


@pytest.fixture(scope="session")
def invoke():
    """Run a command in this process. A traceback fails the test."""
    return lambda app, *args: CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)


@pytest.fixture(scope="session")
def launch():
    """Start an installed program as a process of its own."""

    def start(program, *args):
        command = [Path(sys.executable).with_name(program), *map(str, args)]
        return subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    return start


@pytest.fixture(scope="session")
def rows():
    def read(folder="segmented", name="results.csv"):
        path = Path(folder, name)
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            return list(csv.DictReader(file))

    return read


@pytest.fixture(scope="session")
def save_dicom():
    def write(path, pixels, photometric=None, bits=None, **tags):
        pydicom = pytest.importorskip("pydicom")
        file = pydicom.Dataset()
        file.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
        photometric = photometric or ("RGB" if pixels.shape[-1] == 3 else "MONOCHROME2")
        file.set_pixel_data(np.ascontiguousarray(pixels), photometric, bits or 8 * pixels.itemsize)
        file.update(tags)
        path.parent.mkdir(parents=True, exist_ok=True)
        file.save_as(path, enforce_file_format=True)
        return path

    return write
