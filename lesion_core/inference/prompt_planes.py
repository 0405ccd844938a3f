"""A prompt as the planes that a promptable network takes beside its image."""

from collections.abc import Sequence

import numpy as np

from lesion_core.types.geometry import Box, Size
from lesion_core.types.prompt import Click

PLANES, STRIDE = 11, 2
# Background shown on each side of a lesion, as a fraction of its box.
_CONTEXT = 0.25
_EDGE_SHARPNESS = 8
_CLICK_SIGMAS = np.array([0.025, 0.1], np.float32)[:, None, None]  # of the view's width


def surroundings(box: Box) -> Box:
    return box.padded(box.width * _CONTEXT, box.height * _CONTEXT)


def prompt_planes(
    grid: Size, box: Box | None, clicks: Sequence[Click], previous: np.ndarray | None
) -> np.ndarray:
    """All in the grid's own pixels. `previous` is the mask before the last click.

    In order: x and y across the box, the box and its ellipse; the negative and the positive clicks
    as narrow and wide Gaussians; the previous mask; and the last click's Gaussian and disc.
    """
    planes = np.zeros((PLANES, grid.height, grid.width), np.float32)
    columns = np.arange(grid.width, dtype=np.float32) + 0.5
    rows = np.arange(grid.height, dtype=np.float32)[:, None] + 0.5
    if box:
        x = (2 * (columns - box.centre[0]) / box.width).clip(-2, 2)
        y = (2 * (rows - box.centre[1]) / box.height).clip(-2, 2)
        planes[0], planes[1] = x, y
        planes[2] = np.tanh(_EDGE_SHARPNESS * (1 - np.maximum(abs(x), abs(y))))
        planes[3] = np.tanh(2 * (1 - x * x - y * y))
    if previous is not None:
        planes[8] = np.where(previous, 1, -1)
    for click in clicks:
        squared = (columns - click.x) ** 2 + (rows - click.y) ** 2
        gaussians = np.exp(-np.minimum(squared / (2 * (_CLICK_SIGMAS * grid.width) ** 2), 30))
        own = planes[6:8] if click.is_positive else planes[4:6]
        np.maximum(own, gaussians, out=own)
    if clicks and previous is not None:
        sign = 1 if clicks[-1].is_positive else -1
        planes[9] = sign * gaussians[1]
        # A click lies in the middle of an error, so that reaches as far on its other side.
        reach = squared[previous == clicks[-1].is_positive].min(initial=grid.frame.area)
        planes[10] = sign * (np.sqrt(reach) - np.sqrt(squared)).clip(0, 1)
    return planes
