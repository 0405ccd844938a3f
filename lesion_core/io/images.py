"""Image files, told apart by their content and read upright."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from PIL import ExifTags, ImageOps, UnidentifiedImageError, features

from lesion_core.errors import ImageError, needs_extra
from lesion_core.io.deep_tiff import DeepTiffReader, is_deep_tiff
from lesion_core.io.dicom import DicomReader, stack_reader
from lesion_core.io.files import ImageFile, is_dicom, signature
from lesion_core.io.sources import ImageSource, as_source
from lesion_core.types.geometry import Size
from lesion_core.types.image import Header, Image, RgbImage
from lesion_core.types.intensity import Window, on_black

MAX_MEGAPIXELS = 250
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "PPM")
_HEIF_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif", b"ftypmsf")
_PNG_BITS_AT = 24
_READ_BYTES = 2**22  # between two reads, a thread must wait its turn for the GIL
_WITH_PAGES = (b"II", b"MM", b"GIF8")
# Their further frames are a camera's previews and depth maps, not pages.
_WITH_PREVIEWS = ("MPO", "HEIF")

# Pillow's own limit is below what phones take. It warns at this value, and refuses at twice it.
if PIL.Image.MAX_IMAGE_PIXELS:
    PIL.Image.MAX_IMAGE_PIXELS = max(PIL.Image.MAX_IMAGE_PIXELS, MAX_MEGAPIXELS * 10**6 // 2)
    warnings.simplefilter("ignore", PIL.Image.DecompressionBombWarning)


def decode(image: ImageSource, at_least: Size | None = None, frame: int | None = None) -> Image:
    """With `at_least`, a JPEG is reduced as it decodes, to save time. Frames count from 1."""
    if isinstance(source := as_source(image), Image):
        return source
    if isinstance(source, np.ndarray):
        return Image.from_array(source)
    if isinstance(source, PIL.Image.Image):
        with _naming_failures(None):
            return Image.from_array(_values(ImageOps.exif_transpose(source)))
    path = source if isinstance(source, Path) else None
    with _naming_failures(path), _reader(source, is_stack=frame is not None) as reader:
        decoded = reader.decode(_frame_index(reader.header.frames, frame), at_least)
    return replace(decoded, path=path)


def decode_frames(path: Path, frames: Iterable[int]) -> Iterator[Image | ImageError]:
    """Each of these frames, or what is wrong with it. The file is opened once for them all."""
    with ExitStack() as files:
        reader = None
        for frame in frames:
            try:
                with _naming_failures(path):
                    reader = reader or files.enter_context(_reader(path))
                    image = reader.decode(_frame_index(reader.header.frames, frame), None)
            except ImageError as error:
                yield error
            else:
                yield replace(image, path=path)


def read_rgb(path: Path, at_least: Size | None = None, window: Window | None = None) -> RgbImage:
    return decode(path, at_least).rgb(window)


def read_header(path: Path) -> Header:
    with _naming_failures(path), _reader(path) as reader:
        return reader.header


def count_frames(path: Path) -> int:
    """Of a DICOM, TIFF or GIF. Any other file counts as one, and its faults are named later."""
    with suppress(ImageError, OSError):
        if is_dicom(path) or signature(path).startswith(_WITH_PAGES):
            return read_header(path).frames
    return 1


@contextmanager
def open_image(path: Path) -> Iterator[PIL.Image.Image]:
    """Open `path` lazily. Any failure to decode it inside the block becomes an `ImageError`."""
    with _naming_failures(path), _open(path) as image:
        _frame_index(_header(image).frames, None)
        yield image


class _PillowReader:
    def __init__(self, image: PIL.Image.Image, path: ImageFile) -> None:
        self._image, self._path, self.header = image, path, _header(image)

    def decode(self, index: int, at_least: Size | None) -> Image:
        image = self._image
        if self.header.frames > 1:
            image.seek(index)
            _check_size(Size(*image.size))
        size = _upright_size(image)
        if at_least:
            image.draft("RGB", at_least if size == image.size else at_least[::-1])
        ImageOps.exif_transpose(image, in_place=True)
        is_16_bit_png = image.format == "PNG" and signature(self._path)[_PNG_BITS_AT] == 16
        is_deep_colour = is_16_bit_png and image.mode in ("RGB", "RGBA")
        return Image(_values(image, _deep_colour(self._path) if is_deep_colour else None), size)


def _values(image: PIL.Image.Image, deep_colour: np.ndarray | None = None) -> np.ndarray:
    if (values := deep_colour) is not None:
        if image.mode == "RGBA":
            values = on_black(np.dstack([values, np.asarray(image.getchannel("A"))]))
    # Pillow's conversion to RGB would clip deep pixels to white.
    elif image.mode == "F" or image.mode.startswith("I"):
        values = np.asarray(image)
    elif image.has_transparency_data or image.mode not in ("RGB", "L"):
        return on_black(np.asarray(image.convert("RGBA")))
    else:
        return np.asarray(image)
    if (clear := image.info.get("transparency")) is None:
        return values
    return np.atleast_3d(values) * (np.atleast_3d(values) != clear).any(2, keepdims=True)


@contextmanager
def _reader(
    path: ImageFile, is_stack: bool = False
) -> Iterator[DicomReader | DeepTiffReader | _PillowReader]:
    reader: DicomReader | DeepTiffReader | _PillowReader
    with ExitStack() as files:
        if is_dicom(path):
            reader = (
                stack_reader(path) if is_stack and isinstance(path, Path) else DicomReader(path)
            )
        elif is_deep_tiff(path):
            reader = DeepTiffReader(path)
        else:
            reader = _PillowReader(files.enter_context(_open(path)), path)
        _check_size(reader.header.size)
        yield reader


@contextmanager
def _open(path: ImageFile) -> Iterator[PIL.Image.Image]:
    formats: tuple[str, ...] = _FORMATS
    if (start := signature(path)).startswith(b"ftypavif", 4) and features.check("avif"):
        formats = ("AVIF",)
    elif start.startswith(_HEIF_BRANDS, 4):
        with needs_extra("formats"):
            import pillow_heif

        pillow_heif.register_heif_opener()
        formats = ("HEIF",)
    with PIL.Image.open(
        path if isinstance(path, Path) else path.open("rb"), formats=formats
    ) as image:
        image.decodermaxblock = _READ_BYTES
        _check_size(Size(*image.size))
        yield image


def _deep_colour(path: ImageFile) -> np.ndarray:
    """Pillow keeps only the high byte, which leaves a 12-bit image nearly black."""
    bgr = cv2.imdecode(
        np.frombuffer(path.read_bytes(), np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
    )
    if bgr is None:
        raise ImageError("it is damaged")
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def _header(image: PIL.Image.Image) -> Header:
    frames = 1 if image.format in _WITH_PREVIEWS else getattr(image, "n_frames", 1)
    return Header(_upright_size(image), _orientation(image), frames)


def _orientation(image: PIL.Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _upright_size(image: PIL.Image.Image) -> Size:
    size = Size(*image.size)
    # Pillow reports a TIFF's size with its orientation already applied.
    return size if image.format == "TIFF" else Header(size, _orientation(image)).stored_size


def _frame_index(frames: int, frame: int | None) -> int:
    if frame is None and frames > 1:
        raise ImageError(f"it has {frames} pages or frames, where one image is needed")
    if frame is not None and not 1 <= frame <= frames:
        raise ImageError(f"it has no frame {frame}: they run from 1 to {frames}")
    return frame - 1 if frame else 0


def _check_size(size: Size) -> None:
    if size.frame.area > MAX_MEGAPIXELS * 1e6:
        raise PIL.Image.DecompressionBombError


@contextmanager
def _naming_failures(path: Path | None) -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        raise ImageError(error.reason, path) from error.__cause__
    except UnidentifiedImageError:
        raise ImageError(
            "not a JPEG, PNG, BMP, TIFF, WebP, HEIC or DICOM that can be read", path
        ) from None
    except PIL.Image.DecompressionBombError:
        raise ImageError(f"larger than the limit of {MAX_MEGAPIXELS} megapixels", path) from None
    except Exception as error:  # Decoders raise a dozen kinds on damaged files.
        raise ImageError(getattr(error, "strerror", None) or str(error), path) from error
