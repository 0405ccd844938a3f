"""What photos show besides skin: margins, a round field of view, captions, rulers and objects."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from lesion_core.training.augment.sample import Sample, log_uniform
from lesion_core.types.ellipses import ellipse_depth
from lesion_core.types.geometry import Box, Size

_CHARACTERS = list(string.ascii_letters + string.digits + "    :-/.")
_MIN_VISIBLE = 0.9  # of the lesions' area


def with_distractors(sample: Sample, random: Generator) -> Sample:
    chances = {_object: 0.05, _ruler: 0.04, _round_view: 0.04, _margins: 0.03, _caption: 0.04}
    for add, chance in chances.items():
        if random.random() < chance:
            sample = add(sample, random)
    return sample


def _margins(sample: Sample, random: Generator) -> Sample:
    widest = log_uniform(random, 0.03, 0.25)
    margins = (
        random.uniform(0.3, 1, 4) * (random.random(4) < 0.75) * widest * np.tile(sample.size, 2)
    )
    left, top, right, bottom = margins.round().astype(int).tolist()
    inner = Size(sample.size.width - left - right, sample.size.height - top - bottom)
    fills = _colour(random), [0.0], [0.0]
    return Sample(
        *(
            cv2.copyMakeBorder(layer, top, bottom, left, right, cv2.BORDER_CONSTANT, value=fill)
            for layer, fill in zip(sample.resized(inner), fills, strict=True)
        )
    )


def _round_view(sample: Sample, random: Generator) -> Sample:
    size = sample.size
    extent = np.array(size) * random.uniform(0.65, 1.15) * random.uniform(0.85, 1.15, 2)
    field = Box.around(np.array(size) * random.uniform(0.46, 0.54, 2), *extent.tolist())
    outside = (-ellipse_depth(field, size) / log_uniform(random, 0.01, 0.12)).clip(0, 1)
    return _behind(sample, _flat(size, _colour(random)), (255 * outside).astype(np.uint8))


def _caption(sample: Sample, random: Generator) -> Sample:
    size, scale = sample.size, log_uniform(random, 0.2, 0.6)
    line = round(30 * scale) + 2
    top = round((size.height - line) * np.clip(random.uniform(-0.5, 1.5), 0, 1))
    left = round(size.width * random.uniform(0, 0.5))
    if random.random() < 0.5:
        bar = np.zeros_like(sample.mask)
        bar[top : top + line, left * random.integers(2) :] = 255
        sample = _behind(sample, _flat(size, _colour(random)), bar)
    text, image = "".join(random.choice(_CHARACTERS, random.integers(3, 30))), sample.image.copy()
    origin, font = (left, top + line * 3 // 4), cv2.FONT_HERSHEY_SIMPLEX
    cv2.putText(image, text, origin, font, scale, _colour(random), 1 + (scale > 0.5), cv2.LINE_AA)
    return sample._replace(image=image)


def _ruler(sample: Sample, random: Generator) -> Sample:
    size = sample.size
    length, width = round(size.width * random.uniform(0.4, 1.4)), int(random.integers(8, 36))
    strip, pitch = _flat(Size(length, width), _colour(random)), random.integers(2, 7)
    ink = 255 if strip.mean() < 80 else 20
    strip[: width // 4, ::pitch] = strip[: width // 2, :: 5 * pitch] = ink
    angle = 90 * random.integers(4) + random.normal(0, 12)
    place: np.ndarray = cv2.getRotationMatrix2D((length / 2, width / 2), angle, 1)
    offset = place[:, 1] * random.uniform(0.25, 0.5) * random.choice([-1, 1])
    place[:, 2] += (0.5 + offset) * size - (length / 2, width / 2)
    image = cv2.warpAffine(strip, place, size, borderMode=cv2.BORDER_REPLICATE)
    opacity = cv2.warpAffine(np.full(strip.shape[:2], 255, np.uint8), place, size)
    return _behind(sample, image, opacity)


def _object(sample: Sample, random: Generator) -> Sample:
    """Clothing, hair or the room behind: a textured area that comes in from the frame's edge."""
    size, angle = sample.size, random.uniform(0, 2 * np.pi)
    direction, radius = np.array([np.cos(angle), np.sin(angle)]), log_uniform(random, 0.5, 4)
    centre = (0.5 + direction * (radius + random.uniform(0.15, 0.45))) * size
    depth = ellipse_depth(Box.around(centre, *(2 * radius * np.array(size)).tolist()), size)
    depth = depth * radius + 0.03 * _noise(size, random.integers(2, 7, 2), random)
    opacity = (255 * (depth / log_uniform(random, 0.005, 0.05)).clip(0, 1)).astype(np.uint8)
    texture = _noise(size, 2 ** random.integers(1, 7, 2), random) * random.uniform(0, 30)
    image = (texture[..., None] + _colour(random)).clip(0, 255).astype(np.uint8)
    return _behind(sample, image, opacity)


def _behind(sample: Sample, image: np.ndarray, opacity: np.ndarray) -> Sample:
    """Unchanged if it would hide the lesions, since no photographer would let it."""
    occluded = sample.occluded(image, opacity)
    return occluded if occluded.mask.sum() >= _MIN_VISIBLE * sample.mask.sum() else sample


def _colour(random: Generator) -> list[float]:
    """Mostly black, white or grey."""
    grey = random.choice([0, random.uniform(0, 30), 255, random.uniform(200, 255), -1, -1])
    return random.uniform(0, 255, 3).tolist() if grey < 0 else [float(grey)] * 3


def _flat(size: Size, colour: list[float]) -> np.ndarray:
    return np.full((size.height, size.width, 3), colour, np.uint8)


def _noise(size: Size, cells: np.ndarray, random: Generator) -> np.ndarray:
    knots = random.normal(size=cells).astype(np.float32)
    return cv2.resize(knots, size, interpolation=cv2.INTER_CUBIC)
