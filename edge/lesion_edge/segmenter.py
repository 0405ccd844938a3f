"""The Python interface: an image in, its lesions out."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from lesion_core.errors import UsageError
from lesion_core.inference import build_pipeline
from lesion_core.io.files import find_images
from lesion_core.io.images import ImageSource, decode
from lesion_core.spec.model import Precision
from lesion_core.types.geometry import Box, Size
from lesion_core.types.image import RgbImage, Window
from lesion_core.types.scale import Scale
from lesion_core.types.segmentation import Segmentation
from lesion_edge.backends import Backend, load_runtime
from lesion_edge.model_files import ModelFiles

_NOTES = {"scores", "cost", "graphs"}


class Segmenter:
    """A loaded model: a bundled one's name, or a model folder. Safe to share between threads.

    `threads` caps the threads of each call. Use 1 when you run many calls side by side.
    `refine` changes a weak model's settings, such as `{"start": "rectangle"}`.
    """

    def __init__(
        self,
        model: str | Path = "fast",
        *,
        backend: Backend = "auto",
        precision: Precision | None = None,
        threads: int | None = None,
        refine: Mapping[str, object] | None = None,
    ) -> None:
        files = ModelFiles.open(model)
        self.folder = files.folder
        self.spec = files.spec.refined(**refine) if refine else files.spec
        self.backend, self.precision, graphs, self.advice = load_runtime(
            files, backend, precision, threads
        )
        self._pipeline = build_pipeline(self.spec, graphs)
        self._digest = files.digest

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    @property
    def fingerprint(self) -> str:
        """The same for two segmenters only if their weights and settings are."""
        described = f"{self._digest} {self.precision} {self.spec.model_dump_json(exclude=_NOTES)}"
        return hashlib.sha256(described.encode()).hexdigest()[:12]

    def __call__(
        self,
        image: ImageSource,
        box: Sequence[float] | Sequence[Sequence[float]] | None = None,
        *,
        mm_per_px: float | None = None,
        frame: int | None = None,
        largest: bool = False,
    ) -> Segmentation:
        """Segment a file or an RGB array.

        `box` is (x, y, width, height) in the upright image's pixels, or a list of such boxes.
        `frame` counts a DICOM's frames or a TIFF's pages from 1.
        `largest` keeps the largest lesion alone.
        """
        given = None if mm_per_px is None else Scale.given(mm_per_px)
        boxes = None if box is None else as_boxes(box)
        # A small box needs every pixel; a whole photo only needs as many as the network takes.
        decoded = decode(image, None if boxes else self.spec.decode_size, frame)
        path, window = decoded.path, self.spec.window
        sharper = partial(_decode_again, path, frame, window) if path else None
        result = self._pipeline(decoded.rgb(window), boxes, sharper)
        result = replace(result, scale=given or decoded.scale)
        return result.largest() if largest else result


def _decode_again(path: Path, frame: int | None, window: Window | None, size: Size) -> RgbImage:
    return decode(path, size, frame).rgb(window)


def as_boxes(box: Sequence[float] | Sequence[Sequence[float]]) -> list[Box]:
    try:
        boxes = [Box(*row) for row in np.array(box, float, ndmin=2).tolist()] if len(box) else []
    except (TypeError, ValueError):
        raise UsageError(f"a box is four numbers (x, y, width, height), not {box!r}") from None
    if fractions := [box for box in boxes if box.looks_like_fractions and not box.is_empty]:
        raise UsageError(f"the box {fractions[0]} looks like fractions of the image; give pixels")
    return boxes


def example_images() -> list[Path]:
    """The synthetic images that ship with the package."""
    return find_images(Path(__file__).with_name("examples"))
