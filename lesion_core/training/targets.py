"""What a network is taught to draw. From boxes, only boxes get through: no pixel of any mask."""

from collections.abc import Callable
from functools import cache

import numpy as np

from lesion_core.data import Labelled
from lesion_core.inference.detection import Detection
from lesion_core.inference.refinement import refine
from lesion_core.inference.regions import paint
from lesion_core.nets.convcrf import ConvCRF
from lesion_core.spec.model import Refinement
from lesion_core.training.methods import Method
from lesion_core.types.ellipses import draw_ellipses
from lesion_core.types.geometry import Box, Size
from lesion_core.types.image import RgbImage, resize

# An image's label as coverage from 0 to 255, at the given size.
Target = Callable[[Labelled, RgbImage, Size], np.ndarray]

_crf = cache(lambda: ConvCRF().graph())


def target_of(method: Method) -> Target:
    if method.labels == "masks":
        return _mask
    return _weak_outlines if method.pipeline == "dense" else _ellipses


def _mask(item: Labelled, picture: RgbImage, size: Size) -> np.ndarray:
    return resize(item.mask() * np.uint8(255), size)


def _ellipses(item: Labelled, picture: RgbImage, size: Size) -> np.ndarray:
    return draw_ellipses(_boxes(item, picture, size), size) * np.uint8(255)


def _weak_outlines(item: Labelled, picture: RgbImage, size: Size) -> np.ndarray:
    """What the weak branch, which has no learnt weights, outlines in each box."""
    shrunk = RgbImage.from_array(picture.resized(size))
    found = (Detection(box.snapped().clipped(size), 1) for box in _boxes(item, picture, size))
    regions = [refine(shrunk, box, Refinement(), _crf()).region("crf") for box in found]
    return paint(regions, size) * np.uint8(255)


def _boxes(item: Labelled, picture: RgbImage, size: Size) -> list[Box]:
    return [box.mapped(picture.size.frame, size.frame) for box in item.boxes()]
