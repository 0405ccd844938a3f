"""Synthetic objects with exact masks, which teach a promptable model lesions that it has not seen.

A flat object differs from its surroundings in colour and texture, as an ulcer does. A raised one
may differ in shading alone, as a nodule does. Both are filled with the training images' textures.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from lesion_core.training.augment.sample import Sample, log_uniform, random_flips
from lesion_core.types.geometry import Box, Size
from lesion_core.types.image import resize

_ANGLES = np.linspace(0, 2 * np.pi, 96, endpoint=False)
_HARMONICS = np.arange(2, 20)[:, None]
_SUBPIXEL_BITS = 4
_DISTANT, _ON_BODY = 0.45, 0.6  # an extent; and the fraction of such objects with a backdrop
_SLENDER = 0.2  # of the shapes, which may also be bent


def synthetic_object(
    size: Size, extent: float, random: Generator, other: Callable[[], Sample]
) -> Sample:
    """A scene around one object, which spans about the fraction `extent` of it."""
    scene = _Scene(size, random, other)
    is_raised, diameter = random.random() < 0.5, extent * size.width
    draw = scene.draw_raised if is_raised else scene.draw_flat
    for _ in range(random.integers(1, 4) if is_raised else random.integers(0, 2)):
        # Large ones show as folds and edges, and small ones as neighbours.
        own = log_uniform(random, 0.5 * extent, 1.8) * size.width
        direction = np.exp(2j * np.pi * random.random()) * own * random.uniform(0.3, 0.8)
        centre = random.uniform(0.2, 0.8, 2) * size + (direction.real, direction.imag)
        draw(scene.shape(centre, own, roughness=0.1), own)
    spread = (1 - extent) / 2 if extent < _DISTANT else 0.3 if random.random() < 0.2 else 0.03
    centre = (0.5 + random.uniform(-spread, spread, 2)) * size
    mask = scene.shape(centre, diameter, roughness=0.17 if is_raised else 0.3)
    if extent < _DISTANT and random.random() < _ON_BODY:
        scene.draw_backdrop(centre, diameter)
    draw(mask, diameter)
    image, mask = scene.finished(mask)
    return Sample(image, mask, (mask > 127).view(np.uint8))


@dataclass
class _Scene:
    size: Size
    random: Generator
    other: Callable[[], Sample]

    def __post_init__(self) -> None:
        red = self.random.uniform(110, 225)
        tissue = red * np.cumprod(
            [1, self.random.uniform(0.45, 0.9), self.random.uniform(0.7, 1.05)]
        )
        self.colour = tissue if self.random.random() < 0.85 else self.random.uniform(50, 210, 3)
        self.light = self.random.normal(size=2)
        self.pixels = self._texture(self.colour, log_uniform(self.random, 6, 28))

    def shape(self, centre: np.ndarray, diameter: float, roughness: float) -> np.ndarray:
        """Coverage from 0 to 1: an ellipse with a wavy border, perhaps with lobes."""
        random, mask = self.random, np.zeros(self.size[::-1], np.uint8)
        outlines: list[np.ndarray] = []
        for lobe in range(random.choice([1, 1, 1, 2, 3])):
            amplitudes = random.normal(size=_HARMONICS.shape) * (2 / _HARMONICS) ** random.uniform(
                1.2, 2.4
            )
            phases = random.uniform(0, 2 * np.pi, _HARMONICS.shape)
            waves = (amplitudes * np.cos(_HARMONICS * _ANGLES + phases)).sum(0)
            outline = np.exp(random.uniform(0.15, 1) * roughness * waves + 1j * _ANGLES)
            width, bend = random.uniform(0.5, 1), 0.0
            if random.random() < _SLENDER:
                width, bend = random.uniform(0.22, 0.55), random.normal(0, 0.35)
            outline = outline.real + 1j * (outline.imag * width + bend * outline.real**2)
            outline *= np.exp(2j * np.pi * random.random())
            if lobe:
                outline = random.choice(outlines[0]) * 0.75 + outline * random.uniform(0.35, 0.8)
            outlines.append(outline)
        points = np.stack([np.real(outlines), np.imag(outlines)], -1)
        low, high = points.min((0, 1)), points.max((0, 1))
        points = (points - (low + high) / 2) / (high - low) * diameter + centre
        for outline in (points * 2**_SUBPIXEL_BITS).astype(np.int32):
            cv2.fillPoly(mask, [outline], (255,), cv2.LINE_AA, _SUBPIXEL_BITS)
        return mask / np.float32(255)

    def draw_backdrop(self, centre: np.ndarray, diameter: float) -> None:
        """Around a limb that bears the object. It stands out more, yet a click means the object."""
        random = self.random
        span = max(3 * diameter, self.size.width * log_uniform(random, 0.35, 1.3))
        body = self.shape(centre + random.normal(0, 0.12, 2) * span, span, roughness=0.15)
        colour = random.uniform(0, 255) + random.normal(0, 40, 3)
        self._lay(self._texture(colour.clip(0, 255), log_uniform(random, 5, 50)), 1 - body)
        if random.random() < 0.3:  # padded to a square
            self.pixels[int(random.uniform(centre[1] + diameter, 2 * self.size.height)) :] = 0

    def draw_flat(self, mask: np.ndarray, diameter: float) -> None:
        random = self.random
        if random.random() < 0.7:  # a rim, which is no part of the object
            halo = _blurred(mask, diameter * random.uniform(0.04, 0.2)) + 0.15 * self._noise(6)
            opacity = ((halo - random.uniform(0.1, 0.3)) * log_uniform(random, 2, 10)).clip(0, 1)
            self._lay(
                self._texture(self._near(self.colour, 15, 80), log_uniform(random, 6, 24)), opacity
            )
        colour = self._near(self.colour, 25, 130)
        fill = self._texture(colour, log_uniform(random, 7, 36))
        for _ in range(random.integers(0, 3)):  # patches of other tissue
            patch = (
                (self._noise(random.integers(4, 14)) - random.random()) * log_uniform(random, 1, 6)
            ).clip(0, 1)
            shifted = cv2.add(fill, (*(self._near(colour, 20, 110) - colour), 0))
            fill = cv2.blendLinear(shifted, fill, patch, 1 - patch)
        # Its colour may spread into the surroundings, as inflammation does.
        self._lay(fill, (self._edge(mask, diameter) * random.uniform(1, 1.8)).clip(max=1))
        if random.random() < 0.3:  # sunken, so that its wall is in shadow
            self._shade(1 - mask * (1 - self._shadow(mask, diameter)) * random.uniform(0.3, 0.9))

    def draw_raised(self, mask: np.ndarray, diameter: float) -> None:
        random = self.random
        attached = (0.6 + 0.6 * self._noise(3)).clip(0.1, 1)  # where it merges with its base, less
        self._shade(1 - self._shadow(mask, diameter) * attached * random.uniform(0.15, 0.95))
        depth = cv2.distanceTransform((mask > 0.5).view(np.uint8), cv2.DIST_L2, 3)
        slope = np.exp(
            -depth.clip(max=diameter) / np.float32(diameter * log_uniform(random, 0.04, 0.25))
        )
        bumps = (
            self._noise(random.integers(5, 18)) * random.uniform(0, 0.25) * (random.random() < 0.6)
        )
        height = _blurred(1 - slope + bumps, diameter * 0.02)
        gradients = (
            cv2.Sobel(height, cv2.CV_32F, 1 - axis, axis) * float(self.light[axis])
            for axis in (0, 1)
        )
        lit = np.tanh(sum(gradients) * np.float32(diameter * 0.012)) * random.uniform(0.03, 0.3)
        gain = random.uniform(0.9, 1.3) * (
            1 + lit + bumps / 3 - slope * attached * random.uniform(0, 0.4)
        )
        fill = self._texture(self._near(self.colour, 4, 50), log_uniform(random, 5, 20))
        self._lay(fill * gain[..., None].astype(np.float32), self._edge(mask, diameter))

    def finished(self, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As a camera shows it: uneven light, glints, perhaps a black border, and few pixels."""
        random = self.random
        self._shade(np.exp(self._noise(3) * np.float32(random.uniform(0, 0.45))).clip(max=1.25))
        if random.random() < 0.5:
            glints = self._noise(random.integers(25, 70)) + 0.6 * self._noise(5)
            self._lay(
                np.full_like(self.pixels, 250), ((glints - random.uniform(2.1, 3.2)) * 4).clip(0, 1)
            )
        if random.random() < 0.12:
            centre = random.uniform(0.3, 0.7, 2) * self.size
            field = self.shape(centre, self.size.width * random.uniform(0.9, 1.4), roughness=0)
            self._shade(field)
            mask = mask * field
        image = cv2.convertScaleAbs(np.maximum(self.pixels, 0))
        if random.random() < 0.35:
            image = resize(
                resize(image, self.size.scaled(log_uniform(random, 0.18, 0.8))), self.size
            )
        return image, cv2.convertScaleAbs(mask, alpha=255)

    def _texture(self, colour: np.ndarray, contrast: float) -> np.ndarray:
        random, source = self.random, self.other()
        side = min(min(source.size), self.size.width * log_uniform(random, 0.5, 2.5))
        left, top = random.random(2) * np.subtract(source.size, side)
        pixels = cv2.resize(source.image[Box(left, top, side, side).slices], self.size)
        pixels = np.ascontiguousarray(pixels[:: random_flips(random)[0]]).astype(np.float32)
        mean, deviation = cv2.meanStdDev(pixels)
        mixing = (np.eye(3) + random.normal(0, 0.07, (3, 3))) * contrast / (deviation.mean() + 2)
        pixels = cv2.transform(pixels, np.column_stack([mixing, colour - mixing @ mean.ravel()]))
        if random.random() < 0.5:  # granules, which few training images have
            grain = self._noise(random.integers(15, 64)) * np.float32(
                contrast * random.uniform(0.1, 0.6)
            )
            pixels += cv2.merge([grain * np.float32(random.uniform(0.4, 1)), grain, grain])
        return pixels

    def _near(self, colour: np.ndarray, least: float, most: float) -> np.ndarray:
        direction = self.random.normal(0, 0.7, 3) + self.random.normal(-0.2, 1.2)
        step = log_uniform(self.random, least, most) * direction / np.linalg.norm(direction)
        return (colour + step).clip(15, 240)

    def _noise(self, cells: int | np.integer) -> np.ndarray:
        knots = self.random.standard_normal((cells, cells), np.float32)
        return cv2.resize(knots, self.size, interpolation=cv2.INTER_CUBIC)

    def _edge(self, mask: np.ndarray, diameter: float) -> np.ndarray:
        """The object's opacity: its border is sharp in places, and soft in others."""
        softness = (self._noise(4) * 0.6 + self.random.uniform(-0.4, 0.8)).clip(0, 1)
        return mask + softness * (
            _blurred(mask, min(diameter, self.size.width) * log_uniform(self.random, 0.015, 0.07))
            - mask
        )

    def _shadow(self, mask: np.ndarray, diameter: float) -> np.ndarray:
        reach = min(diameter, self.size.width) * log_uniform(self.random, 0.015, 0.1)
        shift = np.column_stack([np.eye(2), self.light * reach * 0.7])
        moved = cv2.warpAffine(mask, shift, self.size, borderMode=cv2.BORDER_REPLICATE)
        return _blurred(moved, reach)

    def _lay(self, pixels: np.ndarray, opacity: np.ndarray) -> None:
        self.pixels = cv2.blendLinear(pixels, self.pixels, opacity, 1 - opacity)

    def _shade(self, gain: np.ndarray) -> None:
        self.pixels *= cv2.merge([gain] * 3)


def _blurred(plane: np.ndarray, radius: float) -> np.ndarray:
    """Two box filters, whose time does not grow with the radius."""
    side = 2 * round(radius) + 1
    return cv2.blur(cv2.blur(plane, (side, side)), (side, side))
