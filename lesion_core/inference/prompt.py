"""The prompt pipeline: one lesion from a box, clicks, or a mask and clicks that correct it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from lesion_core.errors import UsageError
from lesion_core.inference.base import Candidate, Findings, Pipeline
from lesion_core.inference.confidence import expected_iou, logit, sigmoid
from lesion_core.inference.prompt_planes import STRIDE, prompt_planes, surroundings
from lesion_core.inference.regions import confine, enlarge, fill_holes, resample
from lesion_core.inference.views import View, Viewer
from lesion_core.types.geometry import Box, Size, enclosing
from lesion_core.types.masks import mask_box
from lesion_core.types.prompt import Click, Prompt
from lesion_core.types.segmentation import Region

# How far a mask may leave its box, which may have been drawn too tight.
_LEEWAY = 0.14
# With no box, the view follows the mask until this IoU between it and the next view.
_SETTLED, _MAX_VIEWS = 0.65, 4
_ROOM, _MAX_ZOOM, _MIN_VIEW = 0.08, 6, 12
_CLICK_RADIUS = 1.2  # in cells of the network's output
_SURE = 4


class _Estimate(NamedTuple):
    logits: np.ndarray
    covers: Box

    @property
    def box(self) -> Box:
        return mask_box(self.logits > 0).mapped(Size.of(self.logits.shape).frame, self.covers)

    def mask_in(self, window: Box, grid: Size) -> np.ndarray:
        padded = np.pad(self.logits, 1, constant_values=-_SURE)
        source = window.mapped(self.covers, Size.of(self.logits.shape).frame).moved(1, 1)
        return resample(padded, source, grid) > 0


class PromptPipeline(Pipeline):
    """It keeps no state: each call replays the clicks in order."""

    def _find(self, viewer: Viewer, view: View) -> Findings:
        raise UsageError("this model needs a box or a point; to find lesions without one, use fast")

    def _prompted(self, viewer: Viewer, prompt: Prompt) -> Findings:
        view_of, size = cache(viewer.of), viewer.image.size
        if prompt.mask is not None:
            found = [self._edited(view_of, prompt.mask, prompt.clicks)]
        elif prompt.boxes:
            found = [
                self._segmented(view_of, size, box, _clicks_for(box, prompt))
                for box in prompt.boxes
            ]
        else:
            found = [self._segmented(view_of, size, None, prompt.clicks)]
        return Findings(viewer.last or viewer.whole(), [*filter(None, found)])

    def _segmented(
        self, view_of: Callable[[Box], View], size: Size, box: Box | None, clicks: Sequence[Click]
    ) -> Candidate | None:
        positions = (n for n, click in enumerate(clicks, 1) if click.is_positive)
        if (first := 0 if box else next(positions, None)) is None:
            return None
        estimate = None
        for count in range(first, len(clicks) + 1):
            estimate = self._step(view_of, size, box, clicks[:count], estimate)
        assert estimate
        logits, inside = estimate.logits, estimate.logits > 0
        score = float(sigmoid(logits[inside]).mean()) if inside.any() else 0
        region = enlarge(logits, estimate.covers, size, score) if inside.any() else None
        region = _obeying(region, clicks, size, _cell(estimate))
        if not region:
            return None
        return Candidate(region, {"certainty": logit(expected_iou(logits, inside))})

    def _edited(
        self, view_of: Callable[[Box], View], mask: np.ndarray, clicks: Sequence[Click]
    ) -> Candidate | None:
        """Each click changes only the part that it lies in, so earlier work on the mask stands."""
        size, mask, certainty = Size.of(mask.shape), mask.copy(), 1.0
        for count, click in enumerate(clicks, 1):
            if mask[click.pixel.slices].all() == click.is_positive:
                continue
            estimate = self._step(view_of, size, None, clicks[:count], _estimate_of(mask))
            certainty = expected_iou(estimate.logits, estimate.logits > 0)
            region = enlarge(estimate.logits, estimate.covers, size, 1)
            region = _obeying(region, clicks[:count], size, _cell(estimate))
            window = enclosing([mask_box(mask), click.pixel, *([region.box] if region else [])])
            proposed = np.zeros(mask[window.slices].shape, bool)
            if region:
                proposed[region.box.relative_to(window).slices] = region.mask
            before = mask[window.slices]
            changed = ((proposed != before) & (proposed == click.is_positive)).view(np.uint8)
            cv2.floodFill(changed, None, _position(click, window), (2,))
            before[changed == 2] = click.is_positive
        if (box := mask_box(mask)).is_empty:
            return None
        return Candidate(Region(box, mask[box.slices], 1), {"certainty": logit(certainty)})

    def _step(
        self,
        view_of: Callable[[Box], View],
        size: Size,
        box: Box | None,
        clicks: Sequence[Click],
        previous: _Estimate | None,
    ) -> _Estimate:
        """The mask after the last of `clicks`."""
        inner = [click.pixel for click in clicks if click.is_positive]
        if box:
            window = surroundings(enclosing([box, *inner]))
            return self._run(view_of(window), box, clicks, previous)
        window = _window_around([previous.box, *inner], size) if previous else size.frame
        for _ in range(_MAX_VIEWS):
            estimate = self._run(view_of(window), None, clicks, previous)
            smallest = Box.around(clicks[-1][:2], *np.divide(window[2:], 2 * _MAX_ZOOM))
            parts = [estimate.box, *inner] if previous else [estimate.box, *inner, smallest]
            fitted = _window_around(parts, size)
            if fitted.within(window).area > _SETTLED * max(fitted.area, window.area):
                break
            window = fitted
        return estimate

    def _run(
        self, view: View, box: Box | None, clicks: Sequence[Click], previous: _Estimate | None
    ) -> _Estimate:
        grid = self.spec.input_size.scaled(1 / STRIDE)
        own = [click.mapped(view.covers, grid.frame) for click in clicks]
        inner = [click.pixel.clipped(grid) for click in own if click.is_positive]
        box = box and box.mapped(view.covers, grid.frame)
        planes = prompt_planes(grid, box, own, previous and previous.mask_in(view.covers, grid))
        logits = self._by_role["prompt"](image=view.pixels[None], prompt=planes[None])["logits"][
            0, 0
        ]
        if box:
            box = enclosing([box, *inner])
            logits = confine(logits, box.padded(box.width * _LEEWAY, box.height * _LEEWAY))
        return _Estimate(
            _one_lesion(logits, own, is_largest_kept=bool(box or previous)), view.covers
        )


def _one_lesion(logits: np.ndarray, clicks: Sequence[Click], is_largest_kept: bool) -> np.ndarray:
    """Without the regions and holes that no click asks for, and with each click's cell its way."""
    logits = logits.copy()
    cells = [(c.pixel.slices, c.is_positive) for c in clicks if c.x >= 0 and c.y >= 0]
    for cell, is_positive in cells:
        logits[cell] = logits[cell].clip(1) if is_positive else logits[cell].clip(max=-1)
    _, components, stats, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    labels = np.asarray(components, np.int32)
    is_kept = np.zeros(len(stats), bool)
    if is_largest_kept and len(stats) > 1:
        is_kept[1 + stats[1:, cv2.CC_STAT_AREA].argmax()] = True
    for cell, is_positive in cells:
        is_kept[labels[cell]] |= is_positive
    is_kept[0] = False
    inside = is_kept[labels]
    if all(is_positive for _, is_positive in cells):
        inside |= fill_holes(inside) & (logits > -_SURE / 2)
    return np.where(inside, np.maximum(np.abs(logits), 1e-3), -np.abs(logits))


def _obeying(
    region: Region | None, clicks: Sequence[Click], size: Size, cell: float
) -> Region | None:
    """With a disc around each click that is still on the wrong side, at the image's own pixels."""
    if not clicks:
        return region
    radius = math.ceil(_CLICK_RADIUS * cell)
    discs = [click.pixel.padded(radius, radius) for click in clicks if click.is_positive]
    if (window := enclosing([*discs, *([region.box] if region else [])]).clipped(size)).is_empty:
        return None
    mask = np.zeros((int(window.height), int(window.width)), np.uint8)
    if region:
        mask[region.box.relative_to(window).slices] = region.mask
    for click in clicks:
        pixel = click.pixel.relative_to(window)
        if (
            not pixel.clipped(Size.of(mask.shape)).is_empty
            and mask[pixel.slices] != click.is_positive
        ):
            opposed = (c.pixel[:2] for c in clicks if c.is_positive != click.is_positive)
            gap = min((math.dist(click.pixel[:2], other) for other in opposed), default=math.inf)
            centre = _position(click, window)
            cv2.circle(mask, centre, int(min(radius, gap / 2)), (click.is_positive,), cv2.FILLED)
    if (tight := mask_box(mask)).is_empty:
        return None
    box, inside = tight.moved(*window[:2]), mask[tight.slices].view(bool)
    return replace(region, box=box, mask=inside) if region else Region(box, inside, 0)


def _clicks_for(box: Box, prompt: Prompt) -> list[Click]:
    """The negative ones, and the positive ones to which `box` is the nearest."""

    def distance(click: Click, other: Box) -> float:
        return float(np.abs(np.subtract(click[:2], other.centre) / other[2:]).max())

    return [
        click
        for click in prompt.clicks
        if not click.is_positive or min(prompt.boxes, key=lambda b: distance(click, b)) is box
    ]


def _window_around(parts: Iterable[Box], size: Size) -> Box:
    """Roomier than around a given box, since the lesion may be larger than it seems."""
    if (box := enclosing(parts)).is_empty:
        return size.frame
    width, height = (max(side, max(box[2:]) / 2, _MIN_VIEW) * (1 + 2 * _ROOM) for side in box[2:])
    return surroundings(Box.around(box.centre, width, height)).snapped().clipped(size)


def _estimate_of(mask: np.ndarray) -> _Estimate | None:
    if (box := mask_box(mask)).is_empty:
        return None
    part = mask[box.slices].view(np.uint8) * np.uint8(255)
    coverage = cv2.resize(part, Size.of(part.shape).within(128), interpolation=cv2.INTER_AREA)
    return _Estimate((coverage / np.float32(127.5) - 1) * _SURE, box)


def _cell(estimate: _Estimate) -> float:
    """The side of a cell of the logits, in the image's pixels."""
    return math.sqrt(estimate.covers.area / estimate.logits.size)


def _position(click: Click, window: Box) -> tuple[int, int]:
    """The column and the row of the click's pixel in the window."""
    pixel = click.pixel.relative_to(window)
    return int(pixel.x), int(pixel.y)
