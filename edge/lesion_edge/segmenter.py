"""The Python interface: an image in, its lesions out."""

import ctypes
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from weakref import WeakSet

import cv2
import numpy as np

from lesion_core.errors import ImageError, UsageError
from lesion_core.inference import Pipeline, build_pipeline
from lesion_core.io.files import ImageFile, MemoryFile, find_images
from lesion_core.io.images import decode
from lesion_core.io.sources import ImageSource, as_source
from lesion_core.parallel import each_image
from lesion_core.types.geometry import Size
from lesion_core.types.image import Image, RgbImage, Window
from lesion_core.types.scale import Scale
from lesion_core.types.segmentation import Segmentation
from lesion_edge.backends import Backend, RunPrecision, load_runtime
from lesion_edge.model_files import ModelFiles
from lesion_edge.overlay import draw_overlay
from lesion_edge.prompts import as_prompt

_NOTES = {"scores", "cost", "graphs"}
_PREVIEW_SIDE = 400


class Segmenter:
    """A loaded model: a bundled one's name, or a model folder. Safe to share between threads.

    `threads` caps the threads of each call. Use 1 when you run many calls side by side.
    `refine` changes a weak model's settings, such as `{"start": "rectangle"}`.
    `threshold` is the probability above which a pixel is lesion.
    """

    def __init__(
        self,
        model: str | Path = "fast",
        *,
        backend: Backend = "auto",
        precision: RunPrecision | None = None,
        threads: int | None = None,
        refine: Mapping[str, object] | None = None,
        threshold: float = 0.5,
    ) -> None:
        self._files = files = ModelFiles.open(model)
        self._options: dict[str, Any] = {
            "backend": backend,
            "precision": precision,
            "threads": threads,
        }
        self._refine = refine and dict(refine)
        self.folder, self.threshold = files.folder, _checked(threshold)
        self.spec = files.spec.refined(**refine) if refine else files.spec
        self._digest, self._place = files.digest, files.folder.resolve()
        self._load()
        _loaded.add(self)

    def _load(self) -> None:
        runtime = load_runtime(self._files, **self._options)
        self.backend, self.precision, self.advice = (
            runtime.backend,
            runtime.precision,
            runtime.advice,
        )
        self._pipeline: Pipeline | None = build_pipeline(self.spec, runtime.graphs)

    def __reduce__(self) -> tuple[Callable[..., "Segmenter"], tuple]:
        """A pickle names the model, and holds no weights."""
        model = self.name if self._files.is_bundled else self._place
        options = self._options | {"refine": self._refine, "threshold": self.threshold}
        return _unpickled, (model, self._digest, options)

    def __repr__(self) -> str:
        return f"Segmenter({self.name!r}, backend={self.backend!r}, precision={self.precision!r})"

    @property
    def name(self) -> str:
        return self._place.name

    @property
    def fingerprint(self) -> str:
        """The same for two segmenters only if their weights and settings are."""
        described = f"{self._digest} {self.precision} {self.spec.model_dump_json(exclude=_NOTES)}"
        described += "" if self.threshold == 0.5 else f" {self.threshold}"
        return hashlib.sha256(described.encode()).hexdigest()[:12]

    def __call__(
        self,
        image: ImageSource,
        box: Sequence[float] | Sequence[Sequence[float]] | None = None,
        *,
        points: Sequence[Sequence[float]] | None = None,
        point_labels: Sequence[int] | None = None,
        mask: np.ndarray | Segmentation | None = None,
        mm_per_px: float | None = None,
        frame: int | None = None,
        largest: bool = False,
        threshold: float | None = None,
        bgr: bool = False,
    ) -> Segmentation:
        """Segment a path, encoded bytes, an open file, a PIL image, an array or a tensor.

        `box` is (x, y, width, height) in the upright image's pixels, or a list of such boxes.
        `points` are (x, y), in the order in which they were made. `point_labels` has 1 for a point
        in the lesion, which is the default, and 0 for one outside.
        `mask` is an array, or an earlier result, that they correct.
        `frame` counts a DICOM's frames or a TIFF's pages from 1.
        `largest` keeps the largest lesion alone. `threshold` replaces the segmenter's own.
        `bgr` says that an array's channels are in OpenCV's order.
        """
        given = None if mm_per_px is None else Scale.given(mm_per_px)
        prompt = as_prompt(box, points, point_labels, mask)
        # A small box needs every pixel; a whole photo only needs as many as the network takes.
        source = as_source(image, bgr)
        decoded = decode(source, None if prompt else self.spec.decode_size, frame)
        file, window = source if isinstance(source, MemoryFile) else decoded.path, self.spec.window
        sharper = partial(_decode_again, file, frame, window) if file else None
        model, rgb = self.for_prompts if prompt else self, decoded.rgb(window)
        result = model._pipeline_at(threshold)(rgb, prompt, sharper)
        draw = partial(draw_overlay, _preview(rgb))
        result = replace(result, scale=given or decoded.scale, draw=draw)
        if model is not self:
            result = self._pipeline_at(threshold).as_own(result, rgb)
        return result.largest() if largest else result

    def map(self, images: Iterable[ImageSource], **options: Any) -> Iterator[Segmentation]:
        """Each image's result in order, from several cores. `options` are those of a call."""
        if isinstance(images, str | bytes | os.PathLike):
            raise UsageError("map takes a list of images; for a folder, give find_photos(folder)")
        # A file that the caller opens in a loop may be closed before its turn.
        sources = (as_source(i) if hasattr(i, "read") else i for i in images)
        for _, outcome in each_image(partial(self, **options), sources):
            if isinstance(outcome, ImageError):
                raise outcome
            yield outcome

    def _pipeline_at(self, threshold: float | None) -> Pipeline:
        if not self._pipeline:
            self._load()
        assert self._pipeline
        threshold = self.threshold if threshold is None else _checked(threshold)
        return self._pipeline if threshold == 0.5 else replace(self._pipeline, threshold=threshold)

    @property
    def for_prompts(self) -> "Segmenter":
        """The model that takes this one's boxes and points, which may be itself."""
        return self._prompt_model if self.spec.prompt_model else self

    @cached_property
    def _prompt_model(self) -> "Segmenter":
        assert self.spec.prompt_model
        # The prompt model may lack this precision, and this backend's engines.
        asked = self._options["backend"]
        backend = asked if asked in ("cpu", "openvino") else "auto"
        options: dict[str, Any] = self._options | {"backend": backend, "precision": None}
        return Segmenter(self.spec.prompt_model, threshold=self.threshold, **options)


def _forget_sessions() -> None:
    """A forked child has none of their threads, so it must neither run them nor free them."""
    for segmenter in _loaded:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(segmenter._pipeline))
        segmenter._pipeline = None


_loaded: WeakSet[Segmenter] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_sessions)


def _unpickled(model: str | Path, digest: str, options: dict[str, Any]) -> Segmenter:
    if (segmenter := Segmenter(model, **options))._digest != digest:
        raise UsageError(f"the weights of {model} have changed since this segmenter was pickled")
    return segmenter


def _checked(threshold: float) -> float:
    if not 0 < threshold < 1:
        raise UsageError(f"the threshold is a probability between 0 and 1, not {threshold}")
    return threshold


def _preview(image: RgbImage) -> Image:
    """A copy so small that every result can keep one, and so coarse that it takes no time."""
    size = Size.of(image.pixels.shape).within(_PREVIEW_SIDE)
    pixels = cv2.resize(image.pixels, size, interpolation=cv2.INTER_NEAREST)
    return Image(pixels, image.size, scale=image.scale)


def _decode_again(
    path: ImageFile, frame: int | None, window: Window | None, size: Size
) -> RgbImage:
    return decode(path, size, frame).rgb(window)


def example_images() -> list[Path]:
    """The synthetic images that ship with the package."""
    return find_images(Path(__file__).with_name("examples"))
