"""Whether a data set is of the kind that a model was trained on."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median

import numpy as np

from lesion_core.data import Labelled
from lesion_core.io.images import read_rgb
from lesion_core.metrics import Counts
from lesion_core.spec.model import ModelSpec
from lesion_core.training.scoring import torch_pipeline
from lesion_core.training.weights import load_network
from lesion_core.types.geometry import Box, Size

_SAMPLED = 24  # images
_MIN_BOX_IOU = 0.55
_GRID = Size(256, 256)


def is_in_domain(model: Path, items: Sequence[Labelled]) -> bool:
    """Whether the model finds a typical image's lesions, by boxes, which every label has."""
    spec = ModelSpec.read(model)
    pipeline, ious = torch_pipeline(load_network(model), spec), []
    for item in items[:: -(-len(items) // _SAMPLED)]:
        if boxes := item.boxes():
            image = read_rgb(item.image, spec.decode_size)
            found = (region.box for region in pipeline(image).regions)
            counts = Counts.of(_filled(found, image.size), _filled(boxes, image.size))
            ious.append(counts.ratios()["jaccard"])
    return bool(ious) and median(ious) >= _MIN_BOX_IOU


def _filled(boxes: Iterable[Box], size: Size) -> np.ndarray:
    mask = np.zeros(_GRID[::-1], bool)
    for box in boxes:
        mask[box.mapped(size.frame, _GRID.frame).clipped(_GRID).slices] = True
    return mask
