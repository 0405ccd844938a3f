"""The report's pictures: contours alone, so that the tissue stays visible."""

from pathlib import Path

import cv2
import numpy as np

from lesion_core.io.images import decode
from lesion_core.io.labels.masks import class_colour
from lesion_core.types.geometry import Box, Size
from lesion_core.types.image import resize
from lesion_core.types.masks import mask_box
from lesion_edge.evaluation.lesions import Lesions

REFERENCE_COLOUR, PREDICTION_COLOUR = (0, 229, 255), (255, 214, 0)
_SHADOW = (10, 20, 40)
_SIDE, _MOST_ZOOM, _MARGIN = 400, 3, 1.6


def draw_case(image: Path, predicted: Lesions, reference: Lesions, by_class: bool) -> np.ndarray:
    """Enlarged around the lesions. `by_class` puts the reference left of the prediction."""
    rgb = decode(image, Size(_SIDE * _MOST_ZOOM, _SIDE * _MOST_ZOOM)).rgb()
    around = mask_box(predicted.label_map.mask | reference.label_map.mask)
    pixels, window = rgb.crop(_window(around, rgb.size))
    shown = rgb.scale.undistorted(Size(round(window.width), round(window.height)))
    canvas = resize(pixels, shown.scaled(_SIDE / max(shown)))
    if by_class:
        return np.hstack([_outlined(canvas, side, window) for side in (reference, predicted)])
    with_reference = _outlined(canvas, reference, window, REFERENCE_COLOUR)
    return _outlined(with_reference, predicted, window, PREDICTION_COLOUR)


def _window(around: Box, size: Size) -> Box:
    """Of the image's own shape."""
    needed = _MARGIN * max(around.width / size.width, around.height / size.height)
    width, height = (side * min(1, max(needed, 1 / _MOST_ZOOM)) for side in size)
    x, y = Box.around(around.centre, width, height)[:2]
    x, y = min(max(x, 0), size.width - width), min(max(y, 0), size.height - height)
    return size.frame if around.is_empty else Box(x, y, width, height)


def _outlined(
    pixels: np.ndarray, lesions: Lesions, window: Box, colour: tuple[int, int, int] | None = None
) -> np.ndarray:
    canvas, scale = pixels.copy(), np.divide(Size.of(pixels.shape), window[2:])
    for value, box, mask in lesions.instances:
        borders = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        offset = np.subtract(box[:2], window[:2]) + 0.5
        lines = [((border + offset) * scale).astype(np.int32) for border in borders]
        cv2.polylines(canvas, lines, True, _SHADOW, 2, cv2.LINE_AA)
        cv2.polylines(canvas, lines, True, colour or class_colour(value), 1, cv2.LINE_AA)
    return canvas
