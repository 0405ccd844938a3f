"""Where a model's graphs are: in its folder or, when they were derived here, in the cache."""

import hashlib
import os
import platform
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lesion_core.errors import UsageError
from lesion_core.spec.model import PRECISIONS, WEIGHTS_FILE, ModelSpec, Precision
from lesion_edge.bundled import bundled_models, find_model


def cache_folder(*names: str) -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return home.joinpath("lesion-toolkit", *(re.sub(r"[^\w.]+", "-", name) for name in names))


def processor_name() -> str:
    with suppress(OSError):
        described = re.findall(
            r"^(?:model name|Model)\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.M
        )
        if described:
            return described[0]
    return platform.processor() or platform.machine()


@dataclass(frozen=True)
class ModelFiles:
    folder: Path
    spec: ModelSpec

    @classmethod
    def open(cls, model: str | Path) -> "ModelFiles":
        folder = find_model(model)
        files = cls(folder, ModelSpec.read(folder))
        if not files.spec.graphs:
            raise UsageError(f"{folder} is not exported yet: {files.export_command}")
        return files

    @cached_property
    def is_bundled(self) -> bool:
        return self.folder.resolve() in [folder.resolve() for folder in bundled_models().values()]

    @property
    def export_command(self) -> str:
        name = self.folder.name if self.is_bundled else str(self.folder)
        return f"lesion-export {shlex.quote(name)}"

    @cached_property
    def weights(self) -> bytes:
        return self._read(self.folder / WEIGHTS_FILE)

    def weights_for(self, precision: Precision) -> bytes:
        """FP32 graphs point into the weights file. The others hold their own."""
        return self.weights if precision == "fp32" else b""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(b"".join([self.weights, *self.graphs("fp32").values()])).hexdigest()[
            :16
        ]

    @property
    def precisions(self) -> list[Precision]:
        return [precision for precision in PRECISIONS if self._has(precision)]

    @property
    def int8_mark(self) -> Path:
        """Exists if INT8 was measured to be faster on this kind of processor."""
        return cache_folder(self.digest, f"int8 is faster on {processor_name()}")

    def path(self, graph: str, precision: Precision) -> Path:
        listed = self.spec.graphs[graph].files.get(precision)
        derived_in = cache_folder(self.digest) if not listed and self.is_bundled else self.folder
        return derived_in / (listed or f"{graph}.{precision}.onnx")

    def graphs(self, precision: Precision) -> dict[str, bytes]:
        if precision != "fp32" and not self._has(precision):
            images = " --images DIR" if precision == "int8" else ""
            raise UsageError(
                f"there are no {precision} graphs yet: "
                f"{self.export_command} --precision {precision}{images}"
            )
        return {name: self._read(self.path(name, precision)) for name in self.spec.graphs}

    def _has(self, precision: Precision) -> bool:
        return all(
            (self.is_bundled or precision in graph.files) and self.path(name, precision).exists()
            for name, graph in self.spec.graphs.items()
        )

    def _read(self, path: Path) -> bytes:
        try:
            return path.read_bytes()
        except OSError as error:
            raise UsageError(f"the model in {self.folder} cannot be loaded: {error}") from None
