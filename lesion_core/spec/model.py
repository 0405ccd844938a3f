"""The model folder: one format for training runs, exports and bundled models."""

from __future__ import annotations

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from lesion_core.errors import UsageError
from lesion_core.io.files import write_atomically
from lesion_core.types.geometry import Size
from lesion_core.types.image import Window

FORMAT_VERSION = 1
WEIGHTS_FILE = "weights.safetensors"
SHARED_DECODE_SIZE = Size(256, 192)

PipelineKind = Literal["dense", "instances", "boxes"]
Stage = Literal["box", "ellipse", "grabcut", "crf"]
LabelKind = Literal["masks", "boxes"]
Precision = Literal["fp32", "fp16", "int8"]
PRECISIONS: tuple[Precision, ...] = get_args(Precision)
# A file in the folder itself: a shared model must not name others.
_FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class Record(BaseModel):
    """An immutable part of a JSON file, in which a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


_Stored = TypeVar("_Stored", bound="StoredRecord")


class StoredRecord(Record):
    """A whole, versioned JSON file in a model folder."""

    file_name: ClassVar[str]

    format_version: int = FORMAT_VERSION

    @classmethod
    def exists_in(cls, folder: Path) -> bool:
        return (folder / cls.file_name).is_file()

    @classmethod
    def read(cls: type[_Stored], folder: Path) -> _Stored:
        path = folder / cls.file_name
        try:
            content = json.loads(path.read_bytes())
            if content["format_version"] > FORMAT_VERSION:
                raise UsageError(f"{path} comes from a newer release: upgrade lesion-toolkit")
            return cls.model_validate(content)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UsageError(f"{path} is damaged, or is not lesion-toolkit's: {error}") from None

    def write(self, folder: Path) -> None:
        write_atomically(folder / self.file_name, self.model_dump_json(indent=2).encode() + b"\n")


class PostProcessing(Record):
    """What the training labels showed about the shape of an answer."""

    single_region: bool = False
    centred: bool = False
    fill_holes: bool = False
    min_area: float = Field(default=0, ge=0, le=1)  # of the network's input


class Refinement(Record):
    """The weak branch's settings. Lengths are in pixels of ConvCRF's 64x64 crop."""

    stop_after: Stage = "crf"
    start: Literal["ellipse", "rectangle"] = "ellipse"  # the paper starts from the rectangle
    core: float = Field(default=0.6, gt=0, lt=1)  # share of the ellipse's radius held as lesion
    ellipse_weight: float = Field(default=0.3, ge=0, le=1)  # against GrabCut's, in ConvCRF's unary
    clear_edge: float = Field(default=0.8, ge=0, le=1)  # share of colour that a clear cut explains
    colour_weight: float = Field(default=3, ge=0)
    colour_reach: float = Field(default=3, gt=0)
    colour_tolerance: float = Field(default=8, gt=0)  # in levels of 255
    smoothness_weight: float = Field(default=1, ge=0)
    smoothness_reach: float = Field(default=3, gt=0)

    @property
    def kernels(self) -> tuple[float, ...]:
        """In the order that the ConvCRF graph takes them."""
        colour = self.colour_weight, self.colour_reach, self.colour_tolerance
        return *colour, self.smoothness_weight, self.smoothness_reach

    @property
    def stages(self) -> tuple[Stage, ...]:
        stages = get_args(Stage)
        return stages[: stages.index(self.stop_after) + 1]


class TrainingData(Record):
    name: str
    training_images: int
    validation_images: int
    labels: LabelKind
    fine_tuned_from: str | None = None


class Cost(Record):
    parameters: int
    gflops: float  # one call of each graph that a picture with no box needs


class ModelSpec(StoredRecord):
    file_name: ClassVar[str] = "model.json"

    method: str
    pipeline: PipelineKind
    network: dict[str, Any]  # the network's constructor arguments
    input_size: Size
    window: Window | None = None  # of deep values, if it learnt from such images
    tile_scale: float | None = Field(default=None, gt=0, le=1)  # or else images are shrunk whole
    post_processing: PostProcessing
    refinement: Refinement | None = None  # the boxes pipeline's
    training_data: TrainingData
    scores: dict[str, float] = {}
    cost: Cost | None = None  # counted at export
    graphs: dict[str, dict[str, _FileName]] = {}  # by graph name and precision
    # The usual look of its pictures, for the confidence: 37 x 36 half floats, in base 64.
    looks: str | None = Field(default=None, pattern=r"^[A-Za-z0-9+/]{3552}$", repr=False)

    @property
    def decode_size(self) -> Size | None:
        """How far a JPEG may be reduced. Small models share one answer, and so one decoding."""
        return None if self.tile_scale else Size(*map(max, self.input_size, SHARED_DECODE_SIZE))

    def refined(self, **settings: object) -> ModelSpec:
        """A copy with some of the weak branch's settings changed."""
        if not self.refinement:
            raise UsageError(f"{self.method} has no refinement to set; only weak models do")
        try:
            refinement = Refinement.model_validate(dict(self.refinement) | settings)
        except ValidationError as error:
            first, names = error.errors()[0], ", ".join(Refinement.model_fields)
            raise UsageError(f"{first['loc'][0]}: {first['msg']}; the settings: {names}") from None
        return self.model_copy(update={"refinement": refinement})


def bundled_models() -> dict[str, Path]:
    # Located, not imported: the core does not depend on the runtime that carries them.
    package = find_spec("lesion_edge")
    assert package
    assert package.origin
    specs = sorted(Path(package.origin).parent.glob(f"models/*/{ModelSpec.file_name}"))
    return {spec.parent.name: spec.parent for spec in specs}


def find_model(model: str | Path) -> Path:
    """The folder of a bundled model's name, or of a path. `./fast` names a folder called `fast`."""
    bundled = bundled_models()
    if isinstance(model, str) and model in bundled:
        return bundled[model]
    if not ModelSpec.exists_in(Path(model)):
        raise UsageError(
            f"{model} is neither a bundled model ({', '.join(bundled)}) "
            f"nor a folder that holds {ModelSpec.file_name}"
        )
    return Path(model)


def copy_model(source: Path, out: Path, with_weights: bool = True) -> None:
    """The model alone, without a run's checkpoint and paths."""
    spec = ModelSpec.read(source)
    graphs = [file for precisions in spec.graphs.values() for file in precisions.values()]
    for file in [WEIGHTS_FILE, *graphs] if with_weights else graphs:
        write_atomically(out / file, (source / file).read_bytes())
    spec.write(out)  # last: until it is there, the folder is not a model
