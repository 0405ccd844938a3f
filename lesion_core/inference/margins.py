"""Telling a photo from the flat margins around it: a screenshot's page, bars, a scope's black."""

import cv2
import numpy as np

from lesion_core.types.geometry import Box, Size

FLAT_DEVIATION, TOLERANCE = 3, 10  # in levels of 255
BLACK, WARM = 24, 12
TEXT = np.ones((5, 5), np.uint8)  # thinner marks are captions
MINOR = 0.15  # of the largest area: logos and buttons
STRAIGHT = 0.75


def content_box(pixels: np.ndarray) -> Box:
    """The part of a small RGB image that is photo; all of it, unless margins clearly show."""
    frame = Size.of(pixels.shape).frame
    colours = [colour for edge in _edges(pixels) if (colour := _margin_colour(edge)) is not None]
    if not colours:
        return frame
    blank = np.any([cv2.inRange(pixels, c - TOLERANCE, c + TOLERANCE) for c in colours], axis=0)
    content = cv2.morphologyEx((~blank).view(np.uint8), cv2.MORPH_OPEN, TEXT)
    _, _, stats, _ = cv2.connectedComponentsWithStats(content)
    parts = stats[1:][stats[1:, 4] > MINOR * stats[1:, 4].max(initial=0)]
    if not len(parts):
        return frame
    corners = [*parts[:, :2].min(0).tolist(), *(parts[:, :2] + parts[:, 2:4]).max(0).tolist()]
    # The outermost pixels are blended with the margin.
    inner = Box.from_corners(*corners).padded(-1, -1)
    if inner.is_empty:
        return frame
    # Overexposed skin is flat too, but ends raggedly. A round field of view lies in black.
    is_black = all(colour.max() < BLACK for colour in colours)
    sides = zip(corners, frame.corners, inner.corners, _edges(content[inner.slices]), strict=True)
    return Box.from_corners(
        *(
            inside if own != outer and (is_black or edge.mean() > STRAIGHT) else outer
            for own, outer, inside, edge in sides
        )
    )


def _edges(pixels: np.ndarray) -> tuple[np.ndarray, ...]:
    """Left, top, right and bottom."""
    return pixels[:, :1], pixels[:1], pixels[:, -1:], pixels[-1:]


def _margin_colour(edge: np.ndarray) -> np.ndarray | None:
    """None if it is not flat, or if it is warm, since that could be drawn skin."""
    colour, deviation = cv2.meanStdDev(edge)
    red, _, blue = colour.ravel()
    return colour.ravel() if deviation.max() < FLAT_DEVIATION and red - blue < WARM else None
