"""From one box to one mask, with no trained weights: zoom, GrabCut, ConvCRF."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from lesion_core.inference.base import Graph
from lesion_core.inference.detection import Detection
from lesion_core.inference.grabcut import cut_by_colour, cut_from_ellipse, cut_from_rectangle
from lesion_core.inference.regions import components, confine, filled_box, resample
from lesion_core.spec.model import Refinement
from lesion_core.types.ellipses import ellipse_depth
from lesion_core.types.geometry import Box, Size
from lesion_core.types.image import RgbImage, resize
from lesion_core.types.masks import mask_box
from lesion_core.types.segmentation import Region

CRF_SIZE = Size(64, 64)
_CONTEXT = 0.15  # skin on each side of the box, as a fraction of it
_SMALLEST_ZOOM = 40
_FILLS_BOX = 0.85
_LOGITS_PER_PIXEL = 0.5


@dataclass(frozen=True)
class RefinedBox:
    """Each stage's logits over the crop `covers`, enlarged only when they are asked for."""

    found: Detection
    covers: Box
    size: Size
    logits: dict[str, np.ndarray]

    def region(self, stage: str) -> Region:
        """Never empty: a box too small for any mask is its own."""
        largest = None if stage == "box" else next(components(self.logits[stage]), None)
        if largest and (region := largest.region(self.covers, self.size)):
            return replace(region, score=self.found.score)
        return filled_box(self.found.box, self.found.score)

    def regions(self, stages: Iterable[str]) -> dict[str, Region]:
        return {stage: self.region(stage) for stage in stages}


def refine(image: RgbImage, found: Detection, settings: Refinement, crf: Graph) -> RefinedBox:
    margins = found.box.width * _CONTEXT, found.box.height * _CONTEXT
    pixels, covers = image.crop(found.box.padded(*margins))
    box = found.box.mapped(covers, CRF_SIZE.frame)
    ellipse = ellipse_depth(box, CRF_SIZE) * (math.sqrt(box.area) / 2)
    logits = {"ellipse": ellipse}
    if "grabcut" in settings.stages:
        zoomed = resize(pixels, _zoom(found.box, image.size))
        logits["grabcut"], unary = _colour_evidence(zoomed, box, ellipse, settings)
    if "crf" in settings.stages:
        outputs = crf(
            image=resize(pixels, CRF_SIZE)[None],
            unary=(_LOGITS_PER_PIXEL * unary)[None, None],
            kernels=np.array(settings.kernels, np.float32),
        )
        logits["crf"] = confine(outputs["logits"][0, 0], box)
    # A stage that finds nothing, as on a flat colour, leaves the ellipse standing.
    logits = {stage: values if (values > 0).any() else ellipse for stage, values in logits.items()}
    return RefinedBox(found, covers, image.size, logits)


def _zoom(box: Box, size: Size) -> Size:
    """A large lesion has more detail to keep, and gets up to twice the pixels a side."""
    side = round(_SMALLEST_ZOOM * (1 + math.sqrt(box.area / size.frame.area)))
    return Size(side, side)


def _colour_evidence(
    zoomed: np.ndarray, box: Box, ellipse: np.ndarray, settings: Refinement
) -> tuple[np.ndarray, np.ndarray]:
    """GrabCut's answer, and that answer weighed against what a box implies, as signed distances.

    Masks are often drawn looser than the pigment, so colour alone cuts too tight. A box adds
    that the lesion is compact and touches all four sides. A clear edge overrules compactness.
    """
    zoomed_box = box.mapped(CRF_SIZE.frame, Size.of(zoomed.shape).frame)
    if settings.start == "rectangle":
        cut = _signed_distance(cut_from_rectangle(zoomed, zoomed_box))
        return cut, cut
    free = _largest(cut_by_colour(zoomed, zoomed_box))
    fills_box = mask_box(free).area > _FILLS_BOX * zoomed_box.area
    if fills_box and _explained_variance(zoomed, free) > settings.clear_edge:
        cut = _signed_distance(free)
        return cut, _stretched(cut, box)
    cut = _signed_distance(_largest(cut_from_ellipse(zoomed, zoomed_box, settings.core)))
    return cut, _stretched(cut, box) * (
        1 - settings.ellipse_weight
    ) + ellipse * settings.ellipse_weight


def _largest(mask: np.ndarray) -> np.ndarray:
    count, numbers, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return numbers == 1 + stats[1:, cv2.CC_STAT_AREA].argmax() if count > 1 else mask


def _explained_variance(image: np.ndarray, mask: np.ndarray) -> float:
    """The fraction of the colours' variance that lies between the two sides of the cut."""
    if mask.all():
        return 0
    fraction, contrast = mask.mean(), image[mask].mean(0) - image[~mask].mean(0)
    return float(fraction * (1 - fraction) * contrast @ contrast / (image.var((0, 1)).sum() + 1))


def _signed_distance(mask: np.ndarray) -> np.ndarray:
    """To the mask's edge, positive inside, on ConvCRF's grid."""
    inside, outside = (
        cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 5).clip(0, len(mask))
        for side in (mask, ~mask)
    )
    distance = np.where(mask, inside - 0.5, 0.5 - outside)
    return cv2.resize(distance, CRF_SIZE) * (CRF_SIZE.height / len(mask))


def _stretched(distance: np.ndarray, box: Box) -> np.ndarray:
    """Stretch the shape until it touches the four sides of `box`."""
    tight = mask_box(distance > 0)
    return resample(distance, CRF_SIZE.frame.mapped(box, tight), CRF_SIZE)
