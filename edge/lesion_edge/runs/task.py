"""A model with the options of one run: what turns an image into a row of `results.csv`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from lesion_core.io.files import path_cell
from lesion_core.results_table import Row, file_stamp
from lesion_core.types.geometry import Box
from lesion_core.types.segmentation import Segmentation
from lesion_edge.segmenter import Segmenter


@dataclass(frozen=True)
class Task:
    segmenter: Segmenter
    boxes: list[Box] | Callable[[Path], list[Box]] | None = None  # for all images, or by file
    mm_per_px: float | None = None

    def __call__(self, image: Path | np.ndarray, frame: int | None = None) -> Segmentation:
        boxes = self._boxes_of(image if isinstance(image, Path) else None)
        return self.segmenter(image, boxes, mm_per_px=self.mm_per_px, frame=frame)

    def row(self, **cells: str) -> Row:
        return Row("", "", self._name)._replace(**cells)

    def settings(self, path: Path | None) -> str:
        """Changes whenever the result for the file at `path` might."""
        boxes = self._boxes_of(path)
        given = "" if boxes is None else f" box {' '.join(map(str, boxes))}"
        return f"{self._options}{given}{file_stamp(path) if path else ''}"

    def _boxes_of(self, path: Path | None) -> list[Box] | None:
        if not callable(self.boxes):
            return self.boxes
        assert path, "a file of boxes is for image files"
        return self.boxes(path)

    @cached_property
    def _name(self) -> str:
        return path_cell(self.segmenter.name)

    @cached_property
    def _options(self) -> str:
        scale = f" scale {self.mm_per_px}" if self.mm_per_px else ""
        return f"model {self.segmenter.fingerprint}{scale}"
