"""Which of a prediction's classes is which of the references'."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, product

import cv2
import numpy as np

from lesion_core.errors import UsageError, list_some
from lesion_core.io.labels.label_class import class_key
from lesion_core.types.label_map import LESION, LabelMap, LesionClass


@dataclass(frozen=True, eq=False)
class ClassMatch:
    table: np.ndarray  # for each predicted value, the value that it is scored as
    scored: tuple[LesionClass, ...]  # the classes that get scores of their own
    remarks: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, predicted: Sequence[LesionClass], reference: Sequence[LesionClass], are_chosen: bool
    ) -> ClassMatch:
        """`are_chosen` says that the user left the references' other classes out."""
        pairs = _pairs(predicted, reference) if len(predicted) > 1 else {}
        if not pairs:
            if len(predicted) > 1 and len(reference) > 1:
                raise UsageError(
                    f"the predicted classes, {_names(predicted)}, are not the references', "
                    f"{_names(reference)}: rename those as in --class OLD=NEW"
                )
            return cls(np.arange(256).clip(0, LESION.value).astype(np.uint8), ())
        remarks = [
            f"the predicted class {ours.name!r} is scored as {theirs.name!r}, which has its value"
            for ours, theirs in pairs.items()
            if not (_is_namesake(ours, theirs) or _is_number(ours) or _is_number(theirs))
        ]
        if missing := [each for each in reference if each not in pairs.values()]:
            remarks.append(f"it has no class {_names(missing)}; --class chooses which are scored")
        if not are_chosen and len(reference) > 1:
            # No reference holds these, so each of their pixels is a false positive.
            free = (value for value in count(1) if value not in dict(reference))
            pairs |= {c: LesionClass(next(free), c.name) for c in predicted if c not in pairs}
        table = np.zeros(256, np.uint8)
        table[[ours.value for ours in pairs]] = [theirs.value for theirs in pairs.values()]
        # A class that the references only number takes the prediction's name.
        named = {t: t._replace(name=o.name) for o, t in pairs.items() if _is_number(t)}
        every = sorted({*reference, *pairs.values()}) if len(reference) > 1 else []
        scored = tuple(named.get(each, each) for each in every)
        return cls(table, scored, tuple(remarks))

    def apply(self, predicted: LabelMap) -> LabelMap:
        return LabelMap(cv2.LUT(predicted.classes, self.table))


def _pairs(
    predicted: Sequence[LesionClass], reference: Sequence[LesionClass]
) -> dict[LesionClass, LesionClass]:
    """By name, and then by value."""

    def has_same_value(ours: LesionClass, theirs: LesionClass) -> bool:
        # A colour's value is arbitrary, and a set's only class stands for every kind of lesion.
        is_comparable = len(reference) > 1 or _is_number(theirs)
        is_colour = ours.name.startswith("#") or theirs.name.startswith("#")
        return ours.value == theirs.value and is_comparable and not is_colour

    pairs: dict[LesionClass, LesionClass] = {}
    for is_pair in (_is_namesake, has_same_value):
        for ours, theirs in product(predicted, reference):
            if ours not in pairs and theirs not in pairs.values() and is_pair(ours, theirs):
                pairs[ours] = theirs
    return pairs


def _is_namesake(first: LesionClass, second: LesionClass) -> bool:
    return class_key(first.name) == class_key(second.name)


def _is_number(lesion_class: LesionClass) -> bool:
    return lesion_class.name.isdecimal()


def _names(classes: Sequence[LesionClass]) -> str:
    return list_some([repr(each.name) for each in classes], 12)
