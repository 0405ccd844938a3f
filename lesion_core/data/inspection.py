"""Reading every image and label once, to learn what they are like and what is wrong."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from lesion_core.console import progress_bar
from lesion_core.data.duplicates import find_duplicates, thumbnail
from lesion_core.data.labelled import Labelled, MaskFile
from lesion_core.errors import ImageError
from lesion_core.io.images import decode
from lesion_core.io.labels.shapes import Annotation
from lesion_core.parallel import each_image
from lesion_core.types.geometry import Box, Size
from lesion_core.types.image import Image, Window, resize
from lesion_core.types.masks import lesion_boxes

_GLANCE = Size(128, 128)
_GREY_CHROMA = 3  # levels, on average: scanners draw coloured marks on grey pictures
_WITH_SIZES = ("CSV", "COCO")
_OVERHANGING = 0.15  # of all boxes


@dataclass(frozen=True, eq=False)
class Facts:
    """Of a label, all but `is_inverted` come from its boxes, so a weak run may use them."""

    size: Size
    thumbnail: np.ndarray
    is_grey: bool
    is_high_bit_depth: bool
    lesions: int = 0
    lesion_side: float = 0  # the median, in pixels
    levels: Window | None = None  # around the lesions of a deep image
    is_inverted: bool = False


@dataclass(frozen=True)
class Inspection:
    facts: dict[Path, Facts]
    failures: dict[Path, ImageError]

    @classmethod
    def of(cls, items: Sequence[Labelled], others: Iterable[Path] = ()) -> "Inspection":
        """`others` are only searched for duplicates."""
        work: list[Labelled | Path] = [*items, *others]
        inspection = cls({}, {})
        with progress_bar("Checking", len(work)) as advance:
            for item, outcome in each_image(_facts, work):
                image = item if isinstance(item, Path) else item.image
                if isinstance(outcome, ImageError):
                    inspection.failures[image] = outcome
                else:
                    inspection.facts[image] = outcome
                advance()
        return inspection

    @cached_property
    def duplicates(self) -> list[list[Path]]:
        return find_duplicates({image: facts.thumbnail for image, facts in self.facts.items()})

    def faults(self, items: Sequence[Labelled]) -> list[str]:
        """What would make training on `items` fail, or learn the wrong thing."""
        faults = [str(self.failures[item.image]) for item in items if item.image in self.failures]
        inverted = [i for i in items if i.image in self.facts and self.facts[i.image].is_inverted]
        # One lesion may fill its frame. When most do, the background was painted.
        if len(inverted) > len(items) / 2:
            faults.append(
                f"{inverted[0].label.source}: like most of the masks, it is bright all around its "
                "rim; the lesion must be the bright part, so invert them"
            )
        return faults + self._corners_taken_for_sizes(items)

    def _corners_taken_for_sizes(self, items: Sequence[Labelled]) -> list[str]:
        tables: dict[Path, list[tuple[Box, Size]]] = defaultdict(list)
        for item in items:
            if isinstance(item.label, Annotation) and (facts := self.facts.get(item.image)):
                boxes = (s.box for s in item.label.shapes if item.label.format in _WITH_SIZES)
                tables[item.label.source] += [(box, facts.size) for box in boxes]
        return [
            f"{table}: many boxes run off their images, and all would fit as corners; "
            "if that is what they are, give them as xmin,ymin,xmax,ymax in a CSV file"
            for table, boxes in tables.items()
            if all(_fits(Box.from_corners(*box), size) for box, size in boxes)
            and sum(not _fits(*placed) for placed in boxes) > _OVERHANGING * len(boxes)
        ]


def _fits(box: Box, size: Size) -> bool:
    return not box.is_empty and box.within(size.frame.padded(2, 2)).area > 0.999 * box.area


def _facts(item: Labelled | Path) -> Facts:
    decoded = decode(item if isinstance(item, Path) else item.image, at_least=_GLANCE)
    glance = resize(decoded.rgb().pixels, _GLANCE)
    is_grey = bool(np.ptp(glance[::4, ::4], axis=2).mean() < _GREY_CHROMA)
    of_image = decoded.size, thumbnail(glance), is_grey, decoded.is_high_bit_depth
    if isinstance(item, Path):
        return Facts(*of_image)
    mask = item.mask() if item.label.has_outlines else None
    boxes = item.boxes() if mask is None else lesion_boxes(mask)
    if not boxes:
        return Facts(*of_image)
    side = math.sqrt(np.median([box.area for box in boxes]))
    levels = _levels_around(boxes, decoded) if decoded.is_high_bit_depth else None
    is_inverted = mask is not None and isinstance(item.label, MaskFile) and _fills_rim(mask)
    return Facts(*of_image, len(boxes), side, levels, is_inverted)


def _levels_around(boxes: Sequence[Box], decoded: Image) -> Window:
    padded = (box.padded(box.width / 10, box.height / 10).clipped(decoded.size) for box in boxes)
    values = np.concatenate([decoded.values[box.slices].ravel() for box in padded])
    return Window(*np.nanpercentile(values, [0.5, 99.5]).tolist())


def _fills_rim(mask: np.ndarray) -> bool:
    rim = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
    return bool(rim.mean() > 0.9)
