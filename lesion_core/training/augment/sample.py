"""A training image with its label, and the resampling that moves them together."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from lesion_core.types.geometry import Box, Size
from lesion_core.types.image import resize

# Beyond this many source pixels a step, linear interpolation would alias.
_MAX_STEP = 1.8


class Sample(NamedTuple):
    image: np.ndarray
    mask: np.ndarray  # uint8 coverage by any lesion, 0 to 255
    classes: np.ndarray  # uint8: 0 for background, a class's position from 1, or `IGNORED`

    @property
    def size(self) -> Size:
        return Size.of(self.mask.shape)

    def cropped(self, window: Box) -> Sample:
        return Sample(*(np.ascontiguousarray(layer[window.slices]) for layer in self))

    def resized(self, size: Size) -> Sample:
        classes = cv2.resize(self.classes, size, interpolation=cv2.INTER_NEAREST_EXACT)
        return Sample(resize(self.image, size), resize(self.mask, size), classes)

    def transposed(self) -> Sample:
        return Sample(*map(cv2.transpose, self))

    def warped(
        self,
        window: Box,
        size: Size,
        angle: float = 0,
        flips: tuple[int, int] = (1, 1),
        border: int = cv2.BORDER_REFLECT,
    ) -> Sample:
        """`window`, rotated about its centre and stretched to `size`. A flip is -1."""
        steps = np.divide(window[2:], size)
        if steps.max() > _MAX_STEP:
            smaller = Size(*np.ceil(self.size / steps.clip(1)).astype(int).tolist())
            if smaller != self.size:
                window, self = window.mapped(self.size.frame, smaller.frame), self.resized(smaller)
        linear = cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2] * flips * window[2:] / size
        offset = np.array(window.centre) - 0.5 - linear @ ((np.array(size) - 1) / 2)
        to_source = np.column_stack([linear, offset])
        interpolations = cv2.INTER_LINEAR, cv2.INTER_LINEAR, cv2.INTER_NEAREST
        return Sample(
            *(
                cv2.warpAffine(layer, to_source, size, None, kind | cv2.WARP_INVERSE_MAP, border)
                for layer, kind in zip(self, interpolations, strict=True)
            )
        )

    def occluded(self, image: np.ndarray, opacity: np.ndarray) -> Sample:
        """With `image` laid over it as background. `opacity` is uint8, 0 to 255."""
        over = opacity.astype(np.float32) / 255
        blended = cv2.blendLinear(image, self.image, over, 1 - over)
        mask = cv2.multiply(self.mask, ~opacity, scale=1 / 255)
        return Sample(blended, mask, self.classes * (opacity < 128))


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def random_flips(random: Generator) -> tuple[int, int]:
    across, down = 2 * random.integers(0, 2, 2) - 1
    return across, down


def jittered(box: Box, scale: float, shift: float, random: Generator) -> Box:
    """Scaled, a little stretched, and moved by up to the fraction `shift` of its sides."""
    stretch = log_uniform(random, 0.87, 1.15)
    width, height = box.width * scale * stretch, box.height * scale / stretch
    centre = box.centre + random.uniform(-shift, shift, 2) * (width, height)
    return Box.around(centre, width, height)
