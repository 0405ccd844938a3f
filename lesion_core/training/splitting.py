"""Which images a run trains on, chooses its best epoch on, and is scored on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from lesion_core.data import Dataset, Labelled
from lesion_core.data.inspection import Inspection
from lesion_core.data.splits import group_k_fold, patient_groups
from lesion_core.errors import ImageError, UsageError, list_some
from lesion_core.spec.model import LabelKind

_VALIDATION_FOLDS = 7  # one of which validates


class Split(NamedTuple):
    """Images, below the data set's folder."""

    training: list[Path]
    validation: list[Path]
    held_out: list[Path]


@dataclass
class Splitter:
    """Checks the data set the first time that it is needed. `test` is never trained on."""

    data: Dataset
    labels: LabelKind
    say: Callable[[str], None]

    @cached_property
    def inspection(self) -> Inspection:
        items = [*self._training, *self._validation]
        inspection = Inspection.of(items, others=self.data.images["test"])
        if faults := inspection.faults(items):
            raise ImageError(f"fix or remove these, then start again: {list_some(faults, 20)}")
        return inspection

    def split(self, seed: int, fold: int = 0, folds: int | None = None) -> Split:
        """The data set's own split or, without one or with `folds`, a seeded draw of patients."""
        tested = self.data.images["test"]
        if self._validation and not folds:
            validation = [item.image for item in self._validation]
            training = self._without_twins(self._training, [*validation, *tested])
            return Split(training, self._relative(validation), [])
        images = self._without_twins([*self._training, *self._validation], tested)
        twins = map(self._relative, self.inspection.duplicates)
        groups = patient_groups(images, twins, self.data.layout.patient)
        if len(groups) < (needed := max(3, folds) + (folds == 2) if folds else 2):
            raise UsageError(
                f"{self.data.root}: this needs at least {needed} different images or patients, "
                f"and there are {len(groups)}"
            )
        if len(groups) < len(images):
            example = list_some([image.name for image in max(groups, key=len)], 3)
            self.say(f"Keeping {len(groups)} patients' images together, such as {example}")
        held_out = group_k_fold(groups, folds, seed)[fold] if folds else []
        apart = {group[0] for group in held_out}
        rest = [group for group in groups if group[0] not in apart]
        *trained, validated = group_k_fold(rest, min(_VALIDATION_FOLDS, len(rest)), seed)
        return Split(*(sorted(chain(*g)) for g in (chain(*trained), validated, held_out)))

    @cached_property
    def _training(self) -> list[Labelled]:
        items = self.data.labelled("train" if "train" in self.data.splits else None, self.labels)
        if not items:
            raise UsageError(f"{self.data.root} has no labelled images outside val and test")
        return items

    @cached_property
    def _validation(self) -> list[Labelled]:
        return self.data.labelled("val", self.labels)

    def _without_twins(self, items: Sequence[Labelled], scored: Sequence[Path]) -> list[Path]:
        """A score means nothing on a picture that was trained on."""
        apart, images = set(scored), [item.image for item in items]
        twins = {
            image: next(twin for twin in group if twin in apart)
            for group in self.inspection.duplicates
            if apart.intersection(group)
            for image in group
        }
        if leaks := [f"{image} (the same as {twins[image]})" for image in images if image in twins]:
            self.say(
                f"Left out of training, because it would be scored on them: {list_some(leaks)}"
            )
        if len(leaks) == len(images):
            raise UsageError(f"{self.data.root}: every training image is also in val or test")
        return self._relative([image for image in images if image not in twins])

    def _relative(self, images: Sequence[Path]) -> list[Path]:
        return [image.relative_to(self.data.root) for image in images]
