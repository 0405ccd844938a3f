"""The mask files of a results folder: as a model writes them, and as a user may save them again."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lesion_core.io.labels.label_class import LabelClass
from lesion_core.io.labels.mask_encoding import MaskEncoding, MaskLegend
from lesion_core.io.labels.masks import class_colour, encode_label_map, encode_packed_mask
from lesion_core.types.label_map import LesionClass
from lesion_core.types.segmentation import Segmentation


def encode_segmentation(result: Segmentation) -> bytes:
    """A 1-bit PNG or, from a model with several classes, a palette PNG of their values."""
    if len(result.classes) > 1:
        return encode_label_map(result.label_map.classes)
    # Region by region, so that a large photo's whole mask is never made.
    rows = np.zeros((result.size.height, -(-result.size.width // 8)), np.uint8)
    for region in result.regions:
        down, across = region.box.slices
        first, offset = divmod(across.start, 8)
        packed = np.packbits(region.mask, axis=1)
        # A region that starts within a byte spills into the next.
        for start, bits in (first, packed >> offset), (first + 1, packed << (8 - offset)):
            target = rows[down, start : start + bits.shape[1]]
            target |= bits[:, : target.shape[1]]
    return encode_packed_mask(rows, result.size.width)


def encoding_of(masks: Sequence[Path], classes: Sequence[LesionClass]) -> MaskEncoding:
    """An editor may have turned a palette's indices into its colours."""
    if len(classes) == 1:
        return MaskLegend.of(masks).encoding(lambda _: classes[0].value)
    declared = [LabelClass(name, value, value, class_colour(value)) for value, name in classes]
    values = {name: value for value, name in classes}
    legend = MaskLegend.of(masks, declared)
    # Anything else that was painted is left out of the encoding, which then names it.
    known = {
        code: found
        for code, found in legend.classes.items()
        if found.name in values or not found.is_foreground
    }
    return replace(legend, classes=known).encoding(lambda found: values[found.name])
