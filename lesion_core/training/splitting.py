"""Which images a run trains on, chooses its best epoch on, and is scored on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from lesion_core.data import Dataset, Labelled
from lesion_core.data.inspection import Inspection
from lesion_core.data.splits import Groups, by_patient, group_k_fold, inseparable, relatives_of
from lesion_core.errors import UsageError, list_some
from lesion_core.spec.model import LabelKind

_VALIDATION_FOLDS = 7  # one of which validates


class Split(NamedTuple):
    """Images, by the paths that their data sets have for them."""

    training: list[Path]
    validation: list[Path]
    held_out: list[Path]


@dataclass
class Splitter:
    """Pools the data sets, and checks them on first use. No `test` image is ever trained on.

    Only reviewed labels are scored on: against a model's, the epoch that has learnt least wins.
    """

    datasets: Sequence[Dataset]
    labels: LabelKind
    say: Callable[[str], None]
    or_boxes: bool = False  # in place of masks

    @cached_property
    def inspection(self) -> Inspection:
        items = [*self.training, *self._validation]
        inspection = Inspection.of(items, others=self._tested)
        inspection.refuse_faults([i for i in items if i.image in data] for data in self.datasets)
        return inspection

    @property
    def count(self) -> int:
        return len(self.training) + len(self._validation)

    @property
    def has_validation(self) -> bool:
        """Whether the data sets say which images validate."""
        return any(item.image in self._scorable for item in self._validation)

    def split(self, seed: int, fold: int = 0, folds: int | None = None) -> Split:
        """The data sets' own split or, without one or with `folds`, a seeded draw of patients."""
        validation = [item.image for item in self._validation if item.image in self._scorable]
        if validation and not folds:
            if names := [str(data.root) for data in self.datasets if "val" not in data.splits]:
                self.say(f"With no val split, all of {list_some(names)} is trained on")
            training = self._without_leaks(self.training, [*validation, *self._tested])
            return Split(training, validation, [])
        images = self._without_leaks([*self.training, *self._validation], self._tested)
        groups = inseparable(images, [*self.inspection.copies, *self._patients])
        if len(groups) < (needed := max(3, folds) + (folds == 2) if folds else 2):
            raise UsageError(
                f"{self._name}: this needs at least {needed} different images or patients, "
                f"and there are {len(groups)}"
            )
        if len(groups) < len(images):
            example = list_some([image.name for image in max(groups, key=len)], 3)
            self.say(f"Keeping {len(groups)} patients' images together, such as {example}")
        scorable = [group for group in groups if self._scorable.intersection(group)]
        if len(scorable) < (needed if folds else 1):
            raise UsageError(
                f"{self._name}: this needs reviewed labels of at least {needed if folds else 1} "
                f"images or patients that are not in test, and there are {len(scorable)}"
            )
        held_out = group_k_fold(scorable, folds, seed)[fold] if folds else []
        apart = {group[0] for group in held_out}
        rest = [group for group in scorable if group[0] not in apart]
        draws = group_k_fold(rest, min(_VALIDATION_FOLDS, len(rest)), seed)[::-1]
        # Of very few images, a draw may take all that have a lesion.
        lesioned = {i for i in images if self.inspection.facts[i].lesions}.difference(*held_out)
        validated = next((draw for draw in draws if lesioned.difference(*draw)), draws[0])
        return Split(
            sorted(set(images).difference(*validated, *held_out)),
            *(sorted(self._scorable.intersection(chain(*g))) for g in (validated, held_out)),
        )

    @cached_property
    def _scorable(self) -> set[Path]:
        """The images with reviewed labels or, if there are none, all."""
        images = {item.image for item in (*self.training, *self._validation)}
        reviewed = {
            image
            for data in self.datasets
            for image in images
            if image in data and data.origin_of(image) == "reviewed"
        }
        if not reviewed:
            self.say(
                "Every label is model-labelled, so the validation score is agreement with that "
                "model, and not accuracy"
            )
        elif reviewed != images:
            self.say(f"{len(images - reviewed)} model-labelled images are not validated on")
        return reviewed or images

    @cached_property
    def training(self) -> list[Labelled]:
        items = []
        for data in self.datasets:
            if not (
                own := data.labelled(
                    "train" if "train" in data.splits else None, self.labels, self.or_boxes
                )
            ):
                raise UsageError(f"{data.root} has no labelled images outside val and test")
            items += own
            for omission in data.omissions():
                self.say(f"{data.root}: {omission}")
        return items

    @cached_property
    def _validation(self) -> list[Labelled]:
        return [
            item
            for data in self.datasets
            for item in data.labelled("val", self.labels, self.or_boxes)
        ]

    @property
    def _tested(self) -> list[Path]:
        return [image for data in self.datasets for image in data.images["test"]]

    @property
    def _name(self) -> str:
        return list_some([data.root for data in self.datasets])

    @cached_property
    def _patients(self) -> Groups:
        """Two data sets that both have a patient 1 mean different people."""
        return [group for data in self.datasets for group in by_patient(data.patients)]

    def _without_leaks(self, items: Sequence[Labelled], scored: Sequence[Path]) -> list[Path]:
        """A score means nothing on an image, or a patient, that was trained on."""
        leaks = {
            image: f"{image} ({relation} {relative})"
            for relation, groups in (
                ("the same patient as", self._patients),
                ("the same as", self.inspection.copies),
            )
            for image, relative in relatives_of(scored, groups).items()
        }
        if named := [leaks[item.image] for item in items if item.image in leaks]:
            self.say(
                f"{len(named)} images are left out of training, because it would be scored on "
                f"them: {list_some(named)}"
            )
        if len(named) == len(items):
            raise UsageError(
                f"{self._name}: every training image, or its patient, is also in val or test; "
                "see `lesion-data check`"
            )
        return [item.image for item in items if item.image not in leaks]
