"""Ground truth at an image's size: classes, instances, and pixels to ignore."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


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

    @property
    def mask(self) -> np.ndarray:
        """Booleans: a lesion of any class."""
        return self.classes > 0
