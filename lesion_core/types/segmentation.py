"""What every method returns for an image."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from lesion_core.types.geometry import Box, Size
from lesion_core.types.label_map import LESION, LabelMap, LesionClass
from lesion_core.types.lesion import Lesion, measure
from lesion_core.types.scale import Scale


@dataclass(frozen=True, eq=False)
class Region:
    """One lesion's pixels: `mask` covers `box`, and touches its four sides."""

    box: Box
    mask: np.ndarray
    score: float  # the network's own, from 0 to 1
    lesion_class: LesionClass = LESION
    certainty: float = 1  # the Jaccard to expect, on an image of a familiar kind
    # What each step before this one gave for the lesion, made only when it is asked for.
    make_stages: Callable[[], dict[str, Region]] = field(default=dict, repr=False)

    def __post_init__(self) -> None:
        if self.mask.dtype != bool or Size.of(self.mask.shape) != self.box[2:]:
            raise ValueError(f"a region's mask must be booleans that fill its box, {self.box}")

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The lesions of one image. Masks and measurements are made on first use."""

    size: Size
    regions: list[Region]
    classes: tuple[LesionClass, ...] = (LESION,)  # all that the model knows
    scale: Scale = field(default_factory=Scale)
    # Stages x rows x columns over the whole image, from 0 to 1: where CBAM looks.
    attention: np.ndarray | None = None
    stage_names: tuple[str, ...] = ()
    make_familiarity: Callable[[], float] = field(default=partial(float, 1), repr=False)

    @property
    def mm_per_px(self) -> float | None:
        """None unless the pixels are square and of one known size."""
        return self.scale.mm_per_px

    @cached_property
    def familiarity(self) -> float:
        """1 for an image like those that the model was trained on, and 0 for one unlike them."""
        return self.make_familiarity()

    @property
    def certainty(self) -> float:
        """The regions' own, weighted by area as the Jaccard of the whole mask is."""
        total = sum(region.area for region in self.regions)
        return sum((region.certainty * region.area / total for region in self.regions), 0.0)

    @property
    def confidence(self) -> float:
        """An estimate of the mask's Jaccard, and 0 if it is empty. Check the lowest by eye."""
        return self.certainty * self.familiarity if self.regions else 0.0

    @cached_property
    def stages(self) -> dict[str, Segmentation]:
        """What each step of a detector's pipeline gave, in order."""
        steps = [region.make_stages() for region in self.regions]
        return {n: Segmentation(self.size, [step[n] for step in steps]) for n in self.stage_names}

    @cached_property
    def mask(self) -> np.ndarray:
        """Booleans, the upright image's height x width: a lesion of any class."""
        return paint(self.regions, self.size)

    @cached_property
    def label_map(self) -> LabelMap:
        """Each pixel's class value. Where regions overlap, the smaller lies on top."""
        values = np.zeros(self.size[::-1], np.uint8)
        for region in self._largest_first:
            values[region.box.slices][region.mask] = region.lesion_class.value
        return LabelMap(values)

    @cached_property
    def lesions(self) -> list[Lesion]:
        """Largest first."""
        return [
            replace(
                measure(region.mask, region.box, region.score, self.scale),
                lesion_class=region.lesion_class,
                confidence=region.certainty * self.familiarity,
            )
            for region in self._largest_first
        ]

    def largest(self) -> Segmentation:
        """A copy with the largest lesion alone."""
        return replace(self, regions=self._largest_first[:1])

    @property
    def _largest_first(self) -> list[Region]:
        return sorted(self.regions, key=lambda region: -region.area)


def paint(regions: Sequence[Region], size: Size) -> np.ndarray:
    mask = np.zeros((size.height, size.width), bool)
    for first in regions[:1]:
        mask[first.box.slices] = first.mask  # reading fresh memory would fault every page twice
    for region in regions[1:]:
        mask[region.box.slices] |= region.mask
    return mask
