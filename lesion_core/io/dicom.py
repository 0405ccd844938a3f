"""DICOM, through pydicom: real-world values, bright where a viewer shows them bright."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lesion_core.errors import ImageError, needs_extra
from lesion_core.types.geometry import Size
from lesion_core.types.image import Header, Image, Window

if TYPE_CHECKING:
    from pydicom import Dataset

_CENTIMETRES = 3


def read_header(path: Path) -> Header:
    tags = _read_tags(path)
    return Header(Size(tags.Columns, tags.Rows), frames=int(tags.get("NumberOfFrames") or 1))


def decode(path: Path, index: int) -> Image:
    tags = _read_tags(path)
    from pydicom import dcmread, pixels

    # From a path, pydicom reads the one frame alone, but it cannot seek in a deflated file.
    source = dcmread(path) if tags.file_meta.TransferSyntaxUID.is_deflated else path
    values, shown = pixels.pixel_array(source, index=index), None
    if tags.PhotometricInterpretation == "PALETTE COLOR":
        values = pixels.apply_color_lut(values, tags)
    elif values.ndim == 2:
        values, shown = _grey(values, tags, index)
    return Image(values, Size.of(values.shape), path, shown, _mm_per_px(tags, index))


def _read_tags(path: Path) -> Dataset:
    with needs_extra("formats"):
        import pydicom

    tags = pydicom.dcmread(path, stop_before_pixels=True)
    if "Rows" not in tags:
        raise ImageError("this DICOM file holds no image")
    return tags


def _grey(stored: np.ndarray, tags: Dataset, index: int) -> tuple[np.ndarray, Window | None]:
    from pydicom.pixels import apply_modality_lut

    rescale = _holder(tags, index, "PixelValueTransformationSequence")
    is_inverted = tags.PhotometricInterpretation == "MONOCHROME1"
    values = apply_modality_lut(stored, rescale)
    if stored.dtype == np.uint8 and np.array_equal(values, stored):
        return ~stored if is_inverted else stored, None
    levels = 2**tags.BitsStored
    extremes = np.array([0, levels - 1]) - (levels // 2 if stored.dtype.kind == "i" else 0)
    full = Window(*sorted(apply_modality_lut(extremes, rescale).tolist()))
    display = _holder(tags, index, "FrameVOILUTSequence")
    centre, width = (_numbers(display.get(f"Window{part}")) for part in ("Center", "Width"))
    shown = full if stored.dtype.kind == "u" and tags.BitsStored < 16 else None
    if centre and width and width[0] > 1:
        shown = Window(centre[0] - width[0] / 2, centre[0] + width[0] / 2 - 1)
    if is_inverted:
        mirror = float(sum(full))
        return mirror - values, shown and Window(mirror - shown.high, mirror - shown.low)
    return values, shown


def _mm_per_px(tags: Dataset, index: int) -> float | None:
    """Only if one scale holds across and down, and everywhere."""
    measures = _holder(tags, index, "PixelMeasuresSequence")
    spacings = _numbers(measures.get("PixelSpacing") or tags.get("ImagerPixelSpacing")) or [
        10 * delta
        for region in tags.get("SequenceOfUltrasoundRegions", [])
        if region.PhysicalUnitsXDirection == region.PhysicalUnitsYDirection == _CENTIMETRES
        # A region beyond the picture shows that it was resized after it was calibrated.
        and region.RegionLocationMaxX1 <= tags.Columns
        for delta in (region.PhysicalDeltaX, region.PhysicalDeltaY)
    ]
    agree = (
        spacings and min(spacings) > 0 and math.isclose(min(spacings), max(spacings), rel_tol=0.01)
    )
    return sum(spacings) / len(spacings) if agree else None


def _holder(tags: Dataset, index: int, group: str) -> Dataset:
    """Enhanced files keep in functional groups what others keep at the top."""
    own = tags.get("PerFrameFunctionalGroupsSequence", [])[index : index + 1]
    candidates = [*own, *tags.get("SharedFunctionalGroupsSequence", [])]
    return next((groups[group][0] for groups in candidates if groups.get(group)), tags)


def _numbers(value: Any) -> list[float]:
    return [] if value in (None, "") else np.array(value, float, ndmin=1).tolist()
