"""Noticing that a model's label was corrected in another tool, and so is reviewed."""

import zlib
from dataclasses import replace

import numpy as np

from lesion_core.data.labelled import Label, MaskFile
from lesion_core.data.manifest import ManifestRow
from lesion_core.data.matching import LabelIndex


def label_checksum(label: Label) -> str:
    """Of a mask's bytes, or of one image's shapes, however their file is saved again."""
    if isinstance(label, MaskFile):
        content = b"".join(path.read_bytes() for path in label.paths)
    else:
        decimals = 6 if label.in_fractions else 2  # as they are written
        shapes = [
            (shape.label_class.key, np.rint(points * 10**decimals).astype(int).tolist())
            for shape in label.shapes
            for points in shape.polygons or [np.array(shape.box.corners)]
        ]
        content = ascii(sorted(map(ascii, shapes))).encode()
    return f"crc {zlib.crc32(content):08x}"


def with_checksum(row: ManifestRow, index: LabelIndex) -> ManifestRow:
    """For a label as its model made it."""
    labels = index.labels_of(row.image) if row.origin == "model-labelled" else []
    return replace(row, model_checksum=label_checksum(labels[0]) if labels else "")


def with_present_origin(row: ManifestRow, index: LabelIndex) -> ManifestRow:
    labels = index.labels_of(row.image) if row.model_checksum else []
    if labels and row.model_checksum.casefold() not in map(label_checksum, labels):
        return replace(row, origin="reviewed", model_checksum="")
    return row
