"""The mask files of a results folder: as a model writes them, and as a user may save them again."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lesion_core.io.labels.label_class import LabelClass
from lesion_core.io.labels.mask_encoding import MaskEncoding, MaskLegend
from lesion_core.io.labels.masks import class_colour, encode_label_map, encode_mask
from lesion_core.types.label_map import LesionClass
from lesion_core.types.segmentation import Segmentation


def encode_segmentation(result: Segmentation) -> bytes:
    """A 1-bit PNG or, from a model with several classes, a palette PNG of their values."""
    if len(result.classes) > 1:
        return encode_label_map(result.label_map.classes)
    return encode_mask(result.mask)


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
