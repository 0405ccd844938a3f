"""Images in the forms that labelling tools open, which HEIC, AVIF and DICOM are not."""

from contextlib import suppress
from pathlib import Path

import PIL.Image

from lesion_core.io.files import is_dicom, signature
from lesion_core.io.images import read_rgb

_REPLACED_SUFFIXES = (".avif", ".dcm", ".dicom", ".heic", ".heif", ".hif", ".ima")
_JPEG_QUALITY = 95


def portable_suffix(image: Path) -> str | None:
    """JPEG for a compressed photo and PNG for a DICOM. None if the file will do as it is."""
    with suppress(OSError):  # the decoder names the fault
        if is_dicom(image):
            return ".png"
        if signature(image).startswith(b"ftyp", 4) or image.suffix.lower() in _REPLACED_SUFFIXES:
            return ".jpg"
    return None


def with_portable_suffix(name: Path, suffix: str) -> Path:
    """A DICOM's name often has dots and no suffix, and then all of it is kept."""
    has_suffix = name.suffix.lower() in (*_REPLACED_SUFFIXES, ".jpg", ".jpeg", ".png")
    return name.with_name((name.stem if has_suffix else name.name) + suffix)


def write_portable(image: Path, out: Path) -> None:
    """Upright 8-bit pixels as a viewer shows them, without metadata."""
    pixels = PIL.Image.fromarray(read_rgb(image).pixels)
    pixels.save(out, quality=_JPEG_QUALITY, subsampling=0, compress_level=3)
