"""Views of one lesion as the prompt pipeline crops it, with a box drawn as people draw them."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from lesion_core.inference.prompt_planes import surroundings
from lesion_core.training.augment.objects import synthetic_object
from lesion_core.training.augment.sample import Sample, jittered, log_uniform, random_flips
from lesion_core.types.geometry import Box, Size
from lesion_core.types.masks import label_lesions, mask_box

# How far a side may lie inside and outside the lesion's own, in fractions of the box; how often.
_JITTER = {(0.0, 0.0): 0.45, (-0.1, 0.1): 0.49, (0.0, 0.3): 0.06}
_BOXED, _FAR = 0.6, 0.17  # of the views; the rest are close, but have no box
_RECOLOURED, _ROTATED = 0.2, 0.5
_NO_BOX = Box(0, 0, 0, 0)


def prompted_view(
    sample: Sample, size: Size, random: Generator, other: Callable[[], Sample], synthetic: float
) -> tuple[Sample, Box]:
    """The box is in the view's pixels, and empty if a click is to come first."""
    draw = random.random()
    is_far = draw > 1 - _FAR
    if random.random() < synthetic or not sample.mask.any():
        extent = log_uniform(random, 0.035, 0.5) if is_far else random.uniform(0.5, 0.68)
        sample = synthetic_object(size if is_far else size.scaled(1.1), extent, random, other)
    else:
        sample = _one_lesion(sample, size, is_far, random)
    frame, lesion = sample.size.frame, mask_box(sample.mask > 127)
    if is_far or lesion.is_empty:
        return sample.resized(size), _NO_BOX
    if draw < _BOXED:
        inmost, outmost = list(_JITTER)[random.choice(len(_JITTER), p=list(_JITTER.values()))]
        box = moved_sides(lesion, random.uniform(inmost, outmost, 4), sample.size)
    else:
        box = jittered(lesion, log_uniform(random, 0.65, 1.7), 0.12, random)
    covers = surroundings(box).snapped().clipped(sample.size)
    view = sample.cropped(covers if not covers.is_empty else frame).resized(size)
    return view, box.mapped(covers, size.frame) if draw < _BOXED else _NO_BOX


def moved_sides(box: Box, outwards: np.ndarray, size: Size) -> Box:
    """`outwards` is for the left, top, right and bottom, in fractions of the box."""
    steps = outwards * (-box.width, -box.height, box.width, box.height)
    return Box.from_corners(*np.round(box.corners + steps).tolist()).clipped(size)


def _one_lesion(sample: Sample, size: Size, is_far: bool, random: Generator) -> Sample:
    """Flipped and rotated, with any other lesion as background."""
    numbers, boxes = label_lesions(sample.mask > 0)
    areas = np.array([box.area for box in boxes.values()]) ** 0.5
    number = int(random.choice(list(boxes), p=areas / areas.sum()))
    sample, box = sample._replace(mask=sample.mask * (numbers == number)), boxes[number]
    margin = max(box[2:]) * (log_uniform(random, 1, 8) if is_far else 0.7)
    window = box.padded(margin, margin).snapped().clipped(sample.size)
    scale = min(1, size.width / max(window[2:] if is_far else box[2:]))
    angle = random.uniform(-180, 180) if not is_far and random.random() < _ROTATED else 0
    shown = Size(int(window.width), int(window.height))
    sample = sample.cropped(window).warped(
        shown.frame, shown.scaled(scale), angle, random_flips(random), cv2.BORDER_REPLICATE
    )
    sample = sample.transposed() if random.random() < 0.5 else sample
    if random.random() < _RECOLOURED:
        shuffled = np.take(sample.image, random.permutation(3), axis=2)
        sample = sample._replace(image=~shuffled if random.random() < 0.5 else shuffled)
    return sample
