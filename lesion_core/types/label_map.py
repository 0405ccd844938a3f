"""Ground truth at an image's size: classes, instances, and pixels to ignore."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# Stands for ignored pixels where a label map is one array, as in a palette mask.
IGNORED = 255


class LesionClass(NamedTuple):
    """A class, and the value from 1 to 254 that stands for it in label maps and palette masks."""

    value: int
    name: str


# The one class of a data set or a model whose classes are merged.
LESION = LesionClass(1, "lesion")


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

    def transformed(self, move: Callable[[np.ndarray], np.ndarray]) -> LabelMap:
        """With the same flip, rotation or crop applied to each layer."""
        instances, ignored = (
            None if layer is None else move(layer) for layer in (self.instances, self.ignored)
        )
        return LabelMap(move(self.classes), instances, ignored)
