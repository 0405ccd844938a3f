"""Photometric augmentation: the same scene through other cameras and lights."""

from collections.abc import Callable, Mapping

import cv2
import numpy as np
from numpy.random import Generator

from lesion_core.training.augment.sample import Sample

_Effect = Callable[[np.ndarray, Generator], np.ndarray]
_LEVELS = np.linspace(0, 1, 256)[:, None]
_LUMA = np.array([0.299, 0.587, 0.114])


def random_camera(sample: Sample, random: Generator) -> Sample:
    sample = _dark_corners(sample, random) if random.random() < 0.18 else sample
    effects: dict[_Effect, float] = {
        _ink: 0.12,
        _hair: 0.12,
        _colour: 0.75,
        _uneven_light: 0.25,
        _blur: 0.22,
        _sharpen: 0.3,
        _noise: 0.25,
        _jpeg: 0.1,
    }
    return _by_chance(sample, effects, random)


def random_colours(sample: Sample, random: Generator) -> Sample:
    return _by_chance(sample, {_colour: 0.75} | _MILD_EFFECTS, random)


def random_exposure(sample: Sample, random: Generator) -> Sample:
    """It keeps the hues, by which tissues differ."""
    return _by_chance(sample, {_tone: 0.7} | _MILD_EFFECTS, random)


def random_microscope(sample: Sample, random: Generator) -> Sample:
    sample = _bare_glass(sample, random) if random.random() < 0.3 else sample
    return _by_chance(sample, {_colour: 0.8, _blur: 0.15, _sharpen: 0.2, _noise: 0.2}, random)


def random_scanner(sample: Sample, random: Generator) -> Sample:
    return _by_chance(sample, {_tone: 0.7, _blur: 0.1, _sharpen: 0.15, _noise: 0.2}, random)


def _by_chance(sample: Sample, chances: Mapping[_Effect, float], random: Generator) -> Sample:
    image = sample.image
    for effect, chance in chances.items():
        if random.random() < chance:
            image = effect(image, random)
    return sample._replace(image=image)


def _tone(image: np.ndarray, random: Generator) -> np.ndarray:
    curve = random.uniform(0.8, 1.25) * _LEVELS ** np.exp(random.uniform(-0.3, 0.3))
    return cv2.LUT(image, (255 * curve).clip(0, 255).astype(np.uint8))


def _hair(image: np.ndarray, random: Generator) -> np.ndarray:
    height, width = image.shape[:2]
    drawn, along = image.copy(), np.linspace(0, 1, 16)[:, None]
    colour = (random.uniform(10, 150) * np.array([1, 0.75, 0.55])).tolist()
    thickness = 1 + (random.random() < 0.3)
    for _ in range(random.integers(2, 20 // thickness)):
        start, bend, end = random.uniform(-0.2, 1.2, (3, 2)) * (width, height)
        curve = (1 - along) ** 2 * start + 2 * along * (1 - along) * bend + along**2 * end
        cv2.polylines(drawn, [curve.astype(np.int32)], False, colour, thickness, cv2.LINE_AA)
    opacity = random.uniform(0.4, 1)
    return cv2.addWeighted(drawn, opacity, image, 1 - opacity, 0)


def _ink(image: np.ndarray, random: Generator) -> np.ndarray:
    """A surgeon's violet marker: dots, or part of a ring."""
    size = np.array(image.shape[1::-1])
    centre, radii = size * random.uniform(0.4, 0.6, 2), size * random.uniform(0.15, 0.48)
    marks, width = (
        np.zeros(image.shape[:2], np.uint8),
        int(size[0] * random.uniform(0.015, 0.06)) + 1,
    )
    sweep = random.uniform(60, 330) if random.random() < 0.5 else 10
    for start in random.uniform(0, 360, random.integers(1, 3 if sweep > 10 else 7)):
        ring = centre.astype(int).tolist(), (radii * random.uniform(0.9, 1.1)).astype(int).tolist()
        cv2.ellipse(marks, *ring, 0, start, start + sweep * random.random(), (255,), width)
    blotchy = cv2.GaussianBlur(marks, (0, 0), 1.2) * random.uniform(0.5, 1, marks.shape)
    absorbed = random.uniform(0.25, 0.85) * np.array([random.uniform(0.6, 0.9), 1, 0.3]) / 255
    return (image * (1 - blotchy[..., None] * absorbed)).astype(np.uint8)


def _colour(image: np.ndarray, random: Generator) -> np.ndarray:
    saturation = random.uniform(0.65, 1.4)
    mixing = saturation * np.eye(3) + (1 - saturation) * _LUMA + random.normal(0, 0.015, (3, 3))
    mean = np.array(cv2.mean(image)[:3]) / 255
    contrasted = ((_LEVELS - mean) * random.uniform(0.7, 1.35) + mean).clip(0, 1)
    gamma = np.exp(random.uniform(-0.3, 0.3))
    gain = random.uniform(0.75, 1.25) * random.uniform(0.88, 1.12, 3)
    curves = (255 * gain * contrasted**gamma).clip(0, 255).astype(np.uint8)
    return cv2.LUT(cv2.transform(image, mixing), curves[None])


def _shade(image: np.ndarray, gain: np.ndarray) -> np.ndarray:
    levels = cv2.resize((gain * 128).astype(np.uint8), image.shape[1::-1])
    return cv2.multiply(image, cv2.merge([levels] * 3), scale=1 / 128)


def _uneven_light(image: np.ndarray, random: Generator) -> np.ndarray:
    return _shade(image, cv2.resize(random.uniform(0.75, 1.15, (3, 3)), (24, 24)))


def _dark_corners(sample: Sample, random: Generator) -> Sample:
    height, width = sample.mask.shape
    x, y = (np.linspace(-side, side, side) / np.hypot(width, height) for side in (width, height))
    radius = np.hypot(x + random.uniform(-0.06, 0.06), y[:, None] + random.uniform(-0.06, 0.06))
    darkness = ((radius - random.uniform(0.65, 0.92)) / random.uniform(0.02, 0.25)).clip(0, 1)
    gain = 1 - darkness * min(1, random.uniform(0.6, 1.2))
    return sample._replace(image=_shade(sample.image, gain), mask=sample.mask * (gain > 0.2))


def _bare_glass(sample: Sample, random: Generator) -> Sample:
    """Leave a strand or a shore of tissue, as in fat. Against glass, any tissue looks dark."""
    knots = random.normal(size=random.integers(2, 5, 2)).astype(np.float32)
    field = cv2.resize(knots, sample.mask.shape[::-1], interpolation=cv2.INTER_CUBIC)
    inland = (field - np.median(field)) / (np.hypot(*np.gradient(field)) + 1e-6)  # in pixels
    depth = random.uniform(2, 14) - abs(inland) if random.random() < 0.6 else inland
    kept = (depth / 1.5).clip(0, 1)
    image = sample.image * kept[..., None] + random.uniform(228, 245) * (1 - kept[..., None])
    return sample._replace(image=image.astype(np.uint8), mask=(sample.mask * kept).astype(np.uint8))


def _blur(image: np.ndarray, random: Generator) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), 0.4 + 2.8 * random.random() ** 2)


def _sharpen(image: np.ndarray, random: Generator) -> np.ndarray:
    amount = random.uniform(0.4, 2)
    soft = cv2.GaussianBlur(image, (0, 0), random.uniform(0.7, 2.2))
    return cv2.addWeighted(image, 1 + amount, soft, -amount, 0)


def _noise(image: np.ndarray, random: Generator) -> np.ndarray:
    grain = random.integers(0, 256, image.shape[:2], np.uint8)
    strength = random.uniform(0.01, 0.07)
    return cv2.addWeighted(image, 1, cv2.merge([grain] * 3), strength, -127.5 * strength)


def _jpeg(image: np.ndarray, random: Generator) -> np.ndarray:
    quality = int(random.integers(30, 90))
    _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))


_MILD_EFFECTS: dict[_Effect, float] = {_uneven_light: 0.2, _blur: 0.1, _sharpen: 0.15, _noise: 0.15}
