"""The Python interface: an image in, its lesions out."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from lesion_core.inference import build_pipeline
from lesion_core.io.files import find_images
from lesion_core.io.images import ImageSource, decode
from lesion_core.spec.model import Precision
from lesion_core.types.geometry import Size
from lesion_core.types.image import RgbImage, Window
from lesion_core.types.scale import Scale
from lesion_core.types.segmentation import Segmentation
from lesion_edge.backends import Backend, load_runtime
from lesion_edge.model_files import ModelFiles
from lesion_edge.prompts import as_prompt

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
        # The prompt model may lack this precision, and this backend's engines.
        self._prompt_backend: Backend = "cpu" if backend == "cpu" else "auto"
        self._threads = threads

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
        points: Sequence[Sequence[float]] | None = None,
        point_labels: Sequence[int] | None = None,
        mask: np.ndarray | None = None,
        mm_per_px: float | None = None,
        frame: int | None = None,
        largest: bool = False,
    ) -> Segmentation:
        """Segment a file or an RGB array.

        `box` is (x, y, width, height) in the upright image's pixels, or a list of such boxes.
        `points` are (x, y), in the order in which they were made. `point_labels` has 1 for a point
        in the lesion, which is the default, and 0 for one outside. `mask` is one that they correct.
        `frame` counts a DICOM's frames or a TIFF's pages from 1.
        `largest` keeps the largest lesion alone.
        """
        given = None if mm_per_px is None else Scale.given(mm_per_px)
        prompt = as_prompt(box, points, point_labels, mask)
        # A small box needs every pixel; a whole photo only needs as many as the network takes.
        decoded = decode(image, None if prompt else self.spec.decode_size, frame)
        path, window = decoded.path, self.spec.window
        sharper = partial(_decode_again, path, frame, window) if path else None
        pipeline = self.for_prompts._pipeline if prompt else self._pipeline
        result = pipeline(decoded.rgb(window), prompt, sharper)
        result = replace(result, scale=given or decoded.scale)
        if pipeline is not self._pipeline:
            regions = [replace(r, lesion_class=self.spec.classes[0]) for r in result.regions]
            result = replace(result, regions=regions, classes=self.spec.classes)
        return result.largest() if largest else result

    @property
    def for_prompts(self) -> "Segmenter":
        """The model that takes this one's boxes and points, which may be itself."""
        return self._prompt_model if self.spec.prompt_model else self

    @cached_property
    def _prompt_model(self) -> "Segmenter":
        assert self.spec.prompt_model
        return Segmenter(
            self.spec.prompt_model, backend=self._prompt_backend, threads=self._threads
        )


def _decode_again(path: Path, frame: int | None, window: Window | None, size: Size) -> RgbImage:
    return decode(path, size, frame).rgb(window)


def example_images() -> list[Path]:
    """The synthetic images that ship with the package."""
    return find_images(Path(__file__).with_name("examples"))
