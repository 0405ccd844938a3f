"""Results drawn over the photo."""

import base64
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from lesion_core.io.images import decode
from lesion_core.io.labels.masks import class_colour
from lesion_core.io.sources import ImageSource
from lesion_core.types.geometry import Size
from lesion_core.types.image import Image, resize
from lesion_core.types.label_map import LESION
from lesion_core.types.segmentation import Segmentation

# A light line on a dark one shows on any skin, and needs no colour vision.
_SHADOW = (10, 20, 40)
_FRACTION_BITS = 4
_CLASS_OPACITY = 0.25
_MAX_SAVED_PIXELS = 65e6
# Okabe and Ito's, which differ for colour-blind people too.
MISSED_COLOUR, EXTRA_COLOUR, SHARED_COLOUR = (0, 114, 178), (230, 159, 0), (255, 255, 255)
CONFUSED_COLOUR = (204, 121, 167)


def draw_overlay(image: ImageSource, result: Segmentation) -> np.ndarray:
    """An RGB copy of `image` with each lesion's outline. `image` may be a reduced copy.

    Several classes get their own colours. Pixels that are not square are made so.
    """
    decoded = decode(image)
    pixels = decoded.rgb().pixels
    size = decoded.scale.undistorted(Size.of(pixels.shape))
    canvas = pixels.copy() if size == Size.of(pixels.shape) else resize(pixels, size)
    draw_outlines(canvas, result)
    return canvas


def saved_overlay(image: ImageSource, result: Segmentation) -> bytes:
    """The overlay as a JPEG. A huge photo is halved, and a JPEG is then never decoded whole."""
    if result.size.frame.area > _MAX_SAVED_PIXELS:
        half = Size(*(max(1, side // 2) for side in result.size))
        image = decode(image, half)
        if Size.of(image.values.shape) == image.size:
            image = Image(image.rgb().resized(half), image.size, scale=image.scale)
    return encode_jpeg(draw_overlay(image, result))


def draw_outlines(canvas: np.ndarray, result: Segmentation) -> None:
    """In place, on the whole image as RGB of any size."""
    size, has_classes, outlines = Size.of(canvas.shape), len(result.classes) > 1, {}
    for value in sorted({region.lesion_class.value for region in result.regions}):
        own = replace(result, regions=[r for r in result.regions if r.lesion_class.value == value])
        colour = class_colour(value if has_classes else LESION.value)
        outlines[colour] = [
            ((points - 0.5) * 2**_FRACTION_BITS).astype(np.int32)
            for points in trace_outlines(own, size)
        ]
        if has_classes:  # neighbours share a border, which alone would not say which is which
            classes = cv2.resize(
                result.label_map.classes, size, interpolation=cv2.INTER_NEAREST_EXACT
            )
            tint(canvas, classes == value, colour, _CLASS_OPACITY)
    width = max(1, round(max(size) / 500))
    strokes = [(_SHADOW, 2 * width, lines) for lines in outlines.values()]
    strokes += [(colour, width, lines) for colour, lines in outlines.items()]
    for colour, thickness, lines in strokes:
        cv2.polylines(canvas, lines, True, colour, thickness, cv2.LINE_AA, _FRACTION_BITS)


def trace_outlines(result: Segmentation, size: Size | None = None) -> list[np.ndarray]:
    """The borders of lesions and holes as x, y points, in the image resized to `size`."""
    scale, outlines = np.divide(size or result.size, result.size), []
    for region in result.regions:
        pixels = region.mask.view(np.uint8)
        for border in cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
            points = cv2.approxPolyDP(border, max(0.6, 0.3 / scale.max()), True)[:, 0]
            outlines.append((points + 0.5 + region.box[:2]) * scale)
    return outlines


def draw_errors(
    pixels: np.ndarray,
    predicted: np.ndarray,
    reference: np.ndarray,
    confused: np.ndarray | None = None,
) -> np.ndarray:
    """Over RGB `pixels` of any size: missed in blue, extra in orange, a wrong class in pink."""
    predicted, reference = (_resized_mask(m, Size.of(pixels.shape)) for m in (predicted, reference))
    canvas = pixels.copy()
    tint(canvas, predicted & reference, SHARED_COLOUR, 0.25)
    tint(canvas, reference & ~predicted, MISSED_COLOUR)
    tint(canvas, predicted & ~reference, EXTRA_COLOUR)
    if confused is not None:
        tint(canvas, _resized_mask(confused, Size.of(pixels.shape)), CONFUSED_COLOUR)
    return canvas


def _resized_mask(mask: np.ndarray, size: Size) -> np.ndarray:
    return resize(mask.view(np.uint8) * np.uint8(255), size) > 127


def tint(
    canvas: np.ndarray, where: np.ndarray, colour: Sequence[int], opacity: float = 0.8
) -> None:
    blend = np.column_stack([(1 - opacity) * np.eye(3), opacity * np.array(colour)])
    cv2.copyTo(cv2.transform(canvas, blend), where.view(np.uint8), canvas)


def encode_jpeg(pixels: np.ndarray, quality: int = 90) -> bytes:
    """Pixels only: none of a photo's metadata travels with them."""
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def data_url(pixels: np.ndarray) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(encode_jpeg(pixels, 85)).decode()}"
