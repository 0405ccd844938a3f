"""The prompt pipeline: one lesion from a box, clicks, or a mask and clicks that correct it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from lesion_core.errors import UsageError
from lesion_core.inference.base import Candidate, Findings, Pipeline
from lesion_core.inference.confidence import expected_iou, logit, sigmoid
from lesion_core.inference.prompt_planes import STRIDE, prompt_planes, surroundings
from lesion_core.inference.regions import confine, enlarge, fill_holes, resample
from lesion_core.inference.views import View, Viewer
from lesion_core.types.geometry import Box, Size, enclosing
from lesion_core.types.image import RgbImage, resize
from lesion_core.types.masks import mask_box
from lesion_core.types.prompt import Click, Prompt
from lesion_core.types.segmentation import Region, Segmentation, merged, painted

# How far a mask may leave its box, which may have been drawn too tight.
_LEEWAY = 0.14
# With no box, the view follows the mask until this IoU between it and the next view.
_SETTLED, _MAX_VIEWS = 0.65, 4
_FIRST_VIEWS = (2, 0.45, 0.2)  # around a first click, as fractions of the longer side
_ROOM, _MAX_ZOOM, _MIN_VIEW = 0.08, 6, 12
_CLICK_RADIUS = 1.2  # in cells of the network's output
_SURE = 4


class _Estimate(NamedTuple):
    logits: np.ndarray
    covers: Box

    @property
    def box(self) -> Box:
        return mask_box(self.logits > 0).mapped(Size.of(self.logits.shape).frame, self.covers)

    @property
    def certainty(self) -> float:
        return expected_iou(self.logits, self.logits > 0)

    def mask_in(self, window: Box, grid: Size) -> np.ndarray:
        padded = np.pad(self.logits, 1, constant_values=-_SURE)
        source = window.mapped(self.covers, Size.of(self.logits.shape).frame).moved(1, 1)
        return resample(padded, source, grid) > 0


_Steps = dict[tuple[Box | None, tuple[Click, ...]], _Estimate]


class _Memo(NamedTuple):
    """What earlier calls worked out for an image."""

    views: dict[Box, View]
    steps: _Steps


class PromptPipeline(Pipeline):
    """Each call replays the clicks in order, but for the steps that its image has been through."""

    def _find(self, viewer: Viewer, view: View) -> Findings:
        raise UsageError("this model needs a box or a point; to find lesions without one, use fast")

    def _prompted(self, viewer: Viewer, prompt: Prompt) -> Findings:
        memo, size = self._memos.setdefault(viewer.image, _Memo({}, {})), viewer.image.size

        def view_of(window: Box) -> View:
            if window not in memo.views:
                memo.views[window] = viewer.of(window)
            return memo.views[window]

        if prompt.mask:
            found = [self._edited(view_of, prompt.mask, prompt.clicks)]
        else:
            boxes: Sequence[Box | None] = prompt.boxes or (None,)
            found = [
                self._segmented(view_of, memo.steps, size, box, _clicks_for(box, prompt))
                for box in boxes
            ]
        return Findings(
            next(iter(memo.views.values()), None) or viewer.whole(), [*filter(None, found)]
        )

    @cached_property
    def _memos(self) -> WeakKeyDictionary[RgbImage, _Memo]:
        return WeakKeyDictionary()

    def _segmented(
        self,
        view_of: Callable[[Box], View],
        steps: _Steps,
        size: Size,
        box: Box | None,
        clicks: tuple[Click, ...],
    ) -> Candidate | None:
        positions = (n for n, click in enumerate(clicks, 1) if click.is_positive)
        if (first := 0 if box else next(positions, None)) is None:
            return None
        estimate = None
        for count in range(first, len(clicks) + 1):
            if (so_far := (box, clicks[:count])) not in steps:
                steps[so_far] = self._step(view_of, size, *so_far, estimate)
            estimate = steps[so_far]
        assert estimate
        logits, inside = estimate.logits, estimate.logits > 0
        score = float(sigmoid(logits[inside]).mean()) if inside.any() else 0
        region = enlarge(logits, estimate.covers, size, score) if inside.any() else None
        region = _obeying(region, clicks, size, _cell(estimate))
        if not region:
            return None
        return Candidate(region, {"certainty": logit(estimate.certainty)})

    def _edited(
        self, view_of: Callable[[Box], View], start: Segmentation, clicks: Sequence[Click]
    ) -> Candidate | None:
        """Each click changes only the part that it lies in, so earlier work on the mask stands."""
        size, region, certainty = start.size, merged(start.regions), 1.0
        for count, click in enumerate(clicks, 1):
            if painted([region], click.pixel).all() == click.is_positive:
                continue
            previous = _estimate_of(region) if region else None
            estimate = self._step(view_of, size, None, clicks[:count], previous)
            certainty = estimate.certainty
            proposal = enlarge(estimate.logits, estimate.covers, size, 1)
            proposal = _obeying(proposal, clicks[:count], size, _cell(estimate))
            window = enclosing([click.pixel, *(each.box for each in (region, proposal) if each)])
            mask, proposed = painted([region], window), painted([proposal], window)
            changed = (proposed > mask if click.is_positive else proposed < mask).view(np.uint8)
            cv2.floodFill(changed, None, _position(click, window), (2,))
            region = Region.of(mask ^ (changed == 2), window)
        return Candidate(region, {"certainty": logit(certainty)}) if region else None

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
        if previous:
            window = _window_around([previous.box, *inner], size)
            return self._followed(view_of, size, window, clicks, previous)
        # From afar, a click on a small wound seems to mean the limb that bears it.
        sides = (fraction * max(size) for fraction in _FIRST_VIEWS)
        windows = (Box.around(clicks[-1][:2], side, side).snapped().clipped(size) for side in sides)
        estimates = (self._followed(view_of, size, window, clicks, None) for window in windows)
        return max(estimates, key=lambda estimate: estimate.certainty)

    def _followed(
        self,
        view_of: Callable[[Box], View],
        size: Size,
        window: Box,
        clicks: Sequence[Click],
        previous: _Estimate | None,
    ) -> _Estimate:
        """From `window` on, the view follows the mask until it settles."""
        inner = [click.pixel for click in clicks if click.is_positive]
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
        # A box alone says the least and is run only once, so its mask is worth an average.
        if box and not clicks and grid.width == grid.height:
            logits = self._rotation_averaged(view.pixels, box, grid)
        else:
            before = previous and previous.mask_in(view.covers, grid)
            logits = self._logits(view.pixels, prompt_planes(grid, box, own, before))
        if box:
            box = enclosing([box, *inner])
            logits = confine(logits, box.padded(box.width * _LEEWAY, box.height * _LEEWAY))
        return _Estimate(
            _one_lesion(logits, own, is_largest_kept=bool(box or previous)), view.covers
        )

    def _rotation_averaged(self, pixels: np.ndarray, box: Box, grid: Size) -> np.ndarray:
        """Over four quarter turns, after which the sum is upright again."""
        total = np.zeros(grid, np.float32)
        for _ in range(4):
            total = np.rot90(total + self._logits(pixels, prompt_planes(grid, box, (), None)))
            pixels = cv2.rotate(pixels, cv2.ROTATE_90_COUNTERCLOCKWISE)
            box = Box(box.y, grid.width - box.x - box.width, box.height, box.width)
        return total / 4

    def _logits(self, pixels: np.ndarray, planes: np.ndarray) -> np.ndarray:
        return self._by_role["prompt"](image=pixels[None], prompt=planes[None])["logits"][0, 0]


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
    if all(painted([region], click.pixel).all() == click.is_positive for click in clicks):
        return region
    radius = math.ceil(_CLICK_RADIUS * cell)
    discs = [click.pixel.padded(radius, radius) for click in clicks if click.is_positive]
    if (window := enclosing([*discs, *([region.box] if region else [])]).clipped(size)).is_empty:
        return None
    mask = painted([region], window).view(np.uint8)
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
    obeying = Region.of(mask.view(bool), window, 0)
    return replace(region, box=obeying.box, mask=obeying.mask) if region and obeying else obeying


def _clicks_for(box: Box | None, prompt: Prompt) -> tuple[Click, ...]:
    """The negative ones, and the positive ones to which `box` is the nearest."""

    def distance(click: Click, other: Box) -> float:
        return float(np.abs(np.subtract(click[:2], other.centre) / other[2:]).max())

    return tuple(
        click
        for click in prompt.clicks
        if not click.is_positive
        or min(prompt.boxes, key=partial(distance, click), default=None) is box
    )


def _window_around(parts: Iterable[Box], size: Size) -> Box:
    """Roomier than around a given box, since the lesion may be larger than it seems."""
    if (box := enclosing(parts)).is_empty:
        return size.frame
    width, height = (max(side, max(box[2:]) / 2, _MIN_VIEW) * (1 + 2 * _ROOM) for side in box[2:])
    return surroundings(Box.around(box.centre, width, height)).snapped().clipped(size)


def _estimate_of(region: Region) -> _Estimate:
    size = Size.of(region.mask.shape)
    sampled = cv2.resize(
        region.mask.view(np.uint8), size.within(512), interpolation=cv2.INTER_NEAREST_EXACT
    )
    coverage = resize(sampled * np.uint8(255), size.within(128))
    return _Estimate((coverage / np.float32(127.5) - 1) * _SURE, region.box)


def _cell(estimate: _Estimate) -> float:
    """The side of a cell of the logits, in the image's pixels."""
    return math.sqrt(estimate.covers.area / estimate.logits.size)


def _position(click: Click, window: Box) -> tuple[int, int]:
    """The column and the row of the click's pixel in the window."""
    pixel = click.pixel.relative_to(window)
    return int(pixel.x), int(pixel.y)
