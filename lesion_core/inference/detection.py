"""Reading the detector graph's outputs, for the two pipelines that begin with boxes."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lesion_core.inference.confidence import Evidence, logit
from lesion_core.inference.regions import resample
from lesion_core.inference.views import View
from lesion_core.spec.model import ModelSpec
from lesion_core.types.geometry import Box, Size

# Beside the best box, a further one must be likely, and either clear or about as good.
_LIKELY, _CLEAR, _AS_GOOD = 0.5, 0.8, 0.1
_SURE = 0.92
# A box with this much of its area inside a better one is a part of the same lesion.
_PART = 0.7
_TEMPERATURE = 3  # scores crowd near 1


class Detection(NamedTuple):
    box: Box  # in the original image's pixels
    score: float = 1
    presence: float = 0  # the logit for the whole view

    @property
    def evidence(self) -> Evidence:
        return {"certainty": logit(self.score) / _TEMPERATURE, "presence": self.presence}


def detections(outputs: Mapping[str, np.ndarray], spec: ModelSpec, view: View) -> list[Detection]:
    """The best box stands if the presence classifier sees a lesion, or if its own score is sure."""
    presence = outputs["presence"].item()
    if presence <= spec.post_processing.presence_threshold and outputs["scores"][0] < _SURE:
        return []
    found: list[Detection] = []
    for corners, score in zip(outputs["boxes"].tolist(), outputs["scores"].tolist(), strict=True):
        if found and score < max(_LIKELY, min(_CLEAR, found[0].score - _AS_GOOD)):
            break
        box = Box.from_corners(*corners).mapped(spec.input_size.frame, view.covers)
        box = Box.from_corners(*map(round, box.within(view.covers).corners))
        if not box.is_empty and not any(_is_part(box, better.box) for better in found):
            found.append(Detection(box, score, presence))
    return found


def attention_maps(outputs: Mapping[str, np.ndarray], view: View, size: Size) -> np.ndarray | None:
    """Over the whole image of `size`, and 0 in its margins."""
    if "attention" not in outputs:
        return None
    maps = outputs["attention"][0]
    if view.covers == size.frame:
        return maps
    grid, whole = Size.of(maps.shape[1:]), np.zeros_like(maps)
    seen = view.covers.mapped(size.frame, grid.frame).snapped().clipped(grid)
    for target, source in zip(whole, maps, strict=True):
        target[seen.slices] = resample(source, grid.frame, Size(*map(int, seen[2:])))
    return whole


def _is_part(box: Box, other: Box) -> bool:
    shared = box.within(other)
    return not shared.is_empty and shared.area > _PART * box.area
