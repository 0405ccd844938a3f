"""What a training run was asked to do. Kept beside the model, so that the run can continue."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from lesion_core.data import Dataset, Labelled, Layout
from lesion_core.errors import UsageError
from lesion_core.spec.model import LabelKind, StoredRecord
from lesion_core.training.recipe import Recipe

CHECKPOINT_FILE = "checkpoint.pt"


class Plan(StoredRecord):
    """Everything that decides a run's result. It holds local paths, so exports leave it behind."""

    file_name: ClassVar[str] = "run.json"

    dataset: Path
    layout: Layout
    dataset_fingerprint: str
    method: str
    labels: LabelKind
    recipe: Recipe
    start_from: Path | None = None
    folds: int | None = None
    # Images, below the data set's folder. A fold's own are held out from the choice of epoch too.
    training: list[Path]
    validation: list[Path]
    held_out: list[Path]

    def items(self, data: Dataset, images: Iterable[Path]) -> list[Labelled]:
        labels = {data.root / name: data.label_of(data.root / name, self.labels) for name in images}
        if missing := [image for image, label in labels.items() if not label]:
            raise UsageError(f"{data.root} does not hold the files of this run: {missing[0]}")
        return [Labelled(image, label) for image, label in labels.items() if label]


def claim_folder(folder: Path, resume: bool, folds: bool = False) -> None:
    """Refuse a folder whose files a new run would replace."""
    if Plan.exists_in(folder) and not folds:
        if not resume:
            raise UsageError(f"{folder} already holds a run: add --resume, or choose another --out")
        return
    ours = (".", "fold-", "folds.csv") if folds else "."
    if folder.exists() and any(not path.name.startswith(ours) for path in folder.iterdir()):
        raise UsageError(f"{folder} is not empty: choose another --out")
