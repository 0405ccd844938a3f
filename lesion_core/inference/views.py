"""The parts of an image that a network is shown."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lesion_core.inference.margins import content_box
from lesion_core.types.geometry import Box, Size
from lesion_core.types.image import RgbImage, resize

# Decodes a reduced image again, to at least the given size.
Sharper = Callable[[Size], RgbImage]

MARGIN_PASSES = 3  # a page's margins may hold a viewer's bars
_MAX_ENLARGEMENT = 1.5


class View(NamedTuple):
    pixels: np.ndarray  # at the network's input size
    covers: Box  # in the original image's pixels


@dataclass
class Viewer:
    """Makes views of `size`. `image` is replaced by a sharper one when a view needs it."""

    image: RgbImage
    size: Size
    sharper: Sharper | None = None

    def whole(self) -> View:
        return View(self.image.resized(self.size), self.image.size.frame)

    def without_margins(self) -> View:
        view = self.whole()
        for _ in range(MARGIN_PASSES):
            if (content := content_box(view.pixels)) == self.size.frame:
                break
            view = self.of(content.mapped(self.size.frame, view.covers))
        return view

    def of(self, window: Box) -> View:
        pixels, covers = self.image.crop(window)
        stored = Size.of(self.image.pixels.shape)
        enlargement = (self.size.frame.area / Size.of(pixels.shape).frame.area) ** 0.5
        if self.sharper and enlargement > _MAX_ENLARGEMENT and stored != self.image.size:
            self.image = self.sharper(stored.scaled(enlargement))
            pixels, covers = self.image.crop(window)
        return View(resize(pixels, self.size), covers)
