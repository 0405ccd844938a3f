"""The models and examples that a demo shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lesion_demo.protocol import EXAMPLE, Refusal
from lesion_edge import Segmenter, UsageError, bundled_models, example_images, find_photos

_MAX_EXAMPLES = 24
# In the order that the page shows them.
_METHODS = {
    "fast": "A small pretrained network",
    "fast-weak": "A small pretrained network",
    "full": "Mask R-CNN with attention",
    "weak": "A detector, then GrabCut and ConvCRF",
    "dsca": "DSCA-Net, a light U-Net with attention",
    "prompt": "Outlines what is in a box or under a click",
    "unet": "A U-Net",
    "deeplabv3plus": "DeepLabV3+",
    "maskrcnn": "Mask R-CNN",
}
_LABELS = {"masks": "masks", "boxes": "boxes alone"}


@dataclass(frozen=True)
class Model:
    name: str
    segmenter: Segmenter

    @property
    def description(self) -> str:
        spec = self.segmenter.spec
        method = _METHODS.get(spec.method, spec.method)
        return f"{method}. Trained on {_LABELS[spec.training_data.labels]}."

    @property
    def card(self) -> Path | None:
        path = self.segmenter.folder / "README.md"
        return path if path.is_file() else None


@dataclass(frozen=True)
class Catalogue:
    models: Sequence[Model]  # that find lesions by themselves
    prompt_models: Sequence[Model]  # that need a box or a click; the editor uses the last
    examples: dict[str, Path]  # by the id that the page gives in place of an upload's

    @classmethod
    def load(cls, models: Sequence[Path], examples: Path | None) -> "Catalogue":
        numbered = enumerate([*own_examples(examples), *example_images()])
        loaded = load_models(models)
        return cls(
            [model for model in loaded if not model.segmenter.spec.needs_prompt],
            [model for model in loaded if model.segmenter.spec.needs_prompt],
            {f"{EXAMPLE}{number}": path for number, path in numbered},
        )

    @property
    def preferred(self) -> Model:
        """The user's first, or else the first of all."""
        own = (model for model in self.models if model.name not in bundled_models())
        return next(own, self.models[0])

    def model(self, name: str) -> Model:
        if not (model := next((model for model in self.models if model.name == name), None)):
            raise Refusal(f"The demo no longer has the model {name}: reload the page.")
        return model


def load_models(folders: Sequence[Path]) -> list[Model]:
    """The bundled ones, then the user's, each under a name of its own."""
    places = {method: place for place, method in enumerate(_METHODS)}
    bundled = sorted(bundled_models(), key=lambda name: places.get(name, len(places)))
    models: dict[str, Model] = {}
    sources: list[str | Path] = [*bundled, *folders]
    for source in sources:
        segmenter = Segmenter(source, threads=1)
        names = [segmenter.name, *(f"{segmenter.name}-{n}" for n in range(2, len(models) + 2))]
        name = next(name for name in names if name not in models)
        models[name] = Model(name, segmenter)
    return list(models.values())


def own_examples(folder: Path | None) -> list[Path]:
    photos = find_photos(folder) if folder else []
    if folder and not 0 < len(photos) <= _MAX_EXAMPLES:
        raise UsageError(
            f"--examples takes 1 to {_MAX_EXAMPLES} images; {folder} has {len(photos)}"
        )
    return photos
