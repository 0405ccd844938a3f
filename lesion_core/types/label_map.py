"""Ground truth at an image's size: classes, instances, and pixels to ignore."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from lesion_core.types.geometry import Box

# Stands for ignored pixels where a label map is one array, as in a palette mask.
IGNORED = 255


class LesionClass(NamedTuple):
    """A class, and the value from 1 to 254 that stands for it in label maps and palette masks."""

    value: int
    name: str


# The one class of a data set or a model whose classes are merged.
LESION = LesionClass(1, "lesion")


class Instance(NamedTuple):
    """One lesion of a label map."""

    value: int  # of its class
    box: Box
    mask: np.ndarray  # booleans that span `box`

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))


@dataclass(frozen=True, eq=False)
class LabelMap:
    """Each layer is height x width."""

    classes: np.ndarray  # uint8 class values; 0 for background and for ignored pixels
    instances: np.ndarray | None = None  # from 1, if the label tells touching lesions apart
    ignored: np.ndarray | None = None  # booleans: in neither the loss nor the scores

    def __post_init__(self) -> None:
        if self.classes.dtype != np.uint8 or self.classes.ndim != 2:
            raise ValueError("a label map's classes are uint8, height x width")
        for layer, kinds in ((self.instances, "iu"), (self.ignored, "b")):
            if layer is not None and (
                layer.shape != self.classes.shape or layer.dtype.kind not in kinds
            ):
                raise ValueError("instances are integers and ignored is boolean, at the same size")

    @classmethod
    def from_values(cls, values: np.ndarray, instances: np.ndarray | None = None) -> LabelMap:
        """From uint8 class values, with `IGNORED` where pixels are ignored."""
        ignored = values == IGNORED if values.max(initial=0) == IGNORED else None
        classes = values if ignored is None else values * ~ignored
        return cls(classes, None if instances is None else instances * (classes > 0), ignored)

    @property
    def values(self) -> np.ndarray:
        """The classes, with `IGNORED` where pixels are ignored."""
        if self.ignored is None:
            return self.classes
        return np.where(self.ignored, np.uint8(IGNORED), self.classes)

    @property
    def mask(self) -> np.ndarray:
        """Booleans: a lesion of any class."""
        return self.classes > 0

    @property
    def present(self) -> list[int]:
        """The values of the classes that it holds."""
        counts = cv2.calcHist([self.classes], [0], None, [256], [0, 256]).ravel()
        return (np.flatnonzero(counts[1:]) + 1).tolist()

    def numbered(self) -> np.ndarray:
        """`instances` or, if it has none, a number from 1 for each connected region of a class."""
        if self.instances is not None:
            return self.instances
        numbers = np.zeros(self.classes.shape, np.int32)
        for value in self.present:
            inside = self.classes == value
            regions = cv2.connectedComponents(inside.view(np.uint8))[1]
            np.add(regions, numbers.max(), out=numbers, where=inside)
        return numbers

    def lesions(self) -> list[Instance]:
        """In the order of their numbers. An instance that spans two classes is two lesions."""
        numbers = self.numbered()
        # Boxes come from the runs in each row, which are far fewer than the pixels.
        is_start = np.ones(numbers.shape, bool)
        is_start[:, 1:] = (numbers[:, 1:] != numbers[:, :-1]) | (np.diff(self.classes) != 0)
        starts = np.flatnonzero(is_start)
        lengths = np.diff(starts, append=numbers.size)
        rows, columns = np.divmod(starts, numbers.shape[1])
        keys = numbers[rows, columns].astype(np.int64) * 256 + self.classes[rows, columns]
        order = np.argsort(keys, kind="stable")
        distinct, firsts = np.unique(keys[order], return_index=True)
        lesions = []
        for key, runs in zip(distinct.tolist(), np.split(order, firsts[1:]), strict=True):
            number, value = divmod(key, 256)
            if value:
                right = (columns[runs] + lengths[runs]).max()
                corners = columns[runs].min(), rows[runs[0]], right, rows[runs[-1]] + 1
                box = Box.from_corners(*map(int, corners))
                mask = (numbers[box.slices] == number) & (self.classes[box.slices] == value)
                lesions.append(Instance(value, box, mask))
        return lesions

    def transformed(self, move: Callable[[np.ndarray], np.ndarray]) -> LabelMap:
        """With the same flip, rotation or crop applied to each layer."""
        instances, ignored = (
            None if layer is None else move(layer) for layer in (self.instances, self.ignored)
        )
        return LabelMap(move(self.classes), instances, ignored)
