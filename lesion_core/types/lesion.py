"""The size and shape of a lesion. These describe an outline; they diagnose nothing."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from lesion_core.types.geometry import Box
from lesion_core.types.label_map import LESION, LesionClass

_FOLDING_SIDE = 192


@dataclass(frozen=True)
class Lesion:
    box: Box
    score: float  # the model's own, from 0 to 1
    area_px: int
    diameter_px: float  # the longest
    perimeter_px: float  # of the outer border
    asymmetry: float  # the share that finds no partner when folded along its axes; 0 to 1
    border_irregularity: float  # 1 - 4 pi area / perimeter^2; 0 for a disc
    area_mm2: float | None
    diameter_mm: float | None
    perimeter_mm: float | None
    lesion_class: LesionClass = LESION
    confidence: float = 1  # an estimate of its Jaccard


def measure(mask: np.ndarray, box: Box, score: float, mm_per_px: float | None = None) -> Lesion:
    """Measure the non-empty `mask` that fills `box`."""
    pixels = np.ascontiguousarray(mask).view(np.uint8)
    outlines, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    # Straightening the pixel staircase keeps it from adding 5% to a curve's length.
    polygons = [cv2.approxPolyDP(outline, 1, True) for outline in outlines]
    # Outlines run through pixel centres; the true border lies half a pixel further out.
    through_centres = sum(cv2.arcLength(polygon, True) for polygon in polygons)
    perimeter = through_centres + math.pi * len(polygons)
    enclosed = sum(map(cv2.contourArea, polygons)) + through_centres / 2 + math.pi / 4
    hull = cv2.convexHull(np.concatenate(outlines)).reshape(-1, 2) @ (1, 1j)
    diameter = float(np.abs(hull[:, None] - hull).max()) + 1
    area = int(np.count_nonzero(pixels))
    return Lesion(
        box=box,
        score=score,
        area_px=area,
        diameter_px=diameter,
        perimeter_px=perimeter,
        asymmetry=_asymmetry(pixels),
        border_irregularity=max(0, 1 - 4 * math.pi * enclosed / perimeter**2),
        area_mm2=area * mm_per_px**2 if mm_per_px else None,
        diameter_mm=diameter * mm_per_px if mm_per_px else None,
        perimeter_mm=perimeter * mm_per_px if mm_per_px else None,
    )


def _asymmetry(pixels: np.ndarray) -> float:
    step = -(-max(pixels.shape) // _FOLDING_SIDE)
    sampled = np.ascontiguousarray(pixels[::step, ::step])
    small = sampled if sampled.any() else pixels
    moments = cv2.moments(small, binaryImage=True)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    major = math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    cos, sin = math.cos(2 * major), math.sin(2 * major)
    partnered = 0
    for mirror in (np.array([[cos, sin], [sin, -cos]]) * sign for sign in (1, -1)):
        fold = np.column_stack([mirror, centre - mirror @ centre])
        folded = cv2.warpAffine(small, fold, small.shape[::-1], flags=cv2.INTER_NEAREST)
        partnered += int(np.count_nonzero(folded & small))
    return 1 - partnered / (2 * moments["m00"])
