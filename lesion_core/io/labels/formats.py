"""Every label format that is text, behind one reader and one table of writers."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from lesion_core.errors import LesionError, UsageError
from lesion_core.io.labels import box_table, coco, cvat, label_studio, labelme, via, voc, yolo
from lesion_core.io.labels.shapes import Annotation, ExportFile, ExportRecord
from lesion_core.types.label_map import LesionClass

# A reader returns None for a file that is not in its format.
_Reader = Callable[[Path, Any], list[Annotation] | None]
_Writer = Callable[[Iterable[ExportRecord], Sequence[LesionClass]], Iterator[ExportFile]]


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig")


# By suffix: how to parse such a file, and the readers that may recognise what it holds.
_READERS: dict[str, tuple[Callable[[bytes], Any], list[_Reader]]] = {
    ".json": (json.loads, [coco.read, labelme.read, via.read, label_studio.read]),
    ".xml": (ElementTree.fromstring, [voc.read, cvat.read]),
    ".txt": (_text, [yolo.read]),
    ".csv": (_text, [via.read_csv, box_table.read]),
    ".tsv": (_text, [box_table.read]),
}
LABEL_SUFFIXES = frozenset(_READERS)
WRITERS: dict[str, _Writer] = {
    "coco": coco.write,
    "labelme": labelme.write,
    "via": via.write,
    "voc": voc.write,
    "yolo": yolo.write,
    "csv": box_table.write,
}
BOX_FORMATS = ("voc", "csv")


class UnreadableFileError(LesionError):
    """A file that may or may not have been meant to hold labels."""


class DamagedFileError(UnreadableFileError):
    """It is not valid JSON or XML."""


def read_annotations(path: Path) -> list[Annotation]:
    """A file that holds labels and has a fault is a `UsageError`."""
    suffix = path.suffix.lower()
    parse, readers = _READERS[suffix]
    try:
        content = parse(path.read_bytes())
    except UnicodeDecodeError:
        raise UnreadableFileError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except (ValueError, LookupError, RecursionError, ElementTree.ParseError) as error:
        raise DamagedFileError(f"{path} is damaged: {error}") from None
    try:
        for read in readers:
            if (annotations := read(path, content)) is not None:
                return [annotation.without_marks() for annotation in annotations]
    except KeyError as error:
        raise UsageError(f"{path}: an entry lacks {error}") from None
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError, csv.Error) as error:
        raise UsageError(f"{path}: {error}") from None
    if isinstance(content, dict) and content.get("type") in ("FeatureCollection", "Feature"):
        raise UnreadableFileError(explain_unread_type(path, ".geojson"))
    columns = f": boxes need the columns {box_table.COLUMNS}" if suffix.endswith("sv") else ""
    raise UnreadableFileError(f"{path} is in no known label format{columns}")


_SLICES = "export each slice and its mask as PNG or TIFF"
_ARRAYS = "save each image and its mask as PNG or TIFF"
_SHAPES = "export the shapes as mask images or COCO"
# Types that hold images or labels and are not read: what they are, and what to give instead.
_UNREAD_TYPES = {
    **dict.fromkeys((".nii", ".nii.gz"), ("NIfTI", _SLICES)),
    ".nrrd": ("NRRD", _SLICES),
    **dict.fromkeys((".mha", ".mhd"), ("MetaImage", _SLICES)),
    **dict.fromkeys((".npy", ".npz"), ("a NumPy array", _ARRAYS)),
    ".mat": ("a MATLAB file", _ARRAYS),
    **dict.fromkeys((".h5", ".hdf5"), ("HDF5", _ARRAYS)),
    **dict.fromkeys((".psd", ".xcf"), ("a layered image", "export the mask's layer as PNG")),
    **dict.fromkeys((".svs", ".ndpi", ".mrxs"), ("a whole slide", "export tiles as PNG or TIFF")),
    ".geojson": ("GeoJSON", _SHAPES),
    ".roi": ("an ImageJ selection", _SHAPES),
    ".svg": ("SVG", _SHAPES),
}


def unread_type(path: Path) -> str | None:
    """The ending of a file that may hold images or labels, in a type that is not read."""
    name = path.name.lower()
    ending = ".nii.gz" if name.endswith(".nii.gz") else name[name.rfind(".") :]
    return ending if ending in _UNREAD_TYPES else None


def explain_unread_type(path: Path, ending: str) -> str:
    return "{} is {}, which is not read: {}".format(path, *_UNREAD_TYPES[ending])
