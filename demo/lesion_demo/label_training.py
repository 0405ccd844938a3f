"""Training on the reviewed photos in another process, so that labelling goes on meanwhile."""

import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

from lesion_edge import LesionError, Segmenter, copy_model
from lesion_edge.commands import building_folder, note

_EPOCH = re.compile(r"epoch (\d+)/(\d+)")
_RUN = ".run"


def can_train() -> bool:
    return all(map(find_spec, ("torch", "timm", "accelerate", "onnx")))


class Training:
    """One run of `lesion-train`. The model appears in `out` whole, and then `on_done` is called."""

    def __init__(self, arguments: Sequence[str], out: Path, on_done: Callable[[], None]) -> None:
        self.out, self.message, self.fraction, self.has_failed = out, "Starting…", 0.0, False
        self._process: subprocess.Popen[str] | None = None
        self._is_stopped, self._starting = False, threading.Lock()
        self._thread = threading.Thread(target=self._work, args=(arguments, on_done))
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def stop(self) -> None:
        with self._starting:
            self._is_stopped = True
            if self._process:
                self._process.terminate()
        self._thread.join()

    def _work(self, arguments: Sequence[str], on_done: Callable[[], None]) -> None:
        try:
            with building_folder(self.out) as draft:
                run = draft / _RUN
                self._train(*arguments, "--out", str(run))
                Segmenter(run, threads=1)  # a run that could not be exported is no model
                copy_model(run, draft)
                shutil.rmtree(run)
            on_done()
            self.message = f"{self.out.name} now pre-labels the rest. It is in {self.out}"
        except (LesionError, OSError) as error:
            self.has_failed = not self._is_stopped
            self.message = f"Training failed: {error}" if self.has_failed else "Stopped."

    def _train(self, *arguments: str) -> None:
        with self._starting:
            if self._is_stopped:
                raise LesionError("stopped")
            process = self._process = subprocess.Popen(
                [sys.executable, "-m", "lesion_core.commands.train", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
        lines = []
        with process:
            assert process.stdout
            for line in process.stdout:
                note(line.rstrip())
                lines.append(line.strip(" \n│╭╮╰╯─"))  # without the frame of a usage error
                if epoch := _EPOCH.search(line):
                    self.fraction, self.message = int(epoch[1]) / int(epoch[2]), lines[-1]
        if process.returncode:
            raise LesionError(_cause(lines, process.returncode))


def _cause(lines: Sequence[str], status: int) -> str:
    if status < 0:
        return "it was killed, perhaps for lack of memory"
    _, is_found, cause = " ".join(lines).partition("error: ")
    return cause if is_found else next(filter(None, reversed(lines)), f"exit status {status}")
