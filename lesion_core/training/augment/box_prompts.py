"""Views that teach a network to segment what is in a box, drawn as people draw them."""

import numpy as np
from numpy.random import Generator

from lesion_core.inference.dense import PROMPT_SIZE, surroundings
from lesion_core.training.augment.sample import Sample
from lesion_core.types.geometry import Box, Size
from lesion_core.types.masks import label_lesions

# How far a side may lie inside and outside the lesion's own, in fractions of the box; how often.
_JITTER = {(0.0, 0.0): 0.55, (-0.1, 0.1): 0.37, (0.0, 0.3): 0.08}


def prompted_view(sample: Sample, random: Generator) -> tuple[Sample, Box]:
    """One lesion as the pipeline would crop it, and its box in the crop."""
    numbers, boxes = label_lesions(sample.mask > 127)
    size = sample.size
    boxes = boxes or {0: size.frame.padded(-size.width / 4, -size.height / 4)}
    areas = np.array([box.area for box in boxes.values()]) ** 0.5
    number = random.choice(list(boxes), p=areas / areas.sum())
    inmost, outmost = random.choice(list(_JITTER), p=list(_JITTER.values()))
    box = moved_sides(boxes[number], random.uniform(inmost, outmost, 4), size)
    covers = surroundings(box).snapped().clipped(size)
    own = sample._replace(mask=sample.mask * ((numbers == number) | (numbers == 0)))
    return own.cropped(covers).resized(PROMPT_SIZE), box.mapped(covers, PROMPT_SIZE.frame)


def moved_sides(box: Box, outwards: np.ndarray, size: Size) -> Box:
    """`outwards` is for the left, top, right and bottom, in fractions of the box."""
    steps = outwards * (-box.width, -box.height, box.width, box.height)
    return Box.from_corners(*np.round(box.corners + steps).tolist()).clipped(size)
