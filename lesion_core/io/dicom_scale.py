"""The size of a DICOM frame's pixels in the patient (PS3.3, sections 10.7 and C.8.5.5)."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from lesion_core.types.geometry import Box
from lesion_core.types.scale import CalibratedRegion, Scale, Spacing, aspect_of

if TYPE_CHECKING:
    from pydicom import Dataset

_CENTIMETRES = 3
_MAX_ASPECT = 20  # beyond it, a tag is mistaken
# Both are larger than in the patient, by a magnification that depends on the lesion's depth.
_NOT_IN_PATIENT = {"ImagerPixelSpacing": "at the detector", "NominalScannedPixelSpacing": "on film"}


def read_scale(tags: Dataset, measures: Dataset) -> Scale:
    """`measures` is the part of `tags` that holds this frame's `PixelSpacing`."""
    regions = _ultrasound_regions(tags)
    # A region beyond the image shows that it was resized after it was calibrated.
    was_resized = any(region.box.corners[2] > tags.Columns + 1 for region in regions)
    if regions and not was_resized:
        main = max(regions, key=lambda region: region.box.area).spacing
        shared = main if all(main.is_close(region.spacing) for region in regions) else None
        return Scale(shared, "DICOM ultrasound region", aspect_of(*main), regions)
    spacing = _pair(measures, "PixelSpacing")
    for keyword, place in _NOT_IN_PATIENT.items():
        uncorrected = _pair(tags, keyword)
        is_calibrated = spacing and (
            not (uncorrected and np.allclose(spacing, uncorrected, rtol=1e-3))
            or tags.get("PixelSpacingCalibrationType")
        )
        if uncorrected and not is_calibrated:
            reason = f"the DICOM gives the pixel size {place} ({keyword}), not in the patient"
            return Scale(None, reason, aspect_of(*uncorrected))
    if spacing:
        return Scale(spacing, "DICOM PixelSpacing", aspect_of(*spacing))
    reason = "was resized after it was calibrated" if was_resized else "has no pixel spacing"
    return Scale(None, f"the DICOM {reason}", aspect_of(*_pair(tags, "PixelAspectRatio") or (1, 1)))


def numbers(tags: Dataset, keyword: str) -> list[float]:
    """A tag's values; none if it is absent, empty or not numbers."""
    try:
        values = np.array(tags.get(keyword), float, ndmin=1).tolist()
    except ValueError:
        return []
    return values if all(map(math.isfinite, values)) else []


def _pair(tags: Dataset, keyword: str) -> Spacing | None:
    """DICOM puts the vertical value first."""
    return _spacing(numbers(tags, keyword)[::-1])


def _spacing(sides: list[float]) -> Spacing | None:
    is_valid = len(sides) in (1, 2) and min(sides) > 0 and max(sides) <= _MAX_ASPECT * min(sides)
    return Spacing(sides[0], sides[-1]) if is_valid else None


def _ultrasound_regions(tags: Dataset) -> tuple[CalibratedRegion, ...]:
    """Those with a length along both axes, which M-mode and Doppler traces lack."""
    regions = []
    for region in tags.get("SequenceOfUltrasoundRegions", []):
        units = {region.get(f"PhysicalUnits{axis}Direction") for axis in "XY"}
        spacing = _spacing([10 * abs(region.get(f"PhysicalDelta{axis}") or 0) for axis in "XY"])
        if spacing and units == {_CENTIMETRES}:
            left, top, right, bottom = (
                region.get(f"RegionLocation{end}") or 0
                for end in ("MinX0", "MinY0", "MaxX1", "MaxY1")
            )
            box = Box.from_corners(left, top, right + 1, bottom + 1)
            regions.append(CalibratedRegion(box, spacing))
    return tuple(regions)
