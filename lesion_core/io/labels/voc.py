"""Pascal VOC: an XML file of boxes for each image. It counts pixels from 1, ends included."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from lesion_core.io.labels.shapes import Annotation, Shape, Sheet
from lesion_core.types.geometry import Box, Size

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read(path: Path, root: Element) -> list[Annotation] | None:
    if root.tag != "annotation":
        return None
    shapes = []
    for thing in root.findall("object"):
        if thing.find("bndbox") is None:
            raise ValueError("an object has no bndbox, and only boxes are read from Pascal VOC")
        left, top, right, bottom = (float(thing.findtext(f"bndbox/{c}", "")) for c in _CORNERS)
        if any((left, top, right, bottom)):
            box = Box.from_corners(left - 1, top - 1, right, bottom)
            shapes.append(Shape(thing.findtext("name", "").strip(), box))
    size = Size(*(int(float(root.findtext(f"size/{side}") or 0)) for side in Size._fields))
    name, stated = root.findtext("filename"), size if all(size) else None
    return [Annotation(path, "Pascal VOC", tuple(shapes), name, stated, boxes_only=True)]


def write(sheets: Iterable[Sheet]) -> Iterator[tuple[Path, str]]:
    for sheet in sheets:
        root = Element("annotation")
        _add(root, {"filename": sheet.image.name})
        _add(SubElement(root, "size"), sheet.size._asdict() | {"depth": 3})
        for shape in sheet.shapes:
            _add(thing := SubElement(root, "object"), {"name": "lesion", "difficult": 0})
            left, top, right, bottom = map(round, shape.box.corners)
            corners = dict(zip(_CORNERS, (left + 1, top + 1, right, bottom), strict=True))
            _add(SubElement(thing, "bndbox"), corners)
        indent(root)
        yield sheet.image.with_suffix(".xml"), tostring(root, "unicode") + "\n"


def _add(parent: Element, children: dict) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)
