"""Which images a run trains on, chooses its best epoch on, and is scored on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from lesion_core.data import Dataset, Labelled
from lesion_core.data.duplicates import merge_overlapping
from lesion_core.data.inspection import Inspection
from lesion_core.data.splits import group_k_fold, patient_groups
from lesion_core.errors import ImageError, UsageError, list_some
from lesion_core.spec.model import LabelKind

_VALIDATION_FOLDS = 7  # one of which validates


class Split(NamedTuple):
    """Images, by the paths that their data sets have for them."""

    training: list[Path]
    validation: list[Path]
    held_out: list[Path]


@dataclass
class Splitter:
    """Pools the data sets, and checks them on first use. No `test` image is ever trained on."""

    datasets: Sequence[Dataset]
    labels: LabelKind
    say: Callable[[str], None]

    @cached_property
    def inspection(self) -> Inspection:
        items = [*self._training, *self._validation]
        inspection = Inspection.of(items, others=self._tested)
        by_set = ([i for i in items if i.image.is_relative_to(data.root)] for data in self.datasets)
        if faults := [fault for own in by_set for fault in inspection.faults(own)]:
            raise ImageError(f"fix or remove these, then start again: {list_some(faults, 20)}")
        return inspection

    def split(self, seed: int, fold: int = 0, folds: int | None = None) -> Split:
        """The data sets' own split or, without one or with `folds`, a seeded draw of patients."""
        if self._validation and not folds:
            validation = [item.image for item in self._validation]
            if names := [str(data.root) for data in self.datasets if "val" not in data.splits]:
                self.say(f"With no val split, all of {list_some(names)} is trained on")
            training = self._without_twins(self._training, [*validation, *self._tested])
            return Split(training, validation, [])
        images = self._without_twins([*self._training, *self._validation], self._tested)
        groups = self._patients(images)
        if len(groups) < (needed := max(3, folds) + (folds == 2) if folds else 2):
            raise UsageError(
                f"{self._name}: this needs at least {needed} different images or patients, "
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
        items = []
        for data in self.datasets:
            if not (own := data.labelled("train" if "train" in data.splits else None, self.labels)):
                raise UsageError(f"{data.root} has no labelled images outside val and test")
            items += own
        return items

    @cached_property
    def _validation(self) -> list[Labelled]:
        return [item for data in self.datasets for item in data.labelled("val", self.labels)]

    @property
    def _tested(self) -> list[Path]:
        return [image for data in self.datasets for image in data.images["test"]]

    @property
    def _name(self) -> str:
        return list_some([data.root for data in self.datasets])

    def _patients(self, images: Sequence[Path]) -> list[list[Path]]:
        """Each data set's own, joined wherever they share a duplicate."""
        present = set(images)
        groups = [[i for i in twins if i in present] for twins in self.inspection.duplicates]
        for data in self.datasets:
            if own := [i.relative_to(data.root) for i in images if i.is_relative_to(data.root)]:
                patients = patient_groups(own, (), data.layout.patient)
                groups += [[data.root / image for image in group] for group in patients]
        return sorted(sorted(group) for group in merge_overlapping(groups))

    def _without_twins(self, items: Sequence[Labelled], scored: Sequence[Path]) -> list[Path]:
        """A score means nothing on an image that was trained on."""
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
            raise UsageError(f"{self._name}: every training image is also in val or test")
        return [image for image in images if image not in twins]
