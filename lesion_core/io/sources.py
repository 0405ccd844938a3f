"""The forms in which a caller may give an image, reduced to the few that are decoded."""

import os
import re
from io import BytesIO, TextIOBase
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np
import PIL.Image

from lesion_core.errors import ImageError
from lesion_core.io.files import ImageFile, MemoryFile
from lesion_core.types.image import Image


class Tensor(Protocol):
    """Torch's, or any other library's that NumPy can read."""

    def __array__(self) -> np.ndarray: ...


Source = ImageFile | np.ndarray | PIL.Image.Image | Image
ImageSource = Source | str | os.PathLike[str] | bytes | BinaryIO | Tensor

# A `Path` has lost one of the two slashes. A drive's letter is no scheme.
_URL = re.compile(r"(https?|ftps?|s3|gs|file):[/\\]|[a-z][a-z\d+]+://|data:[\w/+.-]*[;,]", re.I)
_CHANNELS = (1, 3, 4)


def as_source(image: ImageSource, bgr: bool = False) -> Source:
    """An open file is read here, once. `bgr` is of arrays and tensors: files say their own."""
    if isinstance(image, Image | PIL.Image.Image | MemoryFile):
        return image
    if isinstance(image, str | os.PathLike):
        refuse_url(image)
        return Path(image)
    if isinstance(image, bytes | bytearray | memoryview):
        return MemoryFile(bytes(image))
    if hasattr(image, "read"):
        return MemoryFile(_content(image))
    if not hasattr(image, "__array__"):
        many = "; for several images, use the segmenter's map" * isinstance(image, list | tuple)
        raise ImageError(
            "expected a path, encoded bytes, an open file, a PIL image, an array or a tensor, "
            f"not {type(image).__name__}{many}"
        )
    values = image if isinstance(image, np.ndarray) else _channels_last(_as_array(image))
    is_colour = values.shape[2:] in ((3,), (4,))
    return values.take([2, 1, 0, 3][: values.shape[2]], axis=2) if bgr and is_colour else values


def refuse_url(path: str | os.PathLike[str]) -> None:
    """The message leaves the address out, which may hold a token."""
    if _URL.match(os.fspath(path)) and not os.path.lexists(path):
        raise ImageError("this is a URL, and nothing is fetched: download the image first")


def _content(file: Any) -> bytes:
    """All of it, even if it was just written or has been read before."""
    if isinstance(file, TextIOBase) or getattr(file, "closed", False):
        raise ImageError('a file must be open, and in binary mode: open(path, "rb")')
    if isinstance(file, BytesIO):
        return file.getvalue()
    if hasattr(file, "seekable") and file.seekable():
        file.seek(0)
    return file.read()


def _as_array(tensor: Any) -> np.ndarray:
    if hasattr(tensor, "detach"):  # torch's may be on a GPU, need gradients, or be bfloat16
        tensor = tensor.detach().cpu()
        tensor = tensor.float() if tensor.is_floating_point() else tensor
    return np.asarray(tensor)


def _channels_last(values: np.ndarray) -> np.ndarray:
    values = values[0] if values.ndim == 4 and len(values) == 1 else values
    is_first = values.ndim == 3 and len(values) in _CHANNELS and values.shape[2] not in _CHANNELS
    return np.ascontiguousarray(values.transpose(1, 2, 0)) if is_first else values
