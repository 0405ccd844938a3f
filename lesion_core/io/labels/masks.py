"""Masks as image files, and the palette that shows their classes."""

import colorsys
import struct
import zlib
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
import PIL.Image

from lesion_core.io.labels.label_class import Colour
from lesion_core.io.labels.mask_encoding import read_alone
from lesion_core.types.label_map import IGNORED

# The first are told apart from each other, and from skin, blood and mucosa.
_COLOURS: dict[int, Colour] = {
    0: (0, 0, 0),
    1: (0, 229, 255),
    2: (255, 214, 0),
    3: (0, 200, 83),
    4: (213, 0, 249),
    5: (41, 98, 255),
    6: (255, 109, 0),
    IGNORED: (224, 224, 192),  # Pascal VOC's void
}
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GOLDEN_RATIO = 0.618034  # steps of it around the hue circle never land close together


def read_mask(path: Path) -> np.ndarray:
    """Booleans from 0/1, 0/255, palette, colour or alpha. Soft edges split at the midpoint."""
    return read_alone(path).mask


def encode_mask(mask: np.ndarray) -> bytes:
    """A 1-bit PNG: black and white to every reader, and an eighth of the bytes to compress."""
    return encode_packed_mask(np.packbits(mask, axis=1), mask.shape[1])


def encode_packed_mask(rows: np.ndarray, width: int) -> bytes:
    """From eight pixels a byte. Image libraries pack them one by one, five times slower."""
    header = struct.pack(">IIBBBBB", width, len(rows), 1, 0, 0, 0, 0)  # one bit of grey
    unfiltered = np.hstack([np.zeros((len(rows), 1), np.uint8), rows])
    # Runs need no large hash table, and sliding one takes half of the time.
    deflate = zlib.compressobj(1, memLevel=4, strategy=zlib.Z_RLE)
    data = deflate.compress(unfiltered.tobytes()) + deflate.flush()
    chunks = b"IHDR" + header, b"IDAT" + data, b"IEND"
    return _PNG_SIGNATURE + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def encode_label_map(values: np.ndarray) -> bytes:
    """A palette PNG whose indices are the uint8 class values, with 255 for ignored pixels."""
    image = PIL.Image.fromarray(values)
    image.putpalette(_palette())
    image.save(content := BytesIO(), "PNG", compress_level=3)
    return content.getvalue()


def class_colour(value: int) -> Colour:
    """The RGB of a class value, in masks, overlays and contact sheets. No two are the same."""
    if value in _COLOURS:
        return _COLOURS[value]
    rgb = colorsys.hsv_to_rgb(value * _GOLDEN_RATIO % 1, (0.9, 0.6)[value % 2], 0.95)
    red, green, blue = (round(255 * channel) for channel in rgb)
    return red, green, blue


@cache
def _palette() -> bytes:
    return bytes(channel for value in range(256) for channel in class_colour(value))
