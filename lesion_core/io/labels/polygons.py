"""Between polygons and masks. A pixel is inside a polygon if its centre is."""

import math

import cv2
import numpy as np

from lesion_core.io.labels.simplification import simplify_ring
from lesion_core.types.geometry import Box

# Of any tolerance: a pixel's corners are no part of the border that it samples.
_TOLERANCE_PX = 0.45


def fill_polygon(points: np.ndarray, window: Box) -> np.ndarray:
    """By the even-odd rule. OpenCV and Pillow both add the border, which swells small objects."""
    height, width = int(window.height), int(window.width)
    start = points - (window.x + 0.5, window.y + 0.5)
    end = np.roll(start, -1, axis=0)
    first, stop = np.ceil(np.sort([start[:, 1], end[:, 1]], axis=0)).clip(0, height).astype(int)
    counts = stop - first
    edge = np.repeat(np.arange(len(points)), counts)
    rows = np.arange(len(edge)) + np.repeat(stop - counts.cumsum(), counts)
    (x, y), (run, rise) = start[edge].T, (end - start)[edge].T
    columns = np.ceil(x + (rows - y) * run / rise).clip(0, width).astype(int)
    crossings = np.zeros((height, width + 1), bool)
    np.logical_xor.at(crossings, (rows, columns), True)
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]


def trace_polygon(region: np.ndarray, tolerance: float) -> np.ndarray:
    """One connected region's border, within half a pixel plus this fraction of its diagonal.

    A hole is joined to it by a cut of no width. Every format can store such a polygon, and every
    tool fills it with the hole left open.
    """
    # Contours run through pixel centres. On finer pixels, those lie close to the true border.
    zoom = 4 if region.size < 500**2 else 2 if region.size < 2000**2 else 1
    fine = cv2.resize(
        region.astype(np.uint8), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST
    )
    contours, _ = cv2.findContours(fine, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    distance = _TOLERANCE_PX + tolerance * math.hypot(*region.shape)
    rings = []
    for contour in sorted(contours, key=cv2.contourArea, reverse=True):
        border = (contour[:, 0] + 0.5) / zoom
        # A speck or a hole that is thinner than the tolerance still has to enclose its pixels.
        simple = (simplify_ring(border, allowed) for allowed in (distance, _TOLERANCE_PX))
        rings.append(next((ring for ring in simple if len(ring) > 3), border))
    polygon = rings[0]
    for hole in rings[1:]:
        gaps = np.linalg.norm(polygon[:, None] - hole, axis=2)
        at, entry = np.unravel_index(gaps.argmin(), gaps.shape)
        polygon = np.concatenate([polygon[: at + 1], hole[entry:], hole[: entry + 1], polygon[at:]])
    return polygon
