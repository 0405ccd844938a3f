"""Running the detector graph, for the two pipelines that begin with boxes."""

from typing import NamedTuple

import numpy as np

from lesion_core.inference.base import Graph
from lesion_core.inference.gate import is_present
from lesion_core.spec.model import ModelSpec
from lesion_core.types.geometry import Box
from lesion_core.types.image import RgbImage

_MIN_SCORE = 0.5
# A box with this much of its area inside a better one is a part of the same lesion.
_PART = 0.7


class Detection(NamedTuple):
    box: Box  # in the original image's pixels
    score: float


def run_detector(graph: Graph, spec: ModelSpec, picture: RgbImage) -> dict[str, np.ndarray]:
    return graph(image=picture.resized(spec.input_size)[None])


def detections(
    outputs: dict[str, np.ndarray], spec: ModelSpec, picture: RgbImage
) -> list[Detection]:
    """The gate says whether there is a lesion. If so, the best box stands whatever its score."""
    found: list[Detection] = []
    for corners, score in zip(outputs["boxes"].tolist(), outputs["scores"].tolist(), strict=True):
        if found and (score < _MIN_SCORE or spec.post_processing.single_region):
            break
        box = Box.from_corners(*corners).mapped(spec.input_size.frame, picture.size.frame)
        box = Box.from_corners(*map(round, box.corners)).clipped(picture.size)
        if not box.is_empty and not any(_is_part(box, better.box) for better in found):
            found.append(Detection(box, score))
    presence, rules = outputs["presence"].item(), spec.post_processing
    return found if found and is_present(presence, found[0].box, picture.size, rules) else []


def attention_maps(outputs: dict[str, np.ndarray]) -> np.ndarray | None:
    return outputs["attention"][0] if "attention" in outputs else None


def _is_part(box: Box, other: Box) -> bool:
    shared = box.within(other)
    return not shared.is_empty and shared.area > _PART * box.area
