"""Segment lesions without torch."""

from typing import TYPE_CHECKING

from lesion_core.data.photos import find_photos
from lesion_core.errors import ImageError, LesionError, UsageError
from lesion_core.inference.confidence import CHECK_BELOW
from lesion_core.io.images import decode
from lesion_core.io.labels.mask_encoding import read_alone as read_label_map
from lesion_core.io.labels.masks import class_colour, encode_mask, read_mask
from lesion_core.metrics import score_image
from lesion_core.spec.folder import copy_model
from lesion_core.types.geometry import Box, Size
from lesion_core.types.image import Image
from lesion_core.types.label_map import LabelMap, LesionClass
from lesion_core.types.lesion import Lesion
from lesion_core.types.scale import Scale, Spacing
from lesion_core.types.segmentation import Region, Segmentation, painted
from lesion_edge.bundled import bundled_models
from lesion_edge.overlay import (
    EXTRA_COLOUR,
    MISSED_COLOUR,
    data_url,
    draw_errors,
    draw_overlay,
    tint,
    trace_outlines,
)
from lesion_edge.reviewed_set import ReviewedSet
from lesion_edge.runs.batch import segment_files
from lesion_edge.runs.mask_files import encode_segmentation
from lesion_edge.segmenter import Segmenter, example_images

if TYPE_CHECKING:
    from lesion_edge.evaluation.api import evaluate

__all__ = [
    "CHECK_BELOW",
    "EXTRA_COLOUR",
    "MISSED_COLOUR",
    "Box",
    "Image",
    "ImageError",
    "LabelMap",
    "Lesion",
    "LesionClass",
    "LesionError",
    "Region",
    "ReviewedSet",
    "Scale",
    "Segmentation",
    "Segmenter",
    "Size",
    "Spacing",
    "UsageError",
    "bundled_models",
    "class_colour",
    "copy_model",
    "data_url",
    "decode",
    "draw_errors",
    "draw_overlay",
    "encode_mask",
    "encode_segmentation",
    "evaluate",
    "example_images",
    "find_photos",
    "painted",
    "read_label_map",
    "read_mask",
    "score_image",
    "segment_files",
    "tint",
    "trace_outlines",
]


def __getattr__(name: str) -> object:
    """Scoring is imported on first use, so that segmenting does not wait for every label format."""
    if name != "evaluate":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from lesion_edge.evaluation.api import evaluate

    return evaluate
