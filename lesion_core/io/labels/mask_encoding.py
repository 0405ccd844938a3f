"""What the pixels of a set of mask files mean. It is decided once, for all of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from lesion_core.errors import ImageError, list_some
from lesion_core.io.labels.label_class import BACKGROUND, IGNORE, LabelClass, declared_as
from lesion_core.io.labels.mask_pixels import (
    MAX_NUMBER,
    WHITE,
    MaskPixels,
    colour_code,
    colour_of,
    farthest_code,
    is_colour,
    nearest_code,
    read_mask_pixels,
)
from lesion_core.parallel import each_image
from lesion_core.types.label_map import IGNORED, LESION, LabelMap

# Up to this many numbered regions could as well be classes, such as a lesion and a ruler.
_MOST_LIKE_CLASSES = 5
# Of the masks that hold 255, the fraction that may hold nothing else if 255 is void.
_MOST_ONLY_VOID = 0.8


class _Survey(NamedTuple):
    """What one file shows."""

    codes: list[int]
    rim: int
    extreme: int  # the code that differs most from the rim
    palette: dict[int, int]  # each code's index
    solid: set[int]
    is_soft: bool
    is_bilevel: bool
    has_one_region_per_code: bool


@dataclass(frozen=True, eq=False)
class MaskLegend:
    """The class of each grey level or colour in a set of masks."""

    classes: dict[int, LabelClass]  # by code, with the background and the void
    counts: Counter[LabelClass]  # of the files that hold each foreground class
    numbers_instances: bool  # in every file, the values are 1 to n, and each is one region

    @classmethod
    def of(
        cls, paths: Sequence[Path], declared: Sequence[LabelClass] = (), keep_255: bool = False
    ) -> MaskLegend:
        """`declared` is what a class file says. Files that cannot be read have no say."""
        outcomes = each_image(lambda path: _survey(read_mask_pixels(path)), paths)
        return _legend(
            [s for _, s in outcomes if not isinstance(s, ImageError)], declared, keep_255
        )

    @property
    def has_several_classes(self) -> bool:
        keys = {found.key for found in self.counts}
        return len(keys) > 1 and not (self.numbers_instances and len(keys) > _MOST_LIKE_CLASSES)

    def encoding(self, value_of: Callable[[LabelClass], int]) -> MaskEncoding:
        """`value_of` gives each foreground class its value in label maps, or 0 to leave it out."""
        values = {
            code: value_of(found) if found.is_foreground else IGNORED * found.is_ignored
            for code, found in self.classes.items()
        }
        foreground = {values[code] for code, found in self.classes.items() if found.is_foreground}
        bilevel = min(foreground, default=LESION.value) if len(foreground) < 2 else None
        return MaskEncoding(values, bilevel, self.numbers_instances and len(foreground - {0}) == 1)

    def merged(self) -> MaskEncoding:
        return self.encoding(lambda _: LESION.value)

    def with_255_as_void(self) -> MaskLegend:
        classes = {code: IGNORE if c.number == WHITE else c for code, c in self.classes.items()}
        counts = Counter({c: count for c, count in self.counts.items() if c.number != WHITE})
        return replace(self, classes=classes, counts=counts)

    @property
    def could_have_void(self) -> bool:
        """Whether 255 stands beside small numbers, as Pascal VOC's void does."""
        others = [c.number for c in self.counts if not (c.number == WHITE and c.is_unnamed)]
        are_small = all(number and number <= MAX_NUMBER for number in others)
        return are_small and 0 < len(others) < len(self.counts)


@dataclass(frozen=True, eq=False)
class MaskEncoding:
    """How the masks of one set become label maps."""

    values: dict[int, int]  # by code
    bilevel_value: int | None  # of the white in a 1-bit file; None if that could be any class
    has_instances: bool

    def read(self, path: Path) -> LabelMap:
        return self.decode(read_mask_pixels(path), path)

    def decode(self, pixels: MaskPixels, path: Path) -> LabelMap:
        if pixels.is_bilevel:
            if self.bilevel_value is None and pixels.indices.any():
                raise ImageError("it is 1-bit, so it does not say which class it shows", path)
            return LabelMap(pixels.indices * np.uint8(self.bilevel_value or 0))
        known = list(self.values)
        if not self.values.keys() >= set(pixels.used.values()) and (
            unknown := [
                _unnamed(code, None).name
                for code in pixels.region_codes
                if code not in known and not (pixels.is_soft and nearest_code(code, known) in known)
            ]
        ):
            raise ImageError(
                f"it holds {list_some(unknown)}, which most masks do not; "
                "name each class that is lesion with --class, or give --class all",
                path,
            )
        instances = pixels.indices.astype(np.int32) + 1 if self.has_instances else None
        return LabelMap.from_values(pixels.recode(self.values), instances)


def read_alone(path: Path) -> LabelMap:
    """A mask that belongs to no set, with its classes merged."""
    pixels = read_mask_pixels(path)
    survey = _survey(pixels)
    if len(survey.codes) == 1 and is_colour(survey.codes[0]):
        raise ImageError("it is all one colour: save it as black, or white if all is lesion", path)
    return _legend([survey]).merged().decode(pixels, path)


def _survey(pixels: MaskPixels) -> _Survey:
    codes, rim = pixels.region_codes, pixels.rim_code
    has_several = len(codes) > 2 and not pixels.is_soft
    return _Survey(
        codes,
        rim,
        farthest_code(rim, list(pixels.used.values())) if pixels.is_soft else rim,
        {code: index for index, code in pixels.used.items() if pixels.has_palette},
        pixels.solid_codes if has_several else set(codes),
        pixels.is_soft,
        pixels.is_bilevel,
        not has_several or _has_one_region_per_code(pixels),
    )


def _has_one_region_per_code(pixels: MaskPixels) -> bool:
    # A few are enough to tell classes, which recur in an image, from instances.
    indices = [index for index, code in pixels.used.items() if code not in (0, WHITE)][:8]
    regions = ((pixels.indices == index).view(np.uint8) for index in indices)
    return all(cv2.connectedComponents(region)[0] == 2 for region in regions)


def _legend(
    surveys: list[_Survey], declared: Sequence[LabelClass] = (), keep_255: bool = False
) -> MaskLegend:
    has_bilevel = any(survey.is_bilevel for survey in surveys)
    surveys = _without_noise([survey for survey in surveys if not survey.is_bilevel], declared)
    codes = sorted({code for survey in surveys for code in survey.codes})
    background = _background(surveys, codes, declared)
    numbers = _palette_indices(surveys, background)
    classes = {background: BACKGROUND} | {
        code: _declared_as(_unnamed(code, numbers.get(code)), declared)
        for code in codes
        if code != background
    }
    files = [{classes[c] for c in s.codes if classes[c].is_foreground} for s in surveys]
    counts = Counter(found for file in files for found in file)
    if has_bilevel and not counts and WHITE not in classes:
        classes[WHITE] = _unnamed(WHITE, None)
        counts[classes[WHITE]] = 1
    is_unnamed = all(found.is_unnamed for found in counts)
    legend = MaskLegend(classes, counts, is_unnamed and _are_instances(surveys, files))
    if not keep_255 and legend.could_have_void and _shows_void(surveys, classes):
        return legend.with_255_as_void()
    return legend


def _background(surveys: list[_Survey], codes: list[int], declared: Sequence[LabelClass]) -> int:
    """Black or, in masks with none, what fills their rims: white paper, or a colour map's end."""
    stated = (colour_code(c.colour) for c in declared if c.colour and c.is_background)
    if (code := next(stated, 0)) in codes or len(codes) < 2:
        return code
    if all(not _declared_as(_unnamed(code, None), declared).is_unnamed for code in codes):
        return 0
    rims = Counter(s.rim if s.rim in codes else nearest_code(s.rim, codes) for s in surveys)
    return max(codes, key=lambda code: rims[code])


def _without_noise(surveys: list[_Survey], declared: Sequence[LabelClass]) -> list[_Survey]:
    """A soft mask's 254 is another's 255."""
    known = sorted({code for s in surveys if not s.is_soft for code in s.codes})
    known += [colour_code(entry.colour) for entry in declared if entry.colour]
    soft = Counter(code for s in surveys if s.is_soft for code in s.codes)
    for code, _ in soft.most_common():
        if nearest_code(code, known) is None:
            exact = nearest_code(code, [0, WHITE])
            known.append(code if exact is None else exact)
    # Regions may be too small to have a flat middle.
    extremes = [survey.extreme for survey in surveys if survey.is_soft]
    if extremes and len(known) < 2:
        known = known or [0]
        extreme = farthest_code(known[0], extremes)
        if nearest_code(extreme, known) is None:
            return [*_snapped(surveys, known), surveys[0]._replace(codes=[known[0], extreme])]
    return _snapped(surveys, known)


def _snapped(surveys: list[_Survey], known: list[int]) -> list[_Survey]:
    return [
        s._replace(codes=[nearest_code(code, known) or 0 for code in s.codes], palette={})
        if s.is_soft
        else s
        for s in surveys
    ]


def _palette_indices(surveys: list[_Survey], background: int) -> dict[int, int]:
    """Indices number the classes only if all files agree: image optimisers renumber each file."""
    pairs = {pair for survey in surveys for pair in survey.palette.items()} | {(background, 0)}
    indices = dict(pairs)
    return indices if len(pairs) == len(indices) == len(set(indices.values())) else {}


def _unnamed(code: int, index: int | None) -> LabelClass:
    number = index or (None if is_colour(code) else code)
    name = "#{:02x}{:02x}{:02x}".format(*colour_of(code)) if number is None else str(number)
    return LabelClass(name, number, number, colour_of(code))


def _declared_as(found: LabelClass, declared: Sequence[LabelClass]) -> LabelClass:
    by_colour = (entry for entry in declared if entry.colour == found.colour)
    by_value = (entry for entry in declared if entry.value == found.value is not None)
    if not (entry := declared_as(by_colour) or declared_as(by_value)):
        return found
    value = found.value or entry.value
    return LabelClass(entry.name, value, value, found.colour)


def _are_instances(surveys: list[_Survey], files: list[set[LabelClass]]) -> bool:
    numbers = [sorted({found.number or 0 for found in file}) for file in files]
    counted = [n[:-1] if n[-1:] == [WHITE] and len(n) < WHITE else n for n in numbers]
    return (
        any(len(n) > 1 for n in counted)
        and all(n == list(range(1, len(n) + 1)) for n in counted)
        and all(survey.has_one_region_per_code for survey in surveys)
    )


def _shows_void(surveys: list[_Survey], classes: dict[int, LabelClass]) -> bool:
    """Masks of 0/1 beside masks of 0/255 may only come from two tools, and prove nothing."""
    void = {code for code, found in classes.items() if found.number == WHITE}
    small = {code for code, found in classes.items() if found.is_foreground} - void
    with_void = [survey for survey in surveys if void.intersection(survey.codes)]
    numbered = sum(bool(small & survey.solid) for survey in surveys)
    has_both = any(small.intersection(survey.codes) for survey in with_void)
    return has_both and numbered >= (1 - _MOST_ONLY_VOID) * len(with_void)
