"""The TIFFs that Pillow refuses or cuts to 8 bits: colour of high bit depth, and 64-bit grey."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import PREFIXES, ImageFileDirectory_v2

from lesion_core.errors import ImageError
from lesion_core.io.files import ImageFile, signature
from lesion_core.types.geometry import Size
from lesion_core.types.image import Header, Image
from lesion_core.types.intensity import on_black

_BIG_TIFF, _CMYK, _FLOAT, _PLANAR = 43, 5, 3, 2  # as the tags encode them


class _Page(NamedTuple):
    offset: int
    size: Size  # as stored
    orientation: int
    bits: int
    channels: int
    is_float: bool
    is_planar: bool
    is_cmyk: bool


def is_deep_tiff(path: ImageFile) -> bool:
    page = next(_pages(path), None) if signature(path).startswith(tuple(PREFIXES)) else None
    if not page or page.is_cmyk:
        return False
    return page.bits == 64 or (page.bits > 8 and page.channels >= 3)


class DeepTiffReader:
    """Pillow parses the tags, and OpenCV decodes the pixels."""

    def __init__(self, path: ImageFile) -> None:
        self._path, self._pages = path, list(_pages(path))
        stored = Header(self._pages[0].size, self._pages[0].orientation, len(self._pages))
        self.header = stored._replace(size=stored.stored_size)

    def decode(self, index: int, at_least: Size | None) -> Image:
        page = self._pages[index]
        if page.is_planar and page.channels > 1:  # which OpenCV would scramble without a word
            raise ImageError("its colours are in separate planes: save it with them interleaved")
        if page.is_float and page.bits < 32:
            raise ImageError(f"it holds {page.bits}-bit floats: save it with 32 bits")
        # OpenCV decodes the page that the header points to. Copy-on-write spares the file.
        file = self._path
        content = (
            np.memmap(file, mode="c")
            if isinstance(file, Path)
            else np.frombuffer(file.content, np.uint8).copy()
        )
        start = content[:4].tobytes()
        width = _offset_bytes(start)
        pointer = page.offset.to_bytes(width, "little" if start.startswith(b"II") else "big")
        content[width : 2 * width] = list(pointer)
        values = cv2.imdecode(content, cv2.IMREAD_UNCHANGED)
        if values is None:
            raise ImageError("it is damaged")
        if values.ndim == 3:
            values = on_black(values[..., [2, 1, 0, 3][: values.shape[2]]])
        return Image(values, Size.of(values.shape))


def _pages(path: ImageFile) -> Iterator[_Page]:
    start = signature(path)
    start, seen = start[: 2 * _offset_bytes(start)], {0}
    offset = ImageFileDirectory_v2(start).next
    with path.open("rb") as file:
        while offset not in seen:
            seen.add(file.seek(offset))
            (tags := ImageFileDirectory_v2(start)).load(file)
            if Tag.ImageWidth not in tags:
                return
            yield _Page(
                offset,
                Size(tags[Tag.ImageWidth], tags[Tag.ImageLength]),
                tags.get(Tag.Orientation, 1),
                bits=max(tags.get(Tag.BitsPerSample, (1,))),
                channels=tags.get(Tag.SamplesPerPixel, 1),
                is_float=_FLOAT in tags.get(Tag.SampleFormat, ()),
                is_planar=tags.get(Tag.PlanarConfiguration) == _PLANAR,
                is_cmyk=tags.get(Tag.PhotometricInterpretation) == _CMYK,
            )
            offset = tags.next


def _offset_bytes(start: bytes) -> int:
    return 8 if _BIG_TIFF in start[2:4] else 4
