"""The editor's work on one photo: prompts and brush strokes change one lesion's mask at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from lesion_demo.analysis import blaming
from lesion_demo.preview import Outline, css_colour
from lesion_demo.protocol import EditedLesion, Mask, Prompting, Refusal, Stroke, Upload
from lesion_edge import (
    Box,
    Image,
    LesionClass,
    Region,
    Segmentation,
    Segmenter,
    Size,
    class_colour,
    data_url,
    decode,
    painted,
    trace_outlines,
)

_MAX_SIDE = 4096  # of the pixels that are kept and shown; masks have the original's size
_FRACTION_BITS = 4


class Canvas:
    """An open photo, decoded once for all of its edits."""

    def __init__(self, path: Path, photo: Upload) -> None:
        with blaming(photo, "cannot be used"):
            decoded = decode(path)
        size, rgb = decoded.size.within(_MAX_SIDE), decoded.rgb()
        pixels = rgb.pixels if size == decoded.size else rgb.resized(size)
        pixels.setflags(write=False)
        self.image = Image(pixels, decoded.size, scale=decoded.scale)

    def picture(self) -> dict[str, object]:
        """With square pixels."""
        rgb = self.image.rgb()
        size = rgb.undistorted_size.within(_MAX_SIDE)
        pixels = rgb.pixels if size == Size.of(rgb.pixels.shape) else rgb.resized(size)
        return {"size": self.image.size, "url": data_url(pixels)}

    def prompt(self, model: Segmenter, asked: Prompting) -> Region | None:
        mask = None
        if asked.mask:
            mask = Segmentation(self.image.size, [decode_mask(asked.mask, self.image.size)])
        result = model.for_prompts(
            self.image,
            asked.box,
            points=[point[:2] for point in asked.points] or None,
            point_labels=[point[2] for point in asked.points] or None,
            mask=mask,
        )
        return next(iter(result.regions), None)

    def paint(self, stroke: Stroke) -> Region | None:
        size, points = self.image.size, np.array(stroke.points)
        before = decode_mask(stroke.mask, size) if stroke.mask else None
        reach = stroke.width / 2 + 1
        corners = [points.min(0) - reach, points.max(0) + reach]
        corners += [before.box.corners[:2], before.box.corners[2:]] if before else []
        window = Box.from_corners(*np.min(corners, 0), *np.max(corners, 0)).snapped().clipped(size)
        if window.is_empty:
            return None
        mask = painted([before], window).view(np.uint8)
        # OpenCV's coordinates are those of pixels' centres. A repeated point draws a dot.
        line = np.rint(([*points, points[-1]] - np.add(window[:2], 0.5)) * 2**_FRACTION_BITS)
        colour, width = (int(not stroke.is_erasing),), max(1, round(stroke.width))
        cv2.polylines(mask, [line.astype(np.int32)], False, colour, width, shift=_FRACTION_BITS)
        return Region.of(mask.view(bool), window)

    def regions(
        self, lesions: Iterable[EditedLesion], classes: Sequence[LesionClass]
    ) -> list[Region]:
        by_value, regions = {each.value: each for each in classes}, []
        pixels_left = 4 * self.image.size.frame.area + 10**7
        for lesion in lesions:
            if lesion.value not in by_value:
                raise Refusal("One of these lesions' classes is gone: reload the page.")
            if (pixels_left := pixels_left - Box(*lesion.mask.box).area) < 0:
                raise Refusal("Too many large lesions lie over each other: delete some.")
            region = decode_mask(lesion.mask, self.image.size)
            regions.append(replace(region, lesion_class=by_value[lesion.value]))
        return regions


def decode_mask(mask: Mask, size: Size) -> Region:
    box = Box(*mask.box)
    if box.is_empty or box.clipped(size) != box or sum(mask.runs) != box.area:
        raise Refusal("That mask is not of this photo: reload the page.")
    pixels = np.repeat(np.arange(len(mask.runs)) % 2 == 1, mask.runs)
    return Region(box, pixels.reshape(mask.box[3], mask.box[2]), 1)


def describe_region(region: Region | None) -> dict[str, object] | None:
    """As the page holds a lesion: its mask, and its border as an SVG path."""
    if not region:
        return None
    pixels = region.mask.ravel()
    changes = np.flatnonzero(pixels[1:] != pixels[:-1]) + 1
    runs = np.diff([0] * (1 + int(pixels[0])) + changes.tolist() + [pixels.size])
    size = Size(*map(int, region.box.corners[2:]))
    return {
        "value": region.lesion_class.value,
        "mask": {"box": [int(side) for side in region.box], "runs": runs.tolist()},
        "path": Outline(trace_outlines(Segmentation(size, [region])), "").svg_path,
    }


def describe_classes(classes: Iterable[LesionClass]) -> list[dict[str, object]]:
    return [{**each._asdict(), "colour": css_colour(class_colour(each.value))} for each in classes]


def describe_label(regions: Iterable[Region], classes: Iterable[LesionClass]) -> dict[str, object]:
    """What the editor opens. The largest lesion comes first."""
    lesions = [describe_region(region) for region in sorted(regions, key=lambda r: -r.area)]
    return {"lesions": lesions, "classes": describe_classes(classes)}
