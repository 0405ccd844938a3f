"""The pixels of a mask file, and which of their values are regions and which are soft edges.

A *code* is what a pixel shows: a grey level, or a colour packed into one integer.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from PIL import ImageOps

from lesion_core.io.images import open_image
from lesion_core.io.labels.label_class import Colour

WHITE = 255
# Levels this dark cannot be seen, so they number things (0/1, or 0, 1, 2) instead of shading them.
MAX_NUMBER = 63
_COLOUR_FLAG = 1 << 32
_NOISE = 16  # levels, from compression or resampling
_MIN_REGION_PX = 16
_FEW_CODES = 8
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class MaskPixels:
    indices: np.ndarray  # height x width, into `codes`
    codes: np.ndarray
    has_palette: bool = False  # `indices` are the file's own
    is_bilevel: bool = False  # its form allows only background and one class
    is_lossy: bool = False

    @cached_property
    def counts(self) -> np.ndarray:
        """Pixels for each index."""
        if self.indices.dtype == np.uint8:
            return cv2.calcHist([self.indices], [0], None, [256], [0, 256]).ravel()
        return np.bincount(self.indices.ravel(), minlength=len(self.codes))

    @cached_property
    def used(self) -> dict[int, int]:
        """The code of each index that occurs."""
        used = np.flatnonzero(self.counts)
        return dict(zip(used.tolist(), self.codes[used].tolist(), strict=True))

    @cached_property
    def solid_codes(self) -> set[int]:
        """Those that fill 3 x 3 pixels somewhere."""
        low, high = _local_range(self.indices.astype(np.float32))
        return set(self.codes[np.unique(self.indices[low == high])].tolist())

    @cached_property
    def is_soft(self) -> bool:
        """Whether it has blended edges or noise, so that not every code is a class."""
        codes = set(self.used.values())
        if self.is_lossy or len(codes) <= 2 or all(c <= MAX_NUMBER or c == WHITE for c in codes):
            return self.is_lossy
        thin = codes - self.solid_codes
        if len(codes) > _FEW_CODES:
            return len(thin) > len(codes) / 2
        bright = [code for code in self.solid_codes if code > MAX_NUMBER]
        return any(nearest_code(code, bright) for code in thin) or self._are_blends(thin)

    @cached_property
    def region_codes(self) -> list[int]:
        """The codes that stand for a class or the background."""
        return self._plateaus() if self.is_soft else sorted(set(self.used.values()))

    @property
    def rim_code(self) -> int:
        """The most frequent along the image's border."""
        return int(self.codes[np.bincount(rim_of(self.indices)).argmax()])

    def recode(self, values: dict[int, int]) -> np.ndarray:
        """Each pixel's value, by its code. Soft edges go to the nearest code in `values`."""
        codes, lookup = list(values), np.array(list(values.values()), np.uint8)
        if values.keys() >= set(self.used.values()):
            table = np.zeros(len(self.codes), np.uint8)
            table[list(self.used)] = [values[code] for code in self.used.values()]
            return _look_up(table, self.indices)
        distances = np.linalg.norm(_as_rgb(self.codes)[:, None] - _as_rgb(codes), axis=2)
        if len(codes) <= 2:
            return _look_up(lookup[distances.argmin(1)], self.indices)
        present = {nearest_code(code, codes) for code in self.region_codes}
        # The edge between black and white passes through grey, which may be a class elsewhere.
        best, nearest = np.full(self.indices.shape, np.inf), np.zeros(self.indices.shape, np.uint8)
        for number, code in enumerate(codes):
            distance = distances[:, number][self.indices]
            core = cv2.erode((distance <= 2 * _NOISE).view(np.uint8), _NEIGHBOURS)
            is_near = cv2.dilate(core, _NEIGHBOURS, iterations=4) > 0
            cost = distance + 1e3 * ~is_near + 1e4 * (code not in present)
            nearest[cost < best] = lookup[number]
            best = np.minimum(best, cost)
        return nearest

    @cached_property
    def _channels(self) -> np.ndarray:
        """Height x width x 3, or x 1 if it is grey."""
        count = 3 if is_colour(max(self.used.values())) else 1
        return _as_rgb(self.codes)[:, :count].astype(np.uint16)[self.indices]

    def _are_blends(self, codes: set[int]) -> bool:
        """Whether their pixels lie between a darker and a brighter neighbour."""
        visible = [code for code in codes if _as_rgb([code]).max() > _NOISE]
        if not visible:
            return False
        low, high = _local_range(self._channels)
        is_between = ((low < self._channels) & (self._channels < high)).max(2)
        return all(is_between[(self.codes == code)[self.indices]].mean() > 0.5 for code in visible)

    def _plateaus(self) -> list[int]:
        """Peaks of the histogram that come from flat areas."""
        low, high = _local_range(self._channels)
        is_flat = (high - low).max(2) <= _NOISE / 2
        flat = np.bincount(self.indices[is_flat], minlength=len(self.codes))
        rgb, unclaimed, found = _as_rgb(self.codes), flat.copy(), []
        while unclaimed.any():
            peak = unclaimed.argmax()
            distance = np.abs(rgb - rgb[peak]).max(1)
            on_peak = flat[distance <= _NOISE / 4].sum()
            if on_peak >= max(_MIN_REGION_PX, 0.3 * self.counts[distance <= 2 * _NOISE].sum()):
                found.append(int(self.codes[peak]))
            unclaimed[distance <= 2 * _NOISE] = 0
        return sorted(found)


def read_mask_pixels(path: Path) -> MaskPixels:
    with open_image(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "1":
            # Pillow's booleans are bytes of 255.
            return _bilevel(np.asarray(image).view(np.uint8) > 0)
        if image.mode == "P":
            return _from_palette(image)
        is_lossy = image.format in ("JPEG", "MPO")
        if len(image.getbands()) == 1:
            indices, codes = _indexed(_integer_levels(np.asarray(image)))
        else:
            indices, packed = _indexed(np.asarray(image.convert("RGBA")).view(np.uint32)[..., 0])
            codes = _visible_codes(packed.astype(np.uint32).view(np.uint8).reshape(-1, 4))
    pixels = MaskPixels(indices, codes, is_lossy=is_lossy)
    if is_lossy and _as_rgb(pixels.used.values()).max() <= MAX_NUMBER:
        # Noise can be twice as bright as a lesion of 1, so the brightest pixel says little.
        levels = _as_rgb(codes).max(1)
        return _bilevel((levels > levels[(levels * pixels.counts).argmax()] / 2)[indices])
    return pixels


def colour_code(colour: Colour) -> int:
    red, green, blue = colour
    return red if red == green == blue else _COLOUR_FLAG | red << 16 | green << 8 | blue


def colour_of(code: int) -> Colour:
    red, green, blue = map(int, _as_rgb([code])[0])
    return red, green, blue


def is_colour(code: int) -> bool:
    return code >= _COLOUR_FLAG


def nearest_code(code: int, codes: Sequence[int]) -> int | None:
    """The one of `codes` that noise could have turned into `code`."""
    distances = np.abs(_as_rgb(codes) - _as_rgb([code])).max(1)
    return codes[distances.argmin()] if len(codes) and distances.min() <= 2 * _NOISE else None


def farthest_code(code: int, codes: Sequence[int]) -> int:
    return codes[np.abs(_as_rgb(codes) - _as_rgb([code])).sum(1).argmax()]


def rim_of(layer: np.ndarray) -> np.ndarray:
    return np.concatenate([layer[0], layer[-1], layer[:, 0], layer[:, -1]])


def _bilevel(mask: np.ndarray) -> MaskPixels:
    return MaskPixels(mask.view(np.uint8), np.arange(256).clip(0, 1) * WHITE, is_bilevel=True)


def _from_palette(image: PIL.Image.Image) -> MaskPixels:
    indices = np.asarray(image)
    swatches = image.crop((0, 0, 256, 1))
    swatches.putdata(range(256))
    plain = MaskPixels(indices, np.arange(256))
    used, codes = list(plain.used), np.zeros(256, np.int64)
    codes[used] = _visible_codes(np.asarray(swatches.convert("RGBA"))[0, used])
    # A palette that shows two indices alike is only a way to store numbers.
    return MaskPixels(indices, codes, True) if len(set(codes[used])) == len(used) else plain


def _integer_levels(levels: np.ndarray) -> np.ndarray:
    """White is 255, whether the file has it as 1.0 or as 65535."""
    if levels.dtype == np.uint8:
        return levels
    if levels.dtype.kind == "f":
        levels = np.nan_to_num(levels)
        levels = np.round(levels * (WHITE if 0 <= levels.min() <= levels.max() <= 1 else 1))
    levels = levels.astype(np.int32)
    if levels.max() == 2**16 - 1:
        return np.where(levels > WHITE, levels >> 8, levels).astype(np.uint8)
    return np.where(levels < 0, WHITE, levels)  # -1 marks void, as 255 does in one byte


def _indexed(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse, but sorting only the first pixel of each run."""
    if values.dtype == np.uint8:
        return values, np.arange(256)
    flat = values.ravel()
    starts = np.flatnonzero(np.concatenate([[True], flat[1:] != flat[:-1]]))
    distinct, inverse = np.unique(flat[starts], return_inverse=True)
    indices = np.repeat(inverse.astype(np.int32), np.diff(starts, append=flat.size))
    return indices.reshape(values.shape), distinct.astype(np.int64)


def _visible_codes(rgba: np.ndarray) -> np.ndarray:
    """Of colours as they look over black, unless they are black paint on a clear layer."""
    alpha = rgba[:, 3:].astype(np.int64)
    rgb = np.minimum(rgba[:, :3], alpha)
    if not rgb.any() and not alpha.all():
        return alpha[:, 0]
    return np.where(np.ptp(rgb, axis=1) > 0, _COLOUR_FLAG + rgb @ (1 << 16, 1 << 8, 1), rgb[:, 0])


def _as_rgb(codes: Iterable[int]) -> np.ndarray:
    column = np.fromiter(codes, np.int64)[:, None]
    return np.where(column >= _COLOUR_FLAG, column >> (16, 8, 0) & 255, column).astype(np.float32)


def _local_range(layer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = cv2.erode(layer, _NEIGHBOURS), cv2.dilate(layer, _NEIGHBOURS)
    return low.reshape(layer.shape), high.reshape(layer.shape)


def _look_up(table: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return cv2.LUT(indices, table) if indices.dtype == np.uint8 else table[indices]
