"""Post-processing that follows from the training images and their labels."""

from collections.abc import Iterable

import numpy as np

from lesion_core.errors import UsageError
from lesion_core.inference.regions import fill_holes
from lesion_core.spec.model import PostProcessing
from lesion_core.training.recipe import Recipe
from lesion_core.types.masks import SLIP, label_lesions

_EXCEPTIONS_ALLOWED = 0.01
_FOR_PHOTOS = {"trim_margins": True, "zoom_below": 0.14}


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
    rules = PostProcessing(
        fill_holes=can_show_holes and bool(np.mean(holed) <= _EXCEPTIONS_ALLOWED),
        min_area=round(float(min(smallest)) / 4, 6),
    )
    is_photo = recipe.augmentation in ("photos", "tissues") and not recipe.tile_scale
    return rules.model_copy(update=_FOR_PHOTOS) if is_photo else rules
