import subprocess
import sys
from contextlib import contextmanager

import pytest

from lesion_core.errors import UsageError
from lesion_core.io.files import building_folder, is_empty_folder, locked

WRITER = """
import sys
from pathlib import Path
from lesion_core.io import files

folder = Path(sys.argv[2])
with getattr(files, sys.argv[1])(folder) as draft:
    with files.replacing((draft or folder) / "patient.jpg") as file:
        file.write_text("private")
        print("writing", flush=True)
        sys.stdin.read()
"""


@contextmanager
def killed_writer(manager, folder):
    """Another process is in the middle of a file during the block, and is then killed."""
    command = [sys.executable, "-c", WRITER, manager.__name__, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().strip() == b"writing"
            yield
        finally:
            process.kill()


def everything(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


@pytest.mark.parametrize("manager", [locked, building_folder])
def test_a_second_writer_is_refused_and_a_killed_one_is_cleared(tmp_path, manager):
    out = tmp_path / "out"
    with killed_writer(manager, out):
        before = everything(tmp_path)
        with pytest.raises(UsageError, match=r"another run is writing .*out"), manager(out):
            pass
        assert everything(tmp_path) == before
    with manager(out) as draft:
        ((draft or out) / "done").touch()
    assert everything(tmp_path) == ["out", "out/done"]


def test_a_killed_build_is_cleared_by_one_beside_it_but_a_live_one_is_not(tmp_path):
    with killed_writer(building_folder, tmp_path / "first"):
        with building_folder(tmp_path / "second"):
            pass
        assert len(list(tmp_path.rglob("*.jpg"))) == 1
    with building_folder(tmp_path / "third"):
        pass
    assert everything(tmp_path) == ["second", "third"]


def test_a_lock_leaves_no_trace_and_spares_the_users_hidden_files(tmp_path):
    (tmp_path / ".notes.partial.txt").touch()
    with locked(tmp_path), locked(tmp_path / "new/out"):
        assert (is_empty_folder(tmp_path), is_empty_folder(tmp_path / "new/out")) == (False, True)
    assert everything(tmp_path) == [".notes.partial.txt"]
