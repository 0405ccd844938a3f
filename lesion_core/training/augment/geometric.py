"""Geometric augmentation: which part of a sample the network sees, and how it is turned."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from lesion_core.inference.tiles import pad_to
from lesion_core.types.geometry import Box, Size
from lesion_core.types.masks import mask_box

_PLAIN_SHARE = 0.18
_BLURRED_SHARE, _TILED_SHARE = 0.25, 0.15  # of the plain views
_ERASED_SHARE = 0.14  # of which about a third succeed
_CLOSE_UP_SHARE = 0.22
_MAX_ZOOM = 4.5
_PLAIN_ATTEMPTS = 12


class Sample(NamedTuple):
    image: np.ndarray
    mask: np.ndarray  # uint8 coverage, 0 to 255


def random_view(sample: Sample, size: Size, random: Generator) -> Sample:
    """The whole picture, a close-up of its lesion, or skin that is clear of it."""
    draw = random.random()
    if draw < _PLAIN_SHARE and (window := _plain_window(sample, random)):
        return _plain_view(sample, window, size, random)
    if _PLAIN_SHARE <= draw < _PLAIN_SHARE + _ERASED_SHARE:
        sample = _without_lesions(sample, random)
    lesions = mask_box(sample.mask)
    if draw > 1 - _CLOSE_UP_SHARE and not lesions.is_empty:
        window = _close_up(lesions, Size.of(sample.mask.shape).frame, random)
        return _turned(sample, window, size, random)
    return whole_view(sample, size, random)


def whole_view(sample: Sample, size: Size, random: Generator) -> Sample:
    """Most of the picture: cropped, stretched, mirrored and turned."""
    # Photographers centre the lesion, but one near the edge is still a lesion.
    shift = 0.35 if random.random() < 0.12 else 0.1
    frame = Size.of(sample.mask.shape).frame
    window = _jittered(frame, _log_uniform(random, 0.75, 1.2), shift, random)
    return _turned(sample, window, size, random)


def upright_view(sample: Sample, size: Size, random: Generator) -> Sample:
    """A scan has an up and a down, so it is only tilted and mirrored."""
    frame = Size.of(sample.mask.shape).frame
    window = _jittered(frame, _log_uniform(random, 0.75, 1.15), 0.08, random)
    flips = random.choice([-1, 1]), 1
    return _warp(sample, window, random.uniform(-12, 12), cv2.BORDER_REPLICATE, size, flips)


def tilted_view(sample: Sample, size: Size, random: Generator) -> Sample:
    """DSCA-Net's: flips and, half of the time, a turn of up to 20 degrees."""
    angle = random.uniform(-20, 20) if random.random() < 0.5 else 0
    frame = Size.of(sample.mask.shape).frame
    return _warp(sample, frame, angle, cv2.BORDER_CONSTANT, size, _flips(random))


def random_tile(sample: Sample, size: Size, random: Generator) -> Sample:
    """A crop of `size`. Half of them hold a lesion, however rare those are."""
    sample = Sample(*(pad_to(layer, size) for layer in sample))
    room = np.subtract(Size.of(sample.mask.shape), size)
    corner = random.uniform(-0.1, 1.1, 2) * room
    if random.random() < 0.5 and len(lesion := np.argwhere(sample.mask[::2, ::2])):
        corner = 2 * random.choice(lesion)[::-1] - random.random(2) * size
    left, top = corner.round().clip(0, room)
    return Sample(*(np.ascontiguousarray(layer[Box(left, top, *size).slices]) for layer in sample))


def _flips(random: Generator) -> tuple[int, int]:
    across, down = random.choice([-1, 1], 2)
    return across, down


def _turned(sample: Sample, window: Box, size: Size, random: Generator) -> Sample:
    angle = random.uniform(-180, 180) if random.random() < 0.5 else 0
    border = cv2.BORDER_REFLECT if random.random() < 0.75 else cv2.BORDER_CONSTANT
    return _warp(sample, window, angle, border, size, _flips(random))


def _log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _jittered(box: Box, scale: float, shift: float, random: Generator) -> Box:
    stretch = _log_uniform(random, 0.87, 1.15)
    width, height = box.width * scale * stretch, box.height * scale / stretch
    centre = box.centre + random.uniform(-shift, shift, 2) * (width, height)
    return Box.around(centre, width, height)


def _close_up(lesions: Box, frame: Box, random: Generator) -> Box:
    fit = max(lesions.width / frame.width, lesions.height / frame.height)
    scale = np.clip(fit * _log_uniform(random, 0.85, 2.0), 1 / _MAX_ZOOM, 1)
    centred = Box.around(lesions.centre, frame.width, frame.height)
    return _jittered(centred, float(scale), 0.08, random)


def _plain_window(sample: Sample, random: Generator) -> Box | None:
    """Often the most mottled of several: even skin is easy, and teaches the gate little."""
    size, windows = np.array(Size.of(sample.mask.shape)), []
    for _ in range(_PLAIN_ATTEMPTS):
        extent = np.ceil(size * random.uniform(0.25, 0.5) * random.uniform(0.85, 1.15, 2))
        # Clipping puts many windows on the picture's rim, among the rulers and dark corners.
        corner = np.floor((size - extent) * random.uniform(-0.4, 1.4, 2).clip(0, 1))
        window = Box(*corner, *extent)
        if not sample.mask[window.slices].any():
            windows.append(window)
    rivals = windows[: 1 if random.random() < 0.4 else 5]
    return max(rivals, key=lambda window: _mottling(sample.image[window.slices]), default=None)


def _mottling(pixels: np.ndarray) -> float:
    """How much the hue varies. Shadows and rulers change the brightness alone."""
    coarse = cv2.resize(pixels, (8, 6), interpolation=cv2.INTER_AREA) + np.float32(30)
    return float((coarse[..., 2] / coarse[..., 0]).std())


def _plain_view(sample: Sample, window: Box, size: Size, random: Generator) -> Sample:
    """Enlarged skin is blurred, and blur must never mean empty: mirrored skin lends its grain."""
    patch = Sample(sample.image[window.slices], sample.mask[window.slices])
    frame = Size.of(patch.mask.shape).frame
    enlarged = _warp(patch, frame, 0, cv2.BORDER_REFLECT, size, _flips(random))
    if (draw := random.random()) < _BLURRED_SHARE:
        return enlarged
    wide = _jittered(frame, random.uniform(1.5, 3.5), 0.3, random)
    tiled = _warp(patch, wide, random.uniform(-180, 180), cv2.BORDER_REFLECT, size, _flips(random))
    if draw > 1 - _TILED_SHARE:
        return tiled
    grain = tiled.image - cv2.GaussianBlur(tiled.image, (0, 0), 3).astype(np.float32)
    sharp = enlarged.image + random.uniform(0.7, 2) * grain.clip(-25, 25)
    return Sample(sharp.clip(0, 255).astype(np.uint8), enlarged.mask)


def _without_lesions(sample: Sample, random: Generator) -> Sample:
    """Graft skin over the lesions, if there is enough: a plain picture that is whole and sharp."""
    size, lesions = Size.of(sample.mask.shape), mask_box(sample.mask)
    if lesions.is_empty:
        return sample
    margin = 3 + 0.25 * min(lesions.width, lesions.height)
    site = lesions.padded(margin, margin).snapped().clipped(size)
    for _ in range(_PLAIN_ATTEMPTS):
        shift = np.round(random.uniform(-1.3, 1.3, 2) * (site.width, site.height))
        corner = np.clip(site[:2] + shift, 0, np.subtract(size, site[2:]))
        donor = Box(corner[0], corner[1], site.width, site.height).slices
        if not sample.mask[donor].any():
            image, graft = sample.image.copy(), np.ascontiguousarray(sample.image[donor])
            whole = np.full(graft.shape[:2], 255, np.uint8)
            centre = (graft.shape[1] // 2, graft.shape[0] // 2)
            old = np.ascontiguousarray(image[site.slices])
            image[site.slices] = cv2.seamlessClone(graft, old, whole, centre, cv2.NORMAL_CLONE)
            return Sample(image, np.zeros_like(sample.mask))
    return sample


def _warp(
    sample: Sample, window: Box, angle: float, border: int, size: Size, flips: tuple[int, int]
) -> Sample:
    rotation = cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2]
    linear = rotation * flips * (window.width / size.width, window.height / size.height)
    offset = np.array(window.centre) - 0.5 - linear @ ((np.array(size) - 1) / 2)
    to_source = np.column_stack([linear, offset])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return Sample(
        *(
            cv2.warpAffine(layer, to_source, size, flags=flags, borderMode=border)
            for layer in sample
        )
    )
