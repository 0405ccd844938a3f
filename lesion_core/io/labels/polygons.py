"""Between polygons and masks. A pixel is inside a polygon if its centre is."""

import math

import cv2
import numpy as np

from lesion_core.types.geometry import Box

# How far a polygon may stray from its mask, to have few enough points to edit by hand.
_TOLERANCE_PX, _TOLERANCE_FRACTION = 0.45, 0.001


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


def trace_polygon(region: np.ndarray) -> np.ndarray:
    """One connected region's border. A hole is joined to it by a cut of no width.

    Every format can store such a polygon, and every tool fills it with the hole left open.
    """
    # Contours run through pixel centres. On finer pixels, those lie close to the true border.
    zoom = 4 if region.size < 500**2 else 2 if region.size < 2000**2 else 1
    fine = cv2.resize(
        region.astype(np.uint8), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST
    )
    contours, _ = cv2.findContours(fine, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    tolerance = zoom * (_TOLERANCE_PX + _TOLERANCE_FRACTION * math.hypot(*region.shape))
    rings = []
    for contour in sorted(contours, key=cv2.contourArea, reverse=True):
        simple = cv2.approxPolyDP(contour, tolerance, True)
        rings.append(((simple if len(simple) > 3 else contour)[:, 0] + 0.5) / zoom)
    polygon = rings[0]
    for hole in rings[1:]:
        gaps = np.linalg.norm(polygon[:, None] - hole, axis=2)
        at, entry = np.unravel_index(gaps.argmin(), gaps.shape)
        polygon = np.concatenate([polygon[: at + 1], hole[entry:], hole[: entry + 1], polygon[at:]])
    return polygon
