"""A model with the options of one run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from lesion_core.io.files import path_cell
from lesion_core.types.geometry import Box
from lesion_core.types.image import Image
from lesion_core.types.prompt import Click
from lesion_core.types.segmentation import Segmentation
from lesion_edge.runs.record import Boxes
from lesion_edge.runs.rows import BOXED, Row
from lesion_edge.segmenter import Segmenter


@dataclass(frozen=True)
class Task:
    segmenter: Segmenter
    boxes: list[Box] | Callable[[Path], list[Box]] | None = None  # for all images, or by file
    mm_per_px: float | None = None
    largest: bool = False
    clicks: Sequence[Click] = ()  # for all images

    def __call__(
        self, image: Path | Image | np.ndarray, path: Path | None = None, frame: int | None = None
    ) -> Segmentation:
        """`path` and `frame` say where `image` is from."""
        return self.segmenter(
            image,
            self._boxes_of(path),
            points=[click[:2] for click in self.clicks],
            point_labels=[click.is_positive for click in self.clicks],
            mm_per_px=self.mm_per_px,
            frame=frame,
            largest=self.largest,
        )

    @property
    def boxes_from(self) -> Boxes:
        if callable(self.boxes):
            return Boxes.FROM_FILE
        return Boxes.TYPED if self.is_prompted else Boxes.NONE

    @property
    def is_prompted(self) -> bool:
        return bool(self.boxes or self.clicks)

    @property
    def model(self) -> Segmenter:
        """The one that does the work."""
        return self.segmenter.for_prompts if self.is_prompted else self.segmenter

    @cached_property
    def row(self) -> Row:
        """The cells that all of the run's rows share."""
        return Row(
            model=path_cell(self.segmenter.name), correction=BOXED if self.is_prompted else ""
        )

    def settings(self, path: Path | None) -> str:
        """Changes whenever the result for the same image might."""
        boxes = self._boxes_of(path)
        return self._options + ("" if boxes is None else f" box {' '.join(map(str, boxes))}")

    def _boxes_of(self, path: Path | None) -> list[Box] | None:
        if not callable(self.boxes):
            return self.boxes
        assert path, "a file of boxes is for image files"
        return self.boxes(path)

    @cached_property
    def _options(self) -> str:
        scale = f" scale {self.mm_per_px}" if self.mm_per_px else ""
        points = "".join(f" point {click}" for click in self.clicks)
        return f"model {self.model.fingerprint}{scale}{' largest' if self.largest else ''}{points}"
