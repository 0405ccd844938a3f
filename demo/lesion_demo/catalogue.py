"""The models and examples that a demo shows."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lesion_edge import (
    Box,
    Image,
    ImageError,
    Segmentation,
    Segmenter,
    Size,
    UsageError,
    bundled_models,
    decode,
    example_images,
    find_photos,
)

_MAX_EXAMPLES = 24
_METHODS = {
    "fast": "A small pretrained network",
    "fast-weak": "A small pretrained network",
    "full": "Mask R-CNN with attention",
    "weak": "A detector, then GrabCut and ConvCRF",
    "dsca": "DSCA-Net, a light U-Net with attention",
    "unet": "A U-Net",
    "deeplabv3plus": "DeepLabV3+",
    "maskrcnn": "Mask R-CNN",
}
_LABELS = {"masks": "outlines", "boxes": "boxes alone"}


@dataclass(frozen=True)
class Model:
    name: str
    segmenter: Segmenter

    @property
    def description(self) -> str:
        spec = self.segmenter.spec
        method = _METHODS.get(spec.method, spec.method)
        return f"{method}. Learnt from {_LABELS[spec.training_data.labels]}."


class Answer(NamedTuple):
    model: Model
    result: Segmentation | ImageError
    milliseconds: float


class Photo:
    """One file, decoded once for all the models that take it at the same size."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._decoded: dict[Size | None, Image] = {}

    def decoded(self, at_least: Size | None) -> Image:
        if at_least not in self._decoded:
            self._decoded[at_least] = decode(self.path, at_least)
        return self._decoded[at_least]

    def for_model(self, model: Model, box: Box | None) -> Image:
        """As `lesion-segment` would decode it, so that the masks are the same."""
        return self.decoded(None if box else model.segmenter.spec.decode_size)

    def answers(
        self, models: Sequence[Model], box: Box | None, mm_per_px: float | None = None
    ) -> Iterator[Answer]:
        for model in models:
            decoded, started = self.for_model(model, box), time.perf_counter()
            try:
                result: Segmentation | ImageError = model.segmenter(
                    decoded, box, mm_per_px=mm_per_px
                )
            except ImageError as error:  # such as a photo given to a CT model
                result = error
            yield Answer(model, result, 1000 * (time.perf_counter() - started))


def load_models(folders: Sequence[Path]) -> list[Model]:
    """The bundled ones, then the user's, each under a name of its own."""
    order = list(_METHODS)
    models: dict[str, Model] = {}
    sources: list[str | Path] = [*sorted(bundled_models(), key=order.index), *folders]
    for source in sources:
        segmenter = Segmenter(source, threads=1)
        names = [segmenter.name, *(f"{segmenter.name}-{n}" for n in range(2, len(models) + 2))]
        name = next(name for name in names if name not in models)
        models[name] = Model(name, segmenter)
    return list(models.values())


def load_examples(folder: Path | None) -> list[Path]:
    own = find_photos(folder) if folder else []
    if folder and not 0 < len(own) <= _MAX_EXAMPLES:
        raise UsageError(f"--examples takes 1 to {_MAX_EXAMPLES} images; {folder} has {len(own)}")
    return [*own, *example_images()]
