"""Post-processing that follows from the training images and their labels."""

from collections.abc import Iterable

import numpy as np

from lesion_core.errors import UsageError
from lesion_core.inference.regions import fill_holes
from lesion_core.spec.model import PostProcessing
from lesion_core.training.recipe import Recipe
from lesion_core.types.masks import SLIP, label_lesions

_EXCEPTIONS_ALLOWED = 0.01
_ZOOM_BELOW = 0.14


def fit_post_processing(
    masks: Iterable[np.ndarray], recipe: Recipe, can_show_holes: bool
) -> PostProcessing:
    holed, smallest = [], []
    for mask in masks:
        numbers, boxes = label_lesions(mask)
        if areas := [np.count_nonzero(numbers[box.slices] == n) for n, box in boxes.items()]:
            holed.append(np.count_nonzero(fill_holes(mask) & ~mask) > SLIP * max(areas))
            smallest.append(
                min(areas) / (recipe.input_size.frame.area if recipe.tile_scale else mask.size)
            )
    if not smallest:
        raise UsageError("every training label is empty, so there is nothing to learn")
    augmentation = None if recipe.tile_scale else recipe.augmentation
    return PostProcessing(
        fill_holes=can_show_holes and bool(np.mean(holed) <= _EXCEPTIONS_ALLOWED),
        min_area=round(float(min(smallest)) / 4, 6),
        trim_margins=augmentation in ("photos", "close-ups", "tissues"),
        # A closer look helps only a network that was trained on close-ups.
        zoom_below=_ZOOM_BELOW if augmentation in ("photos", "close-ups") else 0,
    )
