"""One side of a comparison: an image's label map, with its lesions told apart."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lesion_core.types.geometry import Box, Size
from lesion_core.types.label_map import Instance, LabelMap
from lesion_core.types.masks import SLIP, mask_box


@dataclass(frozen=True, eq=False)
class Lesions:
    label_map: LabelMap
    instances: list[Instance]
    specks: frozenset[int] = frozenset()  # the places of those that are slips in labelling

    @classmethod
    def of(cls, label_map: LabelMap) -> Lesions:
        if (window := mask_box(label_map.mask)).is_empty:
            return cls(label_map, [])
        cropped = label_map.transformed(lambda layer: np.ascontiguousarray(layer[window.slices]))
        instances = [i._replace(box=i.box.moved(window.x, window.y)) for i in cropped.lesions()]
        areas = [instance.area for instance in instances]
        # What was drawn as a shape of its own is meant, however small.
        speck = SLIP * max(areas) if label_map.instances is None else 0
        return cls(label_map, instances, frozenset(n for n, a in enumerate(areas) if a <= speck))

    @classmethod
    def of_boxes(cls, boxes: Iterable[tuple[int, Box]], size: Size) -> Lesions:
        """Each with its class value, and filled."""
        snapped = ((value, box.snapped().clipped(size)) for value, box in boxes)
        filled = [Instance(v, b, np.ones(tuple(map(int, b[:1:-1])), bool)) for v, b in snapped]
        return cls._painted(filled, size)

    @property
    def size(self) -> Size:
        return Size.of(self.label_map.classes.shape)

    def boxed(self) -> Lesions:
        return self.of_boxes(((each.value, each.box) for each in self.instances), self.size)

    def largest(self) -> Lesions:
        kept = sorted(self.instances, key=lambda instance: -instance.area)[:1]
        return self._painted(kept, self.size, self.label_map.ignored)

    @classmethod
    def _painted(
        cls, instances: list[Instance], size: Size, ignored: np.ndarray | None = None
    ) -> Lesions:
        classes = np.zeros(size[::-1], np.uint8)
        for value, box, mask in instances:
            classes[box.slices][mask] = value
        return cls(LabelMap(classes, None, ignored), instances)
