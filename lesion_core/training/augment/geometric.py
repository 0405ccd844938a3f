"""Geometric augmentation: which part of a sample the network sees, and how it is rotated."""

import cv2
import numpy as np
from numpy.random import Generator

from lesion_core.inference.tiling import pad_to
from lesion_core.training.augment.sample import Sample, jittered, log_uniform, random_flips
from lesion_core.types.geometry import Box, Size
from lesion_core.types.masks import mask_box

_MAX_ZOOM = 4.5


def whole_view(sample: Sample, size: Size, random: Generator) -> Sample:
    """Most of the image: cropped, stretched, mirrored and rotated."""
    shift = 0.35 if random.random() < 0.12 else 0.1
    window = jittered(sample.size.frame, log_uniform(random, 0.75, 1.2), shift, random)
    return _rotated(sample, window, size, random)


def flipped_view(sample: Sample, size: Size, random: Generator) -> Sample:
    """Nearly the image's own framing."""
    window = jittered(sample.size.frame, log_uniform(random, 0.87, 1.03), 0.04, random)
    return sample.warped(window, size, flips=random_flips(random))


def close_up(sample: Sample, size: Size, random: Generator) -> Sample:
    """The lesions, filling from a third of the view to all of it."""
    frame, lesions = sample.size.frame, mask_box(sample.mask)
    if lesions.is_empty:
        return whole_view(sample, size, random)
    fit = max(lesions.width / frame.width, lesions.height / frame.height)
    scale = np.clip(fit * log_uniform(random, 0.85, 3), 1 / _MAX_ZOOM, 1)
    centred = Box.around(lesions.centre, frame.width, frame.height)
    return _rotated(sample, jittered(centred, float(scale), 0.08, random), size, random)


def off_centre_view(sample: Sample, size: Size, random: Generator) -> Sample:
    """Cropped on one side of each axis, so that the lesions lie near an edge or a corner."""
    lesions = mask_box(sample.mask)
    if lesions.is_empty:
        return whole_view(sample, size, random)
    corners, own = list(sample.size.frame.corners), lesions.corners
    for axis in range(2):
        side = axis + 2 * random.integers(2)
        gap = corners[side] - own[side]
        # Now and then the edge cuts the lesion.
        cut = np.sign(gap) * lesions[2 + axis] * random.uniform(0, 0.3) * (random.random() < 0.15)
        corners[side] = own[side] + gap * random.random() ** 3 - cut
    return sample.warped(Box.from_corners(*corners), size, flips=random_flips(random))


def mirrored_view(sample: Sample, size: Size, random: Generator) -> Sample:
    """The image among its mirror images: several lesions, in a wide or a tall frame."""
    copies = np.array([(2, 1), (1, 2), (2, 2)][random.integers(3)])
    extent = copies * sample.size * random.uniform(0.85, 1.25, 2)
    centre = (copies + random.uniform(-0.25, 0.25, 2)) * sample.size / 2
    return sample.warped(Box.around(centre, *extent), size, flips=random_flips(random))


def upright_view(sample: Sample, size: Size, random: Generator) -> Sample:
    """A scan has an up and a down, so it is only rotated a little, and mirrored."""
    window = jittered(sample.size.frame, log_uniform(random, 0.75, 1.15), 0.08, random)
    flips = int(random.choice([-1, 1])), 1
    return sample.warped(window, size, random.uniform(-12, 12), flips, cv2.BORDER_REPLICATE)


def tilted_view(sample: Sample, size: Size, random: Generator) -> Sample:
    """DSCA-Net's: flips and, half of the time, a rotation of up to 20 degrees."""
    angle = random.uniform(-20, 20) if random.random() < 0.5 else 0
    return sample.warped(sample.size.frame, size, angle, random_flips(random), cv2.BORDER_CONSTANT)


def random_tile(sample: Sample, size: Size, random: Generator) -> Sample:
    """A crop of `size`. Half of them hold a lesion, however rare those are."""
    sample = Sample(*(pad_to(layer, size) for layer in sample))
    room = np.subtract(sample.size, size)
    corner = random.uniform(-0.1, 1.1, 2) * room
    if random.random() < 0.5 and len(lesion := np.argwhere(sample.mask[::2, ::2])):
        corner = 2 * lesion[random.integers(len(lesion))][::-1] - random.random(2) * size
    left, top = corner.round().clip(0, room)
    return sample.cropped(Box(left, top, *size))


def _rotated(sample: Sample, window: Box, size: Size, random: Generator) -> Sample:
    angle = random.uniform(-180, 180) if random.random() < 0.5 else 0
    border = cv2.BORDER_REFLECT if random.random() < 0.85 else cv2.BORDER_CONSTANT
    return sample.warped(window, size, angle, random_flips(random), border)
