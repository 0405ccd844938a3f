"""Scenes composed from samples: several lesions, small ones, collages and flat drawings."""

from collections.abc import Iterable, Sequence
from itertools import product

import cv2
import numpy as np
from numpy.random import Generator

from lesion_core.training.augment.sample import Sample, log_uniform, random_flips
from lesion_core.types.ellipses import ellipse_depth
from lesion_core.types.geometry import Box, Size
from lesion_core.types.masks import label_lesions

_PASTED_SIDES = (0.03, 0.4)  # of the view's
# A fainter lesion, once it is small and out of place, is a blotch that should not be reported.
_MIN_PASTED_CONTRAST = 0.16
_CONTEXT = 0.3
_DARKER = -0.03  # the logarithm of a lesion's colour over its skin's, in every channel


def with_pasted_lesions(view: Sample, donors: Iterable[Sample], random: Generator) -> Sample:
    """Copy-paste augmentation. A lesion is pasted as a ratio to its own skin, so no seam shows."""
    view = Sample(*(layer.copy() for layer in view))
    typical = log_uniform(random, *_PASTED_SIDES)
    for donor in donors:
        side = max(_PASTED_SIDES[0], typical * log_uniform(random, 0.5, 1.2)) * min(view.size)
        patch = _lesion_patch(donor, side, random)
        if patch and (place := _free_place(view, patch.size, random)):
            _paste(patch, Sample(*(layer[place.slices] for layer in view)))
    return view


def collage(views: Sequence[Sample], random: Generator) -> Sample:
    """Two views side by side or one above the other, or four in a grid."""
    size = views[0].size
    grid = (2, 2) if len(views) == 4 else random.permutation([2, 1]).tolist()
    gutter = int(random.integers(0, 3))
    canvas = Sample(*(np.zeros_like(layer) for layer in views[0]))
    canvas.image[:] = random.choice([0, 255])
    width, height = size.width // grid[0], size.height // grid[1]
    for view, (column, row) in zip(views, product(*map(range, grid)), strict=True):
        cell = Box(column * width, row * height, width, height).padded(-gutter, -gutter)
        for layer, part in zip(canvas, view.resized(Size(*map(int, cell[2:]))), strict=True):
            layer[cell.slices] = part
    return canvas


def flat_drawing(view: Sample, random: Generator) -> Sample:
    """The lesions in one flat colour on another, with the contrast that a drawing would have."""
    inside = view.mask > 127
    if not 0 < inside.mean() < 0.6 or view.classes.max() > 1:
        return view
    lesion, skin = (_mean_colour(view.image, side) for side in (inside, ~inside))
    step = np.log(lesion / skin)
    lesion = skin * np.exp(step / (abs(step).max() + 1e-3) * log_uniform(random, 0.4, 2.5))
    if random.random() < 0.6:
        boxes = label_lesions(inside)[1].values()
        inside = np.any([ellipse_depth(box, view.size) > 0 for box in boxes], axis=0)
    mask = cv2.GaussianBlur(inside * np.uint8(255), (0, 0), 0.5)
    softened = cv2.GaussianBlur(mask, (0, 0), log_uniform(random, 0.3, 3))[..., None] / 255
    image = (skin + (lesion - skin) * softened).clip(0, 255).astype(np.uint8)
    return Sample(image, mask, inside.astype(np.uint8))


def with_painted_lesions(view: Sample, source: Sample, random: Generator) -> Sample:
    """Flat ellipses, in a stronger shade of `source`'s lesions, on the view's own background.

    Without them, a network takes any even area with a sharp edge for a sticker or a bar.
    """
    inside = source.mask > 127
    if not 0 < inside.mean() < 0.8 or source.classes.max() > 1:
        return view
    step = np.log(_mean_colour(source.image, inside) / _mean_colour(source.image, ~inside))
    if step.max() > _DARKER:  # a flat patch of a brighter colour is a sticker
        return view
    step += step.mean() * random.uniform(0, 2)  # towards grey
    view, softness = Sample(*(layer.copy() for layer in view)), log_uniform(random, 0.2, 1.5)
    for _ in range(random.integers(1, 5)):
        sides = log_uniform(random, 0.05, 0.5) * random.uniform(0.6, 1.4, 2) * view.size
        size = Size(*(sides + 8).round().astype(int).tolist())
        if place := _free_place(view, size, random):
            image, mask, classes = (layer[place.slices] for layer in view)
            strength = log_uniform(random, 0.5, 3) / (abs(step).max() + 1e-3)
            colour = (image.mean((0, 1)) * np.exp(step * strength)).clip(0, 255)
            depth = ellipse_depth(size.frame.padded(-4, -4), size) * sides.min() / 2
            opacity = (0.5 + depth / (4 * softness)).clip(0, 1)[..., None]
            image[:] = image + (colour - image) * opacity
            mask[:], classes[:] = 255 * (0.5 + depth).clip(0, 1), depth > 0
    return view


def _lesion_patch(donor: Sample, side: float, random: Generator) -> Sample | None:
    """The donor's only lesion with some skin around it, if it is whole and stands out."""
    boxes = list(label_lesions(donor.mask > 127)[1].values())
    if len(boxes) != 1 or boxes[0].within(donor.size.frame.padded(-2, -2)) != boxes[0]:
        return None
    reach = max(boxes[0][2:]) * (1 + 2 * _CONTEXT)
    window = Box.around(boxes[0].centre, reach, reach).snapped().clipped(donor.size)
    stretch = log_uniform(random, 0.75, 1.33)
    sides = np.array(window[2:]) / max(boxes[0][2:]) * side * (stretch, 1 / stretch)
    patch = donor.cropped(window).resized(Size(*sides.clip(4).round().astype(int).tolist()))
    patch = patch.warped(patch.size.frame, patch.size, flips=random_flips(random))
    inside, outside = patch.mask > 127, patch.mask == 0
    if not (inside.any() and outside.any()):
        return None
    ratio = _mean_colour(patch.image, inside) / np.median(patch.image[outside] + 1.0, axis=0)
    return patch if abs(ratio - 1).max() > _MIN_PASTED_CONTRAST else None


def _free_place(view: Sample, size: Size, random: Generator) -> Box | None:
    room = np.subtract(view.size, size)
    for _ in range(6 * (room.min() >= 0)):
        left, top = (random.uniform(-0.1, 1.1, 2).clip(0, 1) * room).round().tolist()
        place = Box(left, top, *size)
        if not view.classes[place.slices].any() and view.image[place.slices].mean(2).min() > 40:
            return place
    return None


def _paste(patch: Sample, target: Sample) -> None:
    reach = max(1, min(patch.size) // 10)
    grown = cv2.dilate(patch.mask, np.ones((2 * reach + 1,) * 2, np.uint8))
    opacity = np.maximum(cv2.blur(grown, (2 * reach + 1,) * 2), patch.mask)[..., None] / 255
    ratio = (patch.image + 1.0) / np.median(patch.image[patch.mask == 0] + 1.0, axis=0)
    target.image[:] = (target.image * (1 + opacity * (ratio - 1))).clip(0, 255)
    np.maximum(target.mask, patch.mask, out=target.mask)
    target.classes[:] = patch.classes


def _mean_colour(image: np.ndarray, where: np.ndarray) -> np.ndarray:
    return np.array(cv2.mean(image, where.view(np.uint8))[:3]) + 1
