"""What the models make of one scene. Each part is computed when a view first needs it."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from lesion_demo.catalogue import Model
from lesion_demo.preview import Preview
from lesion_demo.protocol import Refusal, Scene, Upload
from lesion_demo.reference import read_reference
from lesion_edge import (
    Image,
    ImageError,
    LabelMap,
    Scale,
    Segmentation,
    Size,
    Spacing,
    decode,
    encode_segmentation,
    score_image,
)

_CARD_SIDE, _ENLARGED_SIDE = 560, 1600
_CARD_AT_LEAST = Size(380, 280)


class Answer(NamedTuple):
    result: Segmentation | None = None
    milliseconds: float = 0
    scores: dict[str, float] | None = None  # against the reference
    refusal: str = ""  # such as of a CT model that is given a photo


class Analysis:
    def __init__(
        self, scene: Scene, photo: Path, reference: Path | None, models: Sequence[Model]
    ) -> None:
        self.scene, self.models = scene, models
        self.answers: dict[str, Answer] = {}  # by model name
        self._photo, self._reference = photo, reference
        self._decodings: dict[Size | None, Image] = {}
        self._previews: dict[bool, Preview] = {}

    def preview(self, is_enlarged: bool = False) -> Preview:
        if is_enlarged not in self._previews:
            side = _ENLARGED_SIDE if is_enlarged else _CARD_SIDE
            at_least = _CARD_AT_LEAST.scaled(side / _CARD_SIDE)
            decoded = self._decoded_for(self.models[0])
            if decoded.values.shape[1] < min(at_least.width, decoded.size.width):
                decoded = self._decoded(at_least)
            self._previews[is_enlarged] = Preview(decoded, side)
            self._release_pixels()
        return self._previews[is_enlarged]

    @cached_property
    def scale(self) -> Scale:
        """The ruler's, or the one that was typed, or else the file's own."""
        scene, own = self.scene, self._decoded_for(self.models[0]).scale
        if scene.ruler and scene.ruler_mm:
            x0, y0, x1, y1 = scene.ruler
            if length := math.hypot((x1 - x0) * own.pixel_aspect, y1 - y0):
                height = scene.ruler_mm / length
                source = f"from the ruler's {scene.ruler_mm:g} mm"
                return Scale(Spacing(height * own.pixel_aspect, height), source, own.pixel_aspect)
        return replace(Scale.given(scene.mm_per_px), source="typed") if scene.mm_per_px else own

    @cached_property
    def reference(self) -> LabelMap | None:
        if not (self._reference and self.scene.reference):
            return None
        size = self.preview().original
        with blaming(self.scene.reference, "cannot be the reference"):
            return read_reference(self._reference, size)

    def answer(self, model: Model) -> Answer:
        if model.name not in self.answers:
            self.answers[model.name] = self._segment(model)
            self._release_pixels()
        return self.answers[model.name]

    def mask_file(self, model: Model) -> bytes:
        """The same bytes as `lesion-segment` writes."""
        return encode_segmentation(self.result(model))

    def result(self, model: Model) -> Segmentation:
        if not (answer := self.answer(model)).result:
            raise Refusal(f"{model.name} is not for this image: {answer.refusal}.")
        return answer.result

    def _segment(self, model: Model) -> Answer:
        decoded, reference = replace(self._decoded_for(model), scale=self.scale), self.reference
        started = time.perf_counter()
        try:
            result = model.segmenter(decoded, self.scene.box)
        except ImageError as error:
            return Answer(refusal=error.reason)
        milliseconds = 1000 * (time.perf_counter() - started)
        if not reference:
            return Answer(result, milliseconds)
        _, scores = score_image(result.mask, reference.mask, reference.ignored)
        return Answer(result, milliseconds, scores)

    def _decoded_for(self, model: Model) -> Image:
        """As `lesion-segment` would decode it, so that the masks are the same."""
        return self._decoded(None if self.scene.box else model.segmenter.spec.decode_size)

    def _decoded(self, at_least: Size | None) -> Image:
        """Once for all the models that take it at the same size."""
        if at_least not in self._decodings:
            with blaming(self.scene.photo, "cannot be used"):
                self._decodings[at_least] = decode(self._photo, at_least)
        return self._decodings[at_least]

    def _release_pixels(self) -> None:
        if len(self.answers) == len(self.models):
            self._decodings.clear()


@contextmanager
def blaming(upload: Upload, verdict: str) -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        raise Refusal(f"{upload.name} {verdict}: {error.reason}.", upload.id) from None
