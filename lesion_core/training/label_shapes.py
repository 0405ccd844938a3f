"""Post-processing that follows from the training labels."""

from collections.abc import Iterable

import numpy as np

from lesion_core.errors import UsageError
from lesion_core.inference.gate import off_centre
from lesion_core.inference.regions import fill_holes
from lesion_core.spec.model import PostProcessing
from lesion_core.types.geometry import Size
from lesion_core.types.masks import SLIP, label_lesions

_EXCEPTIONS_ALLOWED = 0.01
_MIDDLE, _ASIDE_ALLOWED = 0.2, 0.1


def learn_post_processing(
    masks: Iterable[np.ndarray], can_show_holes: bool, tile: Size | None = None
) -> PostProcessing:
    """`tile` is the network's input, if it sees only that much of a mask at once."""
    several, holed, smallest, aside = [], [], [], []
    for mask in masks:
        numbers, boxes = label_lesions(mask)
        if areas := [np.count_nonzero(numbers[box.slices] == n) for n, box in boxes.items()]:
            several.append(len(areas) > 1)
            aside.append(off_centre(next(iter(boxes.values())), Size.of(mask.shape)) > _MIDDLE)
            holed.append(np.count_nonzero(fill_holes(mask) & ~mask) > SLIP * max(areas))
            smallest.append(min(areas) / (tile.frame.area if tile else mask.size))
    if not smallest:
        raise UsageError("every training label is empty, so there is nothing to learn")
    single_region = bool(np.mean(several) <= _EXCEPTIONS_ALLOWED)
    return PostProcessing(
        single_region=single_region,
        centred=single_region and bool(np.mean(aside) <= _ASIDE_ALLOWED),
        fill_holes=can_show_holes and bool(np.mean(holed) <= _EXCEPTIONS_ALLOWED),
        min_area=round(float(min(smallest)) / 4, 6),
    )
