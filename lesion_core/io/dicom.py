"""DICOM, through pydicom: real-world values, and the 8 bits that a viewer shows."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lesion_core.errors import ImageError, needs_extra
from lesion_core.io.dicom_scale import numbers, read_scale
from lesion_core.io.files import ImageFile
from lesion_core.types.geometry import Size
from lesion_core.types.image import Header, Image
from lesion_core.types.intensity import Window, on_black, to_8_bits

if TYPE_CHECKING:
    from pydicom import Dataset


class DicomReader:
    """A file's tags, parsed once for all of its frames."""

    def __init__(self, path: ImageFile) -> None:
        with needs_extra("formats"):
            from pydicom import dcmread

        with path.open("rb") as file:
            self._path, self._tags = path, dcmread(file, stop_before_pixels=True)
        if "Rows" not in self._tags:
            raise ImageError("this DICOM file holds no image")
        frames = int(self._tags.get("NumberOfFrames") or 1)
        self.header = Header(Size(self._tags.Columns, self._tags.Rows), frames=frames)
        self._inflated: Dataset | None = None

    def decode(self, index: int, at_least: Size | None) -> Image:
        from pydicom import dcmread, pixels

        tags = self._tags
        # From a file, pydicom reads the one frame alone, but it cannot seek in a deflated one.
        with self._path.open("rb") as file:
            if self._inflated is None and tags.file_meta.TransferSyntaxUID.is_deflated:
                self._inflated = dcmread(file)
            values, shown = pixels.pixel_array(self._inflated or file, index=index), None
        if tags.PhotometricInterpretation == "PALETTE COLOR":
            values = on_black(pixels.apply_color_lut(values, tags))
        elif values.ndim == 2:
            values, shown = _grey(values, tags, index)
        scale = read_scale(tags, _holder(tags, index, "PixelMeasuresSequence"))
        return Image(values, Size.of(values.shape), shown=shown, scale=scale)


def stack_reader(path: Path) -> DicomReader:
    """The same reader for frame after frame of one file, which would else take quadratic time."""
    stat = path.stat()
    return _last_reader(path, (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


@lru_cache(maxsize=1)
def _last_reader(path: Path, version: object) -> DicomReader:
    return DicomReader(path)


def _grey(stored: np.ndarray, tags: Dataset, index: int) -> tuple[np.ndarray, np.ndarray]:
    """The real-world values and their 8-bit display, both high where a viewer shows white."""
    modality = _holder(tags, index, "PixelValueTransformationSequence")
    values, full = _rescaled(stored, modality), None
    if stored.dtype.kind != "f":
        levels = 2**tags.BitsStored
        extremes = np.array([0, levels - 1]) - (levels // 2 if stored.dtype.kind == "i" else 0)
        full = Window(*sorted(_rescaled(extremes, modality).tolist()))
    shown = _through_voi(values, _holder(tags, index, "FrameVOILUTSequence"))
    if shown is None:
        is_full = stored.dtype.kind == "u" and tags.BitsStored < 16
        shown = to_8_bits(values, full if is_full else None)
    if (
        tags.PhotometricInterpretation == "MONOCHROME1"
        or tags.get("PresentationLUTShape") == "INVERSE"
    ):
        mirror = float(sum(full or ()))
        return ~values if values.dtype == np.uint8 else mirror - values, ~shown
    return values, shown


def _rescaled(stored: np.ndarray, modality: Dataset) -> np.ndarray:
    if table := _lookup_table(modality, "ModalityLUTSequence"):
        return _look_up(stored, *table)
    slope, intercept = (sum(numbers(modality, f"Rescale{p}")[:1]) for p in ("Slope", "Intercept"))
    is_identity = slope in (0, 1) and not intercept
    return stored if is_identity else stored.astype(np.float64) * (slope or 1) + intercept


def _through_voi(values: np.ndarray, voi: Dataset) -> np.ndarray | None:
    """8 bits, by the first VOI LUT or else the first window, if there is one."""
    from pydicom import Dataset
    from pydicom.pixels import apply_windowing

    if table := _lookup_table(voi, "VOILUTSequence"):
        used, declared = int(table[0].max()).bit_length(), voi.VOILUTSequence[0].LUTDescriptor[2]
        # Some scanners declare 16 bits for a table of 12.
        bits = declared if 0 <= declared - used < 3 else max(used, 1)
        return to_8_bits(_look_up(values, *table), Window(0, 2**bits - 1))
    centre, width = numbers(voi, "WindowCenter"), numbers(voi, "WindowWidth")
    function = str(voi.get("VOILUTFunction") or "").upper()
    if not (centre and width and width[0] > 0):
        return None
    if function not in ("LINEAR_EXACT", "SIGMOID"):
        # LINEAR is defined for whole numbers: under a width of 1, it would leave no grey.
        if width[0] <= 1 and values.dtype.kind != "f":
            return None
        function = "LINEAR" if width[0] > 1 else "LINEAR_EXACT"
    # pydicom's output spans the range of the data set that it is given, here 0 to 255.
    display = Dataset()
    display.PhotometricInterpretation = "MONOCHROME2"
    display.BitsStored, display.PixelRepresentation = 8, 0
    display.VOILUTFunction = function
    display.WindowCenter, display.WindowWidth = f"{centre[0]:.9g}", f"{width[0]:.9g}"
    return apply_windowing(np.nan_to_num(values), display).round().astype(np.uint8)


def _lookup_table(tags: Dataset, keyword: str) -> tuple[np.ndarray, int] | None:
    """Its entries, and the first value that it maps.

    pydicom's own look-up wraps around in 8-bit tables of more than 256 entries.
    """
    item = (tags.get(keyword) or [None])[0]
    if not (item and item.get("LUTDescriptor") and (data := item.get("LUTData"))):
        return None
    count, first, _ = item.LUTDescriptor
    count = count % 2**16 or 2**16
    if isinstance(data, bytes):
        order = ">" if item.original_encoding[1] is False else "<"
        data = np.frombuffer(data, f"{order}u2" if len(data) >= 2 * count else "u1")
    return np.array(data, np.uint16, ndmin=1)[:count], first


def _look_up(values: np.ndarray, entries: np.ndarray, first: int) -> np.ndarray:
    return entries.take(np.nan_to_num(values).round().astype(np.int64) - first, mode="clip")


def _holder(tags: Dataset, index: int, group: str) -> Dataset:
    """Enhanced files keep in functional groups what others keep at the top."""
    own = tags.get("PerFrameFunctionalGroupsSequence", [])[index : index + 1]
    candidates = [*own, *tags.get("SharedFunctionalGroupsSequence", [])]
    return next((groups[group][0] for groups in candidates if groups.get(group)), tags)
