"""Reading every image and label once, to learn what they are like and what is wrong."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from lesion_core.console import progress_bar
from lesion_core.data.duplicates import (
    GLANCE,
    THUMBNAIL,
    find_duplicates,
    merge_overlapping,
    orientations,
    thumbnail,
)
from lesion_core.data.faults import group_faults
from lesion_core.data.file_names import roboflow_source
from lesion_core.data.labelled import Labelled, MaskFile
from lesion_core.errors import ImageError, list_some
from lesion_core.io.images import decode
from lesion_core.io.labels.mask_pixels import rim_of
from lesion_core.io.labels.shapes import Annotation
from lesion_core.parallel import each_image
from lesion_core.types.geometry import Box, Size
from lesion_core.types.image import Image, Window, resize
from lesion_core.types.label_map import LabelMap
from lesion_core.types.masks import lesion_boxes

_GREY_CHROMA = 3  # levels, on average: scanners draw coloured marks on grey images
_WITH_SIZES = ("CSV", "COCO")
_OVERHANGING = 0.15  # of all boxes
_AGREEING = 0.7  # IoU, which two people who outline one lesion usually reach


@dataclass(frozen=True, eq=False)
class Facts:
    """Up to `levels`, those of a label come from its boxes, so a weak run may use them."""

    size: Size
    thumbnail: np.ndarray
    is_grey: bool
    is_high_bit_depth: bool
    lesions: int = 0
    lesion_side: float = 0  # the median, in pixels
    levels: Window | None = None  # around the lesions of a high-bit-depth image
    coverage: dict[int, np.ndarray] | None = None  # by class value, at the thumbnail's size
    has_ignored: bool = False
    rim: float = 0  # the fraction of a mask file's rim that is lesion
    is_hollow: bool = False  # the lesion surrounds nearly all of the background

    @property
    def values(self) -> list[int]:
        """Of the classes in its label."""
        return list(self.coverage or ())

    @property
    def fills_rim(self) -> bool:
        return self.rim > 0.9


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

    @cached_property
    def copies(self) -> list[list[Path]]:
        """Duplicates, and the augmented copies that Roboflow names after their source."""
        by_source = defaultdict(list)
        for image in self.facts:
            if source := roboflow_source(image):
                by_source[source].append(image)
        groups = merge_overlapping([*self.duplicates, *by_source.values()])
        return sorted(sorted(group) for group in groups if len(group) > 1)

    @cached_property
    def contradictions(self) -> list[list[Path]]:
        """Duplicates whose labels disagree."""
        groups = ([i for i in g if self.facts[i].coverage is not None] for g in self.duplicates)
        return [
            group
            for group in groups
            if any(_overlap(self.facts[group[0]], self.facts[i]) < _AGREEING for i in group[1:])
        ]

    def faults(self, items: Sequence[Labelled]) -> list[str]:
        """What would make training on `items` fail, or learn the wrong thing."""
        failures = {i.image: self.failures[i.image] for i in items if i.image in self.failures}
        return group_faults(failures) + self._inverted(items) + self._corners_taken_for_sizes(items)

    def refuse_faults(self, datasets: Iterable[Sequence[Labelled]]) -> None:
        if faults := [fault for items in datasets for fault in self.faults(items)]:
            raise ImageError("fix or remove these, then start again: " + "\n".join(faults))

    def _inverted(self, items: Sequence[Labelled]) -> list[str]:
        """One lesion may fill its frame, but not most, and none where the rest keep off the rim."""
        facts = {i.label.source: self.facts[i.image] for i in items if i.image in self.facts}
        filling = [mask for mask in facts if facts[mask].fills_rim]
        others = [found.rim for found in facts.values() if not found.fills_rim]
        if len(filling) <= len(items) / 2:
            are_apart = sum(rim > 0.5 for rim in others) <= 0.02 * len(others)
            is_inverted = are_apart and any(facts[mask].is_hollow for mask in filling)
            filling = [mask for mask in filling if is_inverted and facts[mask].is_hollow]
        if not filling:
            return []
        return [
            f"{len(filling)} masks are bright all around their rims: {list_some(filling, 20)}; "
            "the lesion must be the bright part, so invert them"
        ]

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
    decoded = decode(item if isinstance(item, Path) else item.image, at_least=GLANCE)
    glance = resize((rgb := decoded.rgb()).pixels, GLANCE)
    is_grey = bool(np.ptp(glance[::4, ::4], axis=2).mean() < _GREY_CHROMA)
    facts = Facts(decoded.size, thumbnail(rgb), is_grey, decoded.is_high_bit_depth)
    if isinstance(item, Path):
        return facts
    if item.label.has_outlines:
        label_map = item.label_map()
        boxes = lesion_boxes(label_map.mask)
        facts = _with_label_map(facts, label_map, isinstance(item.label, MaskFile))
    else:
        found = item.class_boxes()
        boxes = [box for _, box in found]
        facts = replace(facts, coverage=_box_coverage(found, decoded.size))
    if not boxes:
        return facts
    side = math.sqrt(np.median([box.area for box in boxes]))
    levels = _levels_around(boxes, decoded) if decoded.is_high_bit_depth else None
    return replace(facts, lesions=len(boxes), lesion_side=side, levels=levels)


def _with_label_map(facts: Facts, label_map: LabelMap, is_mask_file: bool) -> Facts:
    coverage = {
        value: resize((label_map.classes == value) * np.uint8(255), THUMBNAIL)
        for value in label_map.present
    }
    facts = replace(facts, coverage=coverage, has_ignored=label_map.ignored is not None)
    # With several classes, one of them may well be the skin around the others.
    if not is_mask_file or len(coverage) != 1:
        return facts
    facts = replace(facts, rim=float((rim_of(label_map.classes) > 0).mean()))
    return replace(facts, is_hollow=_is_hollow(label_map.mask)) if facts.fills_rim else facts


def _is_hollow(mask: np.ndarray) -> bool:
    _, regions = cv2.connectedComponents((~mask).view(np.uint8))
    enclosed = np.count_nonzero(~np.isin(regions, [0, *np.unique(rim_of(regions))]))
    return bool(enclosed > max(0.001 * mask.size, 0.9 * np.count_nonzero(regions)))


def _box_coverage(boxes: Iterable[tuple[int, Box]], size: Size) -> dict[int, np.ndarray]:
    coverage: dict[int, np.ndarray] = {}
    for value, box in boxes:
        layer = coverage.setdefault(value, np.zeros(THUMBNAIL, np.uint8))
        layer[box.mapped(size.frame, THUMBNAIL.frame).slices] = 255
    return coverage


def _overlap(first: Facts, second: Facts) -> float:
    """The IoU of two copies' labels, in the orientation in which their images match."""
    values = {*first.values, *second.values}
    if not values:
        return 1
    ours, theirs = (
        np.array([(f.coverage or {}).get(v, np.zeros(THUMBNAIL)) for v in values], float)
        for f in (first, second)
    )
    errors = [
        np.std(turned - second.thumbnail.astype(float)) for turned in orientations(first.thumbnail)
    ]
    return max(
        np.minimum(turned, theirs).sum() / max(1, np.maximum(turned, theirs).sum())
        for error, turned in zip(errors, orientations(ours), strict=True)
        if error <= min(errors) + 1
    )


def _levels_around(boxes: Sequence[Box], decoded: Image) -> Window:
    padded = (box.padded(box.width / 10, box.height / 10).clipped(decoded.size) for box in boxes)
    values = np.concatenate([decoded.values[box.slices].ravel() for box in padded])
    return Window(*np.nanpercentile(values, [0.5, 99.5]).tolist())
