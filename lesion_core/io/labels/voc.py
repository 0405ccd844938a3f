"""Pascal VOC: an XML file of boxes for each image. It counts pixels from 1, ends included."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from lesion_core.io.labels.label_class import LabelClass
from lesion_core.io.labels.shapes import Annotation, ExportFile, ExportRecord, Shape
from lesion_core.types.geometry import Box, Size
from lesion_core.types.label_map import LesionClass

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
            degrees = float(thing.findtext("attributes/attribute[name='rotation']/value") or 0)
            shapes.append(
                Shape.rectangle(LabelClass.named(thing.findtext("name", "")), box, degrees)
            )
    size = Size(*(int(float(root.findtext(f"size/{side}") or 0)) for side in Size._fields))
    name, stated = root.findtext("filename"), size if all(size) else None
    return [Annotation(path, "Pascal VOC", tuple(shapes), name, stated, boxes_only=True)]


def write(records: Iterable[ExportRecord], classes: Sequence[LesionClass]) -> Iterator[ExportFile]:
    for record in records:
        root = Element("annotation")
        _add(root, {"filename": record.image.name})
        _add(SubElement(root, "size"), record.size._asdict() | {"depth": 3})
        for shape in record.shapes:
            _add(
                thing := SubElement(root, "object"),
                {"name": shape.label_class.name, "difficult": 0},
            )
            left, top, right, bottom = map(round, shape.box.corners)
            corners = dict(zip(_CORNERS, (left + 1, top + 1, right, bottom), strict=True))
            _add(SubElement(thing, "bndbox"), corners)
        indent(root)
        text = tostring(root, "unicode") + "\n"
        yield ExportFile(record.image.with_suffix(".xml"), text, [record.image])


def _add(parent: Element, children: dict) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)
