"""Many images with their labels on one sheet, to see at a glance that they line up."""

import math
from collections.abc import Sequence
from io import BytesIO

import cv2
import numpy as np
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo

from lesion_core.data.labelled import Labelled
from lesion_core.data.photos import CONTACT_SHEET_MARK
from lesion_core.io.images import read_rgb
from lesion_core.io.labels.masks import class_colour
from lesion_core.types.geometry import Size
from lesion_core.types.image import resize
from lesion_core.types.label_map import IGNORED, LESION, LesionClass

_MOST, _COLUMNS, _SIDE, _CAPTION = 36, 6, 224, 18
_CELL = _SIDE + 4


def contact_sheet(items: Sequence[Labelled], classes: Sequence[LesionClass]) -> bytes:
    """A PNG, of images spread evenly over `items`. Several classes get a legend at its foot."""
    shown = items[:: math.ceil(len(items) / _MOST)]
    tiles = [_tile(item) for item in shown]
    columns, height = min(_COLUMNS, len(shown)), max(len(tile) for tile in tiles) + _CAPTION
    legend = [] if tuple(classes) == (LESION,) else classes
    foot = math.ceil(len(shown) / columns) * height
    sheet = Image.new("RGB", (columns * _CELL, foot + math.ceil(len(legend) / columns) * _CAPTION))
    pen = ImageDraw.Draw(sheet)
    for number, (item, tile) in enumerate(zip(shown, tiles, strict=True)):
        x, y = number % columns * _CELL, number // columns * height
        sheet.paste(Image.fromarray(tile), (x, y))
        pen.text((x + 2, y + len(tile) + 2), _caption(item.image.name))
    for number, (value, name) in enumerate(legend):
        x, y = number % columns * _CELL, foot + number // columns * _CAPTION
        pen.rectangle((x + 2, y + 2, x + 14, y + 14), class_colour(value))
        pen.text((x + 20, y + 2), _caption(name))
    (notes := PngInfo()).add_text("Software", CONTACT_SHEET_MARK)
    sheet.save(content := BytesIO(), "PNG", compress_level=1, pnginfo=notes)
    return content.getvalue()


def _caption(text: str) -> str:
    return text[-34:].encode("ascii", "replace").decode()


def _tile(item: Labelled) -> np.ndarray:
    image = read_rgb(item.image, Size(_SIDE, _SIDE))
    size = image.size.scaled(_SIDE / max(image.size))
    tile = resize(image.pixels, size)
    if not item.label.has_outlines:
        for value, box in item.class_boxes():
            placed = [round(side) for side in box.mapped(image.size.frame, size.frame)]
            cv2.rectangle(tile, placed, class_colour(value))
        return tile
    label_map = item.label_map().transformed(lambda layer: _nearest(layer, size))
    if label_map.ignored is not None:
        tile[label_map.ignored] = (tile[label_map.ignored] + np.array(class_colour(IGNORED))) // 2
    for lesion in label_map.lesions():
        outlines, _ = cv2.findContours(
            lesion.mask.view(np.uint8),
            cv2.RETR_LIST,
            cv2.CHAIN_APPROX_SIMPLE,
            offset=(int(lesion.box.x), int(lesion.box.y)),
        )
        cv2.polylines(tile, outlines, True, class_colour(lesion.value))
    return tile


def _nearest(layer: np.ndarray, size: Size) -> np.ndarray:
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for old, new in zip(layer.shape, size[::-1], strict=True)
    )
    return layer[rows[:, None], columns]
