"""What every pipeline is given, and what it returns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from lesion_core.inference.confidence import familiarity, standing_out
from lesion_core.inference.regions import Region, paint
from lesion_core.spec.model import ModelSpec
from lesion_core.types.geometry import Box, Size, clip_boxes
from lesion_core.types.image import RgbImage
from lesion_core.types.lesion import Lesion, measure


class Graph(Protocol):
    """Named arrays in, named arrays out: a torch module or an ONNX Runtime session."""

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]: ...


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The lesions of one image. Masks and measurements are made on first use."""

    size: Size
    regions: list[Region]
    mm_per_px: float | None = None
    # Stages x rows x columns over the whole image, from 0 to 1: where CBAM looks.
    attention: np.ndarray | None = None
    make_stages: Callable[[], dict[str, Segmentation]] = field(default=dict, repr=False)
    certainty: float = 1  # the pipeline's own, of its outlines
    make_familiarity: Callable[[], float] = field(default=lambda: 1, repr=False)

    @cached_property
    def familiarity(self) -> float:
        """1 for a picture like those that the model learnt from, and 0 for one unlike them."""
        return self.make_familiarity()

    @property
    def confidence(self) -> float:
        """From 0 to 1, and 0 if nothing is outlined. Check the lowest by eye."""
        return self.certainty * self.familiarity if self.regions else 0.0

    @cached_property
    def stages(self) -> dict[str, Segmentation]:
        """What each step of a detector's pipeline gave, in order."""
        return self.make_stages()

    @cached_property
    def mask(self) -> np.ndarray:
        """Booleans, the upright image's height x width."""
        return paint(self.regions, self.size)

    @cached_property
    def lesions(self) -> list[Lesion]:
        lesions = (measure(r.mask, r.box, r.score, self.mm_per_px) for r in self.regions)
        return sorted(lesions, key=lambda lesion: -lesion.area_px)


@dataclass(frozen=True)
class Pipeline(ABC):
    spec: ModelSpec
    graphs: Mapping[str, Graph]

    def __call__(self, picture: RgbImage, boxes: Sequence[Box] | None = None) -> Segmentation:
        """Find and outline the lesions or, given `boxes`, outline what is in each."""
        if boxes is None:
            result = self._find(picture)
        else:
            result = self._outline(picture, [b.snapped() for b in clip_boxes(boxes, picture.size)])
            faintest = min((standing_out(picture, region) for region in result.regions), default=0)
            result = replace(result, certainty=min(result.certainty, faintest))
        if not self.spec.looks:
            return result
        small = picture.resized(self.spec.input_size)
        return replace(result, make_familiarity=partial(familiarity, small, self.spec.looks))

    @abstractmethod
    def _find(self, picture: RgbImage) -> Segmentation: ...

    @abstractmethod
    def _outline(self, picture: RgbImage, boxes: list[Box]) -> Segmentation: ...
