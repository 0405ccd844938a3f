"""What every method returns for an image."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import cv2
import numpy as np

from lesion_core.types.geometry import Box, Size, enclosing
from lesion_core.types.label_map import LESION, LabelMap, LesionClass
from lesion_core.types.lesion import LESION_COLUMNS, Lesion, measure
from lesion_core.types.masks import mask_box
from lesion_core.types.scale import Scale


class LogitMap(NamedTuple):
    """Logits, less the threshold's, at a network's resolution."""

    values: np.ndarray
    covers: Box  # in the original image's pixels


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
    logits: LogitMap | None = field(default=None, repr=False)  # that the mask was cut from

    def __post_init__(self) -> None:
        if self.mask.dtype != bool or Size.of(self.mask.shape) != self.box[2:]:
            raise ValueError(f"a region's mask must be booleans that fill its box, {self.box}")

    @classmethod
    def of(cls, mask: np.ndarray, window: Box, score: float = 1) -> Region | None:
        """The lesion pixels of a mask that covers `window`, if it has any."""
        tight = mask_box(mask)
        return None if tight.is_empty else cls(tight.moved(*window[:2]), mask[tight.slices], score)

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))


def _without_logits(maps: Sequence[LogitMap], mask: np.ndarray) -> np.ndarray:
    return mask.astype(np.float32)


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
    logits: LogitMap | None = None  # of the whole view, if the network scores every pixel
    make_probabilities: Callable[[Sequence[LogitMap], np.ndarray], np.ndarray] = _without_logits
    draw: Callable[[Segmentation], np.ndarray] | None = None  # over a small copy of its image

    def __repr__(self) -> str:
        found = f"lesions={len(self.regions)}, confidence={self.confidence:.2f}"
        return f"Segmentation(size={self.size}, {found})"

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
        return painted(self.regions, self.size.frame)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Float32, of the mask's shape, and above the threshold exactly where that is lesion."""
        maps = [self.logits, *(region.logits for region in self.regions)]
        return self.make_probabilities([each for each in maps if each], self.mask)

    @property
    def area_px(self) -> int:
        """Of the mask: where lesions overlap, a pixel counts once."""
        return sum(self._own_areas)

    @property
    def area_mm2(self) -> float | None:
        """None unless every lesion has a scale."""
        spacings = [self.scale.at(region.box).spacing for region in self._largest_first]
        if not all(spacings or [self.scale.spacing]):
            return None
        return sum(
            (a * s.x * s.y for a, s in zip(self._own_areas, spacings, strict=True) if s), 0.0
        )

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
            measure(
                region.mask,
                region.box,
                region.score,
                self.scale,
                self.size,
                region.lesion_class,
                region.certainty * self.familiarity,
            )
            for region in self._largest_first
        ]

    def largest(self) -> Segmentation:
        """A copy with the largest lesion alone."""
        return replace(self, regions=self._largest_first[:1], logits=None)

    def table(self) -> dict[str, list]:
        """The columns of `lesions.csv`, a row a lesion, for `pandas.DataFrame`."""
        rows = [lesion.row(number) for number, lesion in enumerate(self.lesions, 1)]
        return {column: [row[column] for row in rows] for column in LESION_COLUMNS}

    def _repr_png_(self) -> bytes | None:
        """What a notebook shows."""
        if not self.draw:
            return None
        return cv2.imencode(".png", cv2.cvtColor(self.draw(self), cv2.COLOR_RGB2BGR))[1].tobytes()

    @cached_property
    def _own_areas(self) -> list[int]:
        """Each region's, largest first, without what a larger one covers."""
        if len(self.regions) < 2:
            return [region.area for region in self.regions]
        bounds = enclosing(region.box for region in self.regions)
        covered, areas = np.zeros((int(bounds.height), int(bounds.width)), bool), []
        for region in self._largest_first:
            window = covered[region.box.relative_to(bounds).slices]
            areas.append(int(np.count_nonzero(region.mask > window)))
            window |= region.mask
        return areas

    @property
    def _largest_first(self) -> list[Region]:
        return sorted(self.regions, key=lambda region: -region.area)


def painted(regions: Iterable[Region | None], window: Box) -> np.ndarray:
    """The mask of `window`, which lies on whole pixels."""
    mask = np.zeros((int(window.height), int(window.width)), bool)
    for index, region in enumerate(filter(None, regions)):
        if not (shared := region.box.within(window)).is_empty:
            place, own = (shared.relative_to(box).slices for box in (window, region.box))
            # Reading fresh memory would fault every page twice.
            mask[place] = mask[place] | region.mask[own] if index else region.mask[own]
    return mask


def merged(regions: Sequence[Region]) -> Region | None:
    if not regions:
        return None
    box = enclosing(region.box for region in regions)
    return Region(box, painted(regions, box) if regions[1:] else regions[0].mask, 1)
