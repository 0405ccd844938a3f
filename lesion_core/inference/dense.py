"""The dense pipeline: a network that scores every pixel."""

import math

import cv2
import numpy as np

from lesion_core.inference.base import Pipeline, Segmentation
from lesion_core.inference.confidence import certainty
from lesion_core.inference.gate import is_present
from lesion_core.inference.regions import Region, confine, find_regions
from lesion_core.inference.tiles import blend_tiles
from lesion_core.types.geometry import Box, Size
from lesion_core.types.image import RgbImage, resize

BOXED_SIZE = Size(128, 128)
# Skin shown on each side of a given box, as a share of the box.
_CONTEXT = 0.3
# How far a learnt outline may leave its box, which a hand may have drawn too tight.
_LEEWAY = 0.12
# No network is trained on a covered lens, and a black frame looks like one large lesion.
_BLANK_LEVELS = 1.5
_SURE = 10


def surroundings(box: Box) -> Box:
    return box.padded(box.width * _CONTEXT, box.height * _CONTEXT)


def _enlarged(logits: np.ndarray, size: Size) -> np.ndarray:
    """Cubic, because straight lines between coarse logits would show as corners at full size."""
    return cv2.resize(logits[0, 0], size, interpolation=cv2.INTER_CUBIC)


class DensePipeline(Pipeline):
    def _find(self, picture: RgbImage) -> Segmentation:
        size = picture.size
        logits, presence = self._logits(picture)
        regions = self._regions(logits, size.frame, size)
        found = regions and is_present(presence, regions[0].box, size, self.spec.post_processing)
        return Segmentation(size, regions if found else [], certainty=certainty(logits[::2, ::2]))

    def _outline(self, picture: RgbImage, boxes: list[Box]) -> Segmentation:
        outlined = [self._inside(picture, box) for box in boxes]
        regions = [region for regions, _ in outlined for region in regions]
        return Segmentation(
            picture.size, regions, certainty=min((c for _, c in outlined), default=0)
        )

    def _inside(self, picture: RgbImage, box: Box) -> tuple[list[Region], float]:
        """Whoever gives a box says that there is a lesion, so the gate is not asked."""
        pixels, covers = picture.crop(surroundings(box))
        if "boxed" in self.graphs:
            corners = np.array([box.mapped(covers, BOXED_SIZE.frame).corners], np.float32)
            outputs = self.graphs["boxed"](image=resize(pixels, BOXED_SIZE)[None], box=corners)
            logits = _enlarged(outputs["logits"], BOXED_SIZE)
            box = box.padded(box.width * _LEEWAY, box.height * _LEEWAY)
        else:
            logits, _ = self._logits(RgbImage(pixels, Size(*map(round, covers[2:]))))
        logits = confine(logits, box.mapped(covers, Size.of(logits.shape).frame))
        return self._regions(logits, covers, picture.size), certainty(logits[::2, ::2])

    def _regions(self, logits: np.ndarray, covers: Box, size: Size) -> list[Region]:
        rules = self.spec.post_processing
        smallest = rules.min_area * self.spec.input_size.frame.area
        return find_regions(logits, covers, size, rules, smallest)

    def _logits(self, picture: RgbImage) -> tuple[np.ndarray, float]:
        """With the gate's answer. Each tile has a gate of its own, which is applied here."""
        size = self.spec.input_size
        if not self.spec.tile_scale:
            return self._run(picture.resized(size))
        scaled = picture.resized(picture.size.scaled(self.spec.tile_scale))
        return blend_tiles(scaled, size, self._run_tile), math.inf

    def _run_tile(self, image: np.ndarray) -> np.ndarray:
        logits, presence = self._run(image)
        return np.minimum(logits, max(presence, -_SURE))  # a finite value, which blends

    def _run(self, image: np.ndarray) -> tuple[np.ndarray, float]:
        outputs = self.graphs["network"](image=image[None])
        logits = _enlarged(outputs["logits"], self.spec.input_size)
        if cv2.meanStdDev(image)[1].max() < _BLANK_LEVELS:
            return logits, -math.inf
        return logits, outputs["presence"].item() if "presence" in outputs else math.inf
