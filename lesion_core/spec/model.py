"""`model.json`: one format for training runs, exports and bundled models."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import Field, ValidationError

from lesion_core.errors import UsageError
from lesion_core.spec.migrations import model_from_version_1
from lesion_core.spec.records import Record, StoredRecord
from lesion_core.types.geometry import Size
from lesion_core.types.image import Window
from lesion_core.types.label_map import LESION, LesionClass

WEIGHTS_FILE = "weights.safetensors"
KNOWN_IMAGES_FILE = "known-images.json"
SHARED_DECODE_SIZE = Size(256, 192)

PipelineKind = Literal["dense", "instances", "boxes", "prompt"]
Stage = Literal["box", "ellipse", "grabcut", "crf"]
LabelKind = Literal["masks", "boxes"]
Precision = Literal["fp32", "fp16", "int8"]
# When a graph runs: on each view of an image, on a prompt, or on each detected lesion.
Role = Literal["image", "prompt", "mask_head", "refiner"]
PRECISIONS: tuple[Precision, ...] = get_args(Precision)
# A file in the folder itself: a shared model must not name others.
_FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class GraphSpec(Record):
    role: Role
    quantisable: bool = True  # to INT8
    files: dict[Precision, _FileName] = {}


class PostProcessing(Record):
    """What is done around the network, as suits its training images."""

    fill_holes: bool = False
    min_area: float = Field(default=0, ge=0, le=1)  # of the network's input
    presence_threshold: float = 0  # the logit that a lesion needs
    trim_margins: bool = False
    # A lesion whose longer side is under this fraction of the view's is segmented from a crop.
    zoom_below: float = Field(default=0, ge=0, le=0.25)


class Refinement(Record):
    """The weak branch's settings. Lengths are in pixels of ConvCRF's 64x64 crop."""

    stop_after: Stage = "crf"
    start: Literal["ellipse", "rectangle"] = "ellipse"  # the paper starts from the rectangle
    core: float = Field(default=0.6, gt=0, lt=1)  # fraction of the ellipse's radius held as lesion
    ellipse_weight: float = Field(default=0.3, ge=0, le=1)  # against GrabCut's, in ConvCRF's unary
    clear_edge: float = Field(
        default=0.8, ge=0, le=1
    )  # fraction of colour that a clear cut explains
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
    gflops: float  # one call of each graph


class ModelSpec(StoredRecord):
    file_name: ClassVar[str] = "model.json"

    method: str
    pipeline: PipelineKind
    network: dict[str, Any]  # the network's constructor arguments
    input_size: Size
    classes: tuple[LesionClass, ...] = Field(default=(LESION,), min_length=1)
    window: Window | None = None  # if it was trained on images of high bit depth
    tile_scale: float | None = Field(default=None, gt=0, le=1)  # or else images are shrunk whole
    post_processing: PostProcessing
    refinement: Refinement | None = None  # the boxes pipeline's
    prompt_model: Literal["prompt"] | None = None  # the bundled model that takes its prompts
    training_data: TrainingData
    scores: dict[str, float] = {}
    cost: Cost | None = None  # counted at export
    graphs: dict[str, GraphSpec] = {}  # by name; none until it is exported
    calibration: dict[str, float] = {}  # the confidence's weight for each kind of evidence
    # The mean and whitening matrix of its training images' features: half floats, in base 64.
    ood_statistics: str | None = Field(default=None, pattern=r"^[A-Za-z0-9+/]{3552}$", repr=False)

    from_version_1 = staticmethod(model_from_version_1)

    @property
    def needs_prompt(self) -> bool:
        """Whether it only outlines what a box or a click shows it."""
        return self.pipeline == "prompt"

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
