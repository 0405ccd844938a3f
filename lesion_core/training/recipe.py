"""How a network is trained."""

from typing import Any, Literal

from lesion_core.spec.records import Record
from lesion_core.types.geometry import Size
from lesion_core.types.image import Window

Augmentation = Literal["photos", "close-ups", "tissues", "scans", "slides", "turns", "tilts"]


class Recipe(Record):
    network: dict[str, Any]
    input_size: Size
    epochs: int
    min_steps: int = 0  # small data sets get more epochs by default, to reach this
    pixel_budget: int | None = None  # of all those steps, which are fewer at a large input size
    batch_size: int
    learning_rate: float
    weight_decay: float
    optimiser: Literal["adamw", "adam"] = "adamw"
    schedule: Literal["cosine", "constant", "halving"] = "cosine"
    augmentation: Augmentation | None = None  # None follows from the data, and so does the size
    cooldown: float = 0  # in this last fraction of the epochs, most views are barely augmented
    synthetic: float = 0  # the fraction of those views, or of a prompt's, whose lesions are drawn
    tile_scale: float | None = None  # train on crops of the images at this scale
    views_per_image: int = 1  # in an epoch
    window: Window | None = None
    averaging: float = 0.08  # the weights are averaged over about this fraction of the steps so far
    keeps: Literal["best", "last"] = "best"  # of the epochs
    merged: float = 0  # in this last fraction of the epochs, validation images are trained on too
    seed: int = 0

    @property
    def validated_epochs(self) -> int:
        return self.epochs - int(self.merged * self.epochs)

    @property
    def min_views(self) -> float:
        views = self.min_steps * self.batch_size
        budget = self.pixel_budget
        return min(views, budget / self.input_size.frame.area) if budget else views
