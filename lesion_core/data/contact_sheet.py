"""One picture of many images with their labels, to see at a glance that they line up."""

import math
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo

from lesion_core.data.labelled import Labelled
from lesion_core.io.files import signature
from lesion_core.io.images import read_rgb
from lesion_core.types.geometry import Size
from lesion_core.types.image import resize

_MOST, _COLUMNS, _SIDE, _CAPTION = 36, 6, 224, 18
_MARK = "lesion-data check"
_LINE = (0, 229, 255)


def contact_sheet(items: Sequence[Labelled]) -> bytes:
    """A PNG, of images spread evenly over `items`."""
    shown = items[:: math.ceil(len(items) / _MOST)]
    tiles = [_tile(item) for item in shown]
    columns, height = min(_COLUMNS, len(shown)), max(len(tile) for tile in tiles) + _CAPTION
    sheet = Image.new("RGB", (columns * (_SIDE + 4), math.ceil(len(shown) / columns) * height))
    for number, (item, tile) in enumerate(zip(shown, tiles, strict=True)):
        x, y = number % columns * (_SIDE + 4), number // columns * height
        sheet.paste(Image.fromarray(tile), (x, y))
        caption = item.image.name[-36:].encode("ascii", "replace").decode()
        ImageDraw.Draw(sheet).text((x + 2, y + len(tile) + 2), caption)
    (notes := PngInfo()).add_text("Software", _MARK)
    sheet.save(content := BytesIO(), "PNG", compress_level=1, pnginfo=notes)
    return content.getvalue()


def is_contact_sheet(path: Path) -> bool:
    return _MARK.encode() in signature(path)


def _tile(item: Labelled) -> np.ndarray:
    picture = read_rgb(item.image, Size(_SIDE, _SIDE))
    size = picture.size.scaled(_SIDE / max(picture.size))
    tile = resize(picture.pixels, size)
    if item.label.has_outlines:
        mask = (resize(item.mask() * np.uint8(255), size) > 127).view(np.uint8)
        outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        return cv2.polylines(tile, outlines, True, _LINE)
    for box in item.boxes():
        cv2.rectangle(tile, [round(n) for n in box.mapped(picture.size.frame, size.frame)], _LINE)
    return tile
