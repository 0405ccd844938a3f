"""What a training run was asked to do. Kept beside the model, so that the run can continue."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Literal

from lesion_core.data import Dataset, Labelled, Layout
from lesion_core.errors import UsageError
from lesion_core.spec.migrations import run_from_version_1
from lesion_core.spec.model import LabelKind
from lesion_core.spec.records import Record, StoredRecord
from lesion_core.training.recipe import Recipe
from lesion_core.types.label_map import LESION, LesionClass

CHECKPOINT_FILE = "checkpoint.pt"

Part = Literal["training", "validation", "held_out"]


class PlannedDataset(Record):
    """One data set's images in a run, below its folder."""

    root: Path
    fingerprint: str = ""
    training: list[Path]
    validation: list[Path]
    held_out: list[Path]  # a fold's own, which have no say in the choice of epoch either

    def items(self, data: Dataset, kind: LabelKind, *parts: Part) -> list[Labelled]:
        images = [data.root / name for part in parts for name in getattr(self, part)]
        labels = {image: data.label_of(image, kind) for image in images}
        if missing := [image for image, label in labels.items() if not label]:
            raise UsageError(f"{data.root} does not hold the files of this run: {missing[0]}")
        return [Labelled(image, label) for image, label in labels.items() if label]


class Plan(StoredRecord):
    """Everything that decides a run's result. It holds local paths, so exports leave it behind."""

    file_name: ClassVar[str] = "run.json"

    datasets: list[PlannedDataset]
    layout: Layout
    classes: tuple[LesionClass, ...] = (LESION,)
    method: str
    labels: LabelKind
    recipe: Recipe
    start_from: Path | None = None
    folds: int | None = None
    teacher: Recipe | None = None  # of the `vit` that labels the unlabelled images
    unlabelled: tuple[Path, ...] = ()

    from_version_1 = staticmethod(run_from_version_1)

    def items(self, datasets: Sequence[Dataset], part: Part) -> list[Labelled]:
        pairs = zip(self.datasets, datasets, strict=True)
        return [item for planned, data in pairs for item in planned.items(data, self.labels, part)]


def claim_folder(folder: Path, resume: bool, folds: bool = False) -> None:
    """Refuse a folder whose files a new run would replace."""
    if Plan.exists_in(folder) and not folds:
        if not resume:
            raise UsageError(f"{folder} already holds a run: add --resume, or choose another --out")
        return
    ours = (".", "fold-", "folds.csv") if folds else "."
    if folder.exists() and any(not path.name.startswith(ours) for path in folder.iterdir()):
        raise UsageError(f"{folder} is not empty: choose another --out")
