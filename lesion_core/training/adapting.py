"""Fitting a recipe to what the training images are like."""

import math
from collections.abc import Sequence
from statistics import median

import numpy as np

from lesion_core.data.inspection import Facts
from lesion_core.errors import UsageError
from lesion_core.nets.vit import PATCH
from lesion_core.training.recipe import Recipe
from lesion_core.types.geometry import Size
from lesion_core.types.image import Window

# In the network's pixels: objects under the first are lost, and the second is plenty.
_SMALLEST_SIDE, _TILED_SIDE = 10, 24
_CROWD = 20
_SCAN_SIDE, _SIZE_STEP = 256, 32
_MAX_VIEWS = 32


def adapt(
    recipe: Recipe, facts: Sequence[Facts], is_dense: bool, keep_size: bool, classes: int = 1
) -> Recipe:
    if not (with_lesions := [image for image in facts if image.lesions]):
        raise UsageError("every training label is empty, so there is nothing to learn")
    size = Size(*(round(median(sides)) for sides in zip(*(f.size for f in facts), strict=True)))
    is_grey = median(image.is_grey for image in facts) == 1
    input_size = recipe.input_size
    if is_grey and not (keep_size or recipe.augmentation):
        steps = (max(2, round(side / _SIZE_STEP)) for side in size.within(_SCAN_SIDE))
        input_size = Size(*(step * _SIZE_STEP for step in steps))

    side, count = (
        median(getattr(f, name) for f in with_lesions) for name in ("lesion_side", "lesions")
    )
    tiles = size.frame.area / input_size.frame.area
    is_lost = side / math.sqrt(tiles) < _SMALLEST_SIDE
    tile_scale = None
    if is_dense and tiles > 1 and (is_lost or count > _CROWD):
        tile_scale = round(min(1, max(_TILED_SIDE / side, 1 / math.sqrt(tiles))), 3)
    if count > (most := recipe.network.get("max_lesions", math.inf)):
        raise UsageError(
            f"a typical image has {count:g} objects, and this detector finds at most {most}: "
            "use a dense method, such as fast or dsca"
        )
    subject = "scans" if is_grey else "slides" if tile_scale else "photos"
    views = round(tiles * (tile_scale or 0) ** 2)
    network = {name: value for name, value in recipe.network.items() if name != "classes"}
    if classes > 1:
        network["classes"] = classes
    if "grid" in network:
        network["grid"] = [round(side / PATCH) for side in input_size]
    if tile_scale:
        network.pop("region_scores", None)
    return recipe.model_copy(
        update={
            "network": network,
            "input_size": input_size,
            "augmentation": recipe.augmentation or subject,
            "cooldown": recipe.cooldown if (recipe.augmentation or subject) == "photos" else 0,
            "tile_scale": tile_scale,
            "views_per_image": max(recipe.views_per_image, min(_MAX_VIEWS, views)),
            "window": _window(with_lesions)
            if all(image.is_high_bit_depth for image in facts)
            else None,
        }
    )


def _window(facts: Sequence[Facts]) -> Window:
    """A little more than the values around a typical image's lesions."""
    low, high = np.median([image.levels for image in facts if image.levels], axis=0).tolist()
    margin = (high - low) / 10 or 1
    return Window(low - margin, high + margin)
