"""Training, exporting and converting: two at once, a kill, and a full disk."""

import subprocess
import sys
import time

import pytest

from lesion_core.io.files import locked
from lesion_edge.commands import data

SMALL = "--from", "fast", "--size", 64, "--batch-size", 4
# It dies as by a kill, with its first file written but not yet in place.
DIES_IN_A_WRITE = """
import os, pathlib, sys
from importlib import import_module

write = pathlib.Path.write_bytes


def write_and_die(path, content):
    write(path, content)
    if ".partial" in path.name and sys.argv[-1] in str(path):
        os._exit(9)


pathlib.Path.write_bytes = write_and_die
import_module(sys.argv[1]).app(sys.argv[2:-1])
"""


def die_writing_in(folder, module, *arguments):
    command = [sys.executable, "-c", DIES_IN_A_WRITE, module, *map(str, arguments), str(folder)]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 9
    assert list(folder.rglob(".*.partial*"))


def test_a_killed_conversion_is_cleared_by_the_next(skin_dataset, tmp_path, invoke):
    arguments = "convert", skin_dataset / "val", "--to", "coco", "--out", tmp_path / "set"
    die_writing_in(tmp_path, data.__name__, *arguments)
    assert list(tmp_path.rglob("*.jpg"))
    assert invoke(data.app, *arguments).exit_code == 0
    assert (list(tmp_path.iterdir()), list(tmp_path.rglob(".*"))) == ([tmp_path / "set"], [])


@pytest.mark.slow
def test_a_killed_export_is_cleared_by_the_next(tmp_path, invoke):
    export = pytest.importorskip("lesion_export.command")
    arguments = "fast", "--precision", "fp16", "--out", tmp_path / "model"
    die_writing_in(tmp_path / "model", export.__name__, *arguments)
    with locked(tmp_path / "other"):
        refused = invoke(export.app, *arguments[:-1], tmp_path / "other")
    assert (refused.exit_code, "another run is writing" in refused.stderr) == (2, True)
    assert invoke(export.app, *arguments).exit_code == 0
    assert list(tmp_path.rglob(".*")) == []


@pytest.mark.slow
def test_a_second_training_run_into_one_folder_is_refused(skin_dataset, tmp_path, launch, invoke):
    train = pytest.importorskip("lesion_core.commands.train")
    arguments = skin_dataset, "--out", tmp_path, *SMALL, "--epochs", 10_000
    with launch("lesion-train", *arguments) as first:
        try:
            while not (tmp_path / ".samples").exists():
                assert first.poll() is None
                time.sleep(0.01)
            for more in ([], ["--resume"]):
                second = invoke(train.app, *arguments, *more)
                assert (second.exit_code, "another run is writing" in second.stderr) == (2, True)
            assert (first.poll(), (tmp_path / ".samples").exists()) == (None, True)
        finally:
            first.kill()


@pytest.mark.slow
def test_a_full_disk_in_training_is_named_and_the_run_resumes(skin_dataset, tmp_path, invoke):
    """A limit on file sizes stands in for it: the first stops a sample, the second a checkpoint."""
    resource, train = map(pytest.importorskip, ("resource", "lesion_core.commands.train"))
    arguments = skin_dataset, "--out", tmp_path, *SMALL, "--epochs", 1, "--resume"
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for room, message in ((10**3, "File too large"), (2 * 10**6, "checkpoint.pt: File too large")):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            result = invoke(train.app, *arguments)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert (result.exit_code, message in result.stderr) == (1, True)
        assert list(tmp_path.rglob(".*")) == []
    assert invoke(train.app, *arguments, "--no-export").exit_code == 0
