"""A caller's boxes, points and mask, checked and made into a `Prompt`."""

from collections.abc import Sequence

import numpy as np

from lesion_core.errors import ImageError, UsageError
from lesion_core.types.geometry import Box, Size
from lesion_core.types.prompt import Click, Prompt
from lesion_core.types.segmentation import Region, Segmentation

MAX_POINTS = 200  # each is a run of the network


def as_prompt(
    box: Sequence[float] | Sequence[Sequence[float]] | None,
    points: Sequence[Sequence[float]] | None,
    labels: Sequence[int] | None,
    mask: np.ndarray | Segmentation | None,
) -> Prompt | None:
    """None if nothing is given. An empty list of boxes says that there is no lesion."""
    clicks = _as_clicks(() if points is None else points, labels)
    if box is None and mask is None and not clicks:
        return None
    if box is not None and mask is not None:
        raise UsageError("give a box to start afresh, or a mask to correct, but not both")
    boxes = [] if box is None else as_boxes(box)
    return Prompt(boxes, clicks, None if mask is None else _as_segmentation(mask))


def _as_segmentation(mask: np.ndarray | Segmentation) -> Segmentation:
    if isinstance(mask, Segmentation):
        return mask
    if (pixels := np.asarray(mask) != 0).ndim != 2 or not pixels.size:
        raise ImageError(f"a mask is an array of height x width, not of shape {pixels.shape}")
    size = Size.of(pixels.shape)
    return Segmentation(size, [*filter(None, [Region.of(pixels, size.frame)])])


def as_boxes(box: Sequence[float] | Sequence[Sequence[float]]) -> list[Box]:
    try:
        boxes = [Box(*row) for row in np.array(box, float, ndmin=2).tolist()] if len(box) else []
    except (TypeError, ValueError):
        raise UsageError(f"a box is four numbers (x, y, width, height), not {box!r}") from None
    if fractions := [box for box in boxes if box.looks_like_fractions and not box.is_empty]:
        raise UsageError(f"the box {fractions[0]} looks like fractions of the image; give pixels")
    return boxes


def _as_clicks(points: Sequence[Sequence[float]], labels: Sequence[int] | None) -> list[Click]:
    try:
        rows = np.array(points, float, ndmin=2).tolist() if len(points) else []
        places = [(float(x), float(y)) for x, y in rows]
    except (TypeError, ValueError):
        raise UsageError(f"points are pairs of numbers (x, y), not {points!r}") from None
    signs = [1] * len(places) if labels is None else np.ravel(labels).tolist()
    if len(signs) != len(places) or not set(signs) <= {0, 1}:
        raise UsageError("point_labels needs a 1 (lesion) or a 0 (not lesion) for each point")
    if len(places) > MAX_POINTS:
        raise UsageError(f"at most {MAX_POINTS} points are taken, not {len(places)}")
    if places and all(0 < value < 1 for place in places for value in place):
        raise UsageError(f"the point {places[0]} looks like fractions of the image; give pixels")
    return [Click(x, y, bool(sign)) for (x, y), sign in zip(places, signs, strict=True)]
