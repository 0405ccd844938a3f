"""Lesion by lesion: which were found, which were missed, and which predictions are false."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from lesion_core.metrics.overlap import fraction_right
from lesion_core.types.label_map import Instance

MATCH_IOU = 0.5


@dataclass(frozen=True)
class LesionCounts:
    """Of one image, or summed over many. A ratio with nothing to count is 1."""

    found: int = 0
    missed: int = 0
    false: int = 0

    @classmethod
    def of(
        cls,
        predicted: Sequence[Instance],
        reference: Sequence[Instance],
        min_iou: float = MATCH_IOU,
        optional: Collection[int] = (),
    ) -> LesionCounts:
        """Lesions of one class are paired one to one, the highest IoU first.

        The references at the places `optional` count neither way, and nor do their partners.
        """
        matched, taken = set(), set()
        for iou, ours, theirs in sorted(_overlaps(predicted, reference), reverse=True):
            if iou >= min_iou and theirs not in matched and ours not in taken:
                matched.add(theirs)
                taken.add(ours)
        found = len(matched - set(optional))
        return cls(found, len(reference) - len(optional) - found, len(predicted) - len(taken))

    def __add__(self, other: LesionCounts) -> LesionCounts:
        return LesionCounts(
            self.found + other.found, self.missed + other.missed, self.false + other.false
        )

    def ratios(self) -> dict[str, float]:
        return {
            "precision": fraction_right(self.found, self.false),
            "recall": fraction_right(self.found, self.missed),
            "f1": fraction_right(2 * self.found, self.false + self.missed),
        }


def _overlaps(
    predicted: Sequence[Instance], reference: Sequence[Instance]
) -> list[tuple[float, int, int]]:
    """The IoU and the two places of each pair of one class whose boxes meet."""
    corners = np.array([lesion.box.corners for lesion in predicted]).reshape(-1, 4)
    areas, pairs = [lesion.area for lesion in predicted], []
    for theirs, true in enumerate(reference):
        area, (left, top, right, bottom) = true.area, true.box.corners
        meets = (corners[:, :2] < (right, bottom)) & (corners[:, 2:] > (left, top))
        for ours in np.flatnonzero(meets.all(1)).tolist():
            if (lesion := predicted[ours]).value == true.value:
                shared = lesion.box.within(true.box)
                first, second = (i.mask[shared.relative_to(i.box).slices] for i in (lesion, true))
                both = int(np.count_nonzero(first & second))
                pairs.append((both / (areas[ours] + area - both), ours, theirs))
    return pairs
