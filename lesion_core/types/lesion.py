"""The size and shape of a lesion. These describe a mask; they diagnose nothing."""

import math
from dataclasses import InitVar, dataclass, field

import cv2
import numpy as np

from lesion_core.types.geometry import Box, Size
from lesion_core.types.label_map import LESION, LesionClass
from lesion_core.types.scale import Scale

LESION_COLUMNS = (
    *("lesion", "class", "class_value", "confidence", "score"),
    *("box_x", "box_y", "box_width", "box_height"),
    *("area_px", "diameter_px", "perimeter_px", "asymmetry", "border_irregularity"),
    *("area_mm2", "diameter_mm", "perimeter_mm", "scale_source"),
)
_FOLDING_SIDE = 192
_POLYGON_TOLERANCE = 0.6  # pixels


@dataclass(frozen=True)
class Lesion:
    """Asymmetry and irregularity are of the true shape, whatever the shape of the pixels."""

    box: Box
    score: float  # the model's own, from 0 to 1
    area_px: int
    diameter_px: float  # the longest
    perimeter_px: float  # of the outer border
    asymmetry: float  # the fraction that finds no partner when folded along its axes; 0 to 1
    border_irregularity: float  # 1 - 4 pi area / perimeter^2; 0 for a disc
    area_mm2: float | None
    diameter_mm: float | None
    perimeter_mm: float | None
    lesion_class: LesionClass = LESION
    confidence: float = 1  # an estimate of its Jaccard
    scale: Scale = field(default_factory=Scale)  # where it lies
    # Its pixels within `box`, and its image's size. They are no fields, which stay plain numbers.
    placed: InitVar[tuple[np.ndarray, Size] | None] = None

    def __post_init__(self, placed: tuple[np.ndarray, Size] | None) -> None:
        vars(self)["_placed"] = placed

    @property
    def mask(self) -> np.ndarray:
        """Booleans, the upright image's height x width."""
        inside, size = vars(self)["_placed"]
        mask = np.zeros(size[::-1], bool)
        mask[self.box.slices] = inside
        return mask

    @property
    def polygon(self) -> np.ndarray:
        """Its outer border as rows of x and y, through the centres of the border's pixels."""
        pixels = np.ascontiguousarray(vars(self)["_placed"][0]).view(np.uint8)
        borders, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        points = cv2.approxPolyDP(max(borders, key=cv2.contourArea), _POLYGON_TOLERANCE, True)
        if len(points) > 2:
            return points[:, 0] + 0.5 + self.box[:2]
        left, top, right, bottom = self.box.corners
        return np.array([(left, top), (left, bottom), (right, bottom), (right, top)], float)

    def row(self, number: int) -> dict[str, object]:
        """Its `LESION_COLUMNS`, as the lesion of this number."""
        cells = {
            **vars(self),
            **{f"box_{side}": value for side, value in self.box._asdict().items()},
            "lesion": number,
            "class": self.lesion_class.name,
            "class_value": self.lesion_class.value,
            "confidence": round(self.confidence, 3),
            "scale_source": self.scale.source,
        }
        return {column: cells[column] for column in LESION_COLUMNS}


def measure(
    mask: np.ndarray,
    box: Box,
    score: float,
    scale: Scale,
    size: Size | None = None,
    lesion_class: LesionClass = LESION,
    confidence: float = 1,
) -> Lesion:
    """Measure the non-empty `mask` that fills `box`, in an image of this scale and size."""
    pixels = mask.view(np.uint8)
    area, border, scale = int(np.count_nonzero(pixels)), _Border(pixels), scale.at(box)
    spacing, aspect = scale.spacing, scale.pixel_aspect
    roundness = 4 * math.pi * border.enclosed * aspect / border.length(aspect, 1) ** 2
    return Lesion(
        box=box,
        score=score,
        area_px=area,
        diameter_px=border.diameter(1, 1),
        perimeter_px=border.length(1, 1),
        asymmetry=_asymmetry(pixels, aspect),
        border_irregularity=max(0, 1 - roundness),
        area_mm2=area * spacing.x * spacing.y if spacing else None,
        diameter_mm=border.diameter(*spacing) if spacing else None,
        perimeter_mm=border.length(*spacing) if spacing else None,
        lesion_class=lesion_class,
        confidence=confidence,
        scale=scale,
        placed=size and (mask, size),
    )


class _Border:
    """A mask's outer border. Its lengths take the width and height of a pixel.

    Contours run through pixel centres, and the true border lies half a pixel further out.
    """

    def __init__(self, pixels: np.ndarray) -> None:
        contours, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        # Straightening the pixel staircase keeps it from adding 5% to a curve's length.
        self._polygons = [cv2.approxPolyDP(contour, 1, True) for contour in contours]
        self._hull = cv2.convexHull(np.concatenate(contours)).reshape(-1, 2)
        margin = sum(cv2.arcLength(polygon, True) for polygon in self._polygons) / 2 + math.pi / 4
        self.enclosed = sum(map(cv2.contourArea, self._polygons)) + margin

    def length(self, x: float, y: float) -> float:
        stretched = ((polygon * (x, y)).astype(np.float32) for polygon in self._polygons)
        return sum(cv2.arcLength(polygon, True) + math.pi * (x + y) / 2 for polygon in stretched)

    def diameter(self, x: float, y: float) -> float:
        points = self._hull @ (x, 1j * y)
        chords = np.abs(points[:, None] - points)
        first, second = divmod(int(chords.argmax()), len(points))
        longest, in_pixels = float(chords.max()), math.dist(self._hull[first], self._hull[second])
        return longest * (1 + 1 / in_pixels) if in_pixels else max(x, y)


def _asymmetry(pixels: np.ndarray, aspect: float) -> float:
    step = -(-max(pixels.shape) // _FOLDING_SIDE)
    sampled = np.ascontiguousarray(pixels[::step, ::step])
    small = sampled if sampled.any() else pixels
    moments = cv2.moments(small, binaryImage=True)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    twice_major = math.atan2(
        2 * moments["mu11"] * aspect, moments["mu20"] * aspect**2 - moments["mu02"]
    )
    cos, sin = math.cos(twice_major), math.sin(twice_major)
    partnered = 0
    for sign in (1, -1):
        mirror = sign * np.array([[cos, sin / aspect], [sin * aspect, -cos]])
        fold = np.column_stack([mirror, centre - mirror @ centre])
        folded = cv2.warpAffine(small, fold, small.shape[::-1], flags=cv2.INTER_NEAREST)
        partnered += int(np.count_nonzero(folded & small))
    return 1 - partnered / (2 * moments["m00"])
