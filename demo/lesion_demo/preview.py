"""A photo at the size of a card, and the outlines to draw over it."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple
from uuid import uuid4

import cv2
import numpy as np

from lesion_edge import Image, Segmentation, class_colour, data_url, trace_outlines


class Outline(NamedTuple):
    """One lesion, in a preview's pixels."""

    borders: list[np.ndarray]
    colour: str

    @property
    def svg_path(self) -> str:
        lines = (" ".join(f"{x:.1f},{y:.1f}" for x, y in each.tolist()) for each in self.borders)
        return "".join(f"M{line}Z" for line in lines)

    @property
    def top(self) -> list[float]:
        """Where its number goes. Its centre may lie in another lesion, which it surrounds."""
        points = np.concatenate(self.borders)
        return points[points[:, 1].argmin()].tolist()


class Preview:
    """Its pixels are square. They travel inside the page, so no address ever points at them."""

    def __init__(self, decoded: Image, side: int) -> None:
        undistorted = decoded.scale.undistorted(decoded.size)
        self.original, self.size = decoded.size, undistorted.scaled(side / max(undistorted))
        self.factors = np.divide(self.size, self.original)
        self.pixels = decoded.rgb().resized(self.size)
        self.element_id = f"photo-{uuid4().hex}"
        self._outlines: dict[Segmentation, list[Outline]] = {}

    @cached_property
    def url(self) -> str:
        return data_url(self.pixels)

    def outlines(self, result: Segmentation) -> list[Outline]:
        """In the order of `result.lesions`."""
        if result not in self._outlines:
            self._outlines[result] = [
                Outline(
                    trace_outlines(replace(result, regions=[region]), self.size),
                    css_colour(class_colour(region.lesion_class.value)),
                )
                for region in sorted(result.regions, key=lambda region: -region.area)
            ]
        return self._outlines[result]

    def mask(self, result: Segmentation) -> np.ndarray:
        mask = np.zeros(self.size[::-1], np.uint8)
        for outline in self.outlines(result):
            fixed_point = [(16 * (points - 0.5)).astype(np.int32) for points in outline.borders]
            cv2.fillPoly(mask, fixed_point, (1,), shift=4)
        return mask.view(bool)


def css_colour(rgb: tuple[int, int, int]) -> str:
    return f"#{bytes(rgb).hex()}"
