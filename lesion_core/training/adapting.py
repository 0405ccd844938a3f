"""Fitting a recipe to what the training images are like."""

import math
from collections.abc import Iterable, Sequence
from statistics import median

import numpy as np

from lesion_core.data.inspection import Facts
from lesion_core.errors import UsageError
from lesion_core.nets.vit import PATCH
from lesion_core.training.recipe import Augmentation, Recipe
from lesion_core.types.geometry import Size
from lesion_core.types.image import Window

# In the network's pixels: objects under the first are lost, and the second is plenty.
_SMALLEST_SIDE, _TILED_SIDE = 10, 24
_CROWD = 20
_SCAN_SIDE, _SIZE_STEP = 256, 32
# A photo's input grows until a typical lesion has the first side, up to a square of the second.
_PHOTO_LESION_SIDE, _MAX_PHOTO_SIDE = 40, 320
_MAX_ASPECT = 2
_MAX_VIEWS = 32


def adapt(
    recipe: Recipe,
    facts: Sequence[Facts],
    is_dense: bool,
    keep_size: bool,
    classes: int = 1,
    colour: Augmentation = "photos",
) -> Recipe:
    """`colour` is the augmentation for colour images that need no tiles."""
    if not (with_lesions := [image for image in facts if image.lesions]):
        raise UsageError("every training label is empty, so there is nothing to learn")
    size = Size(*(round(median(sides)) for sides in zip(*(f.size for f in facts), strict=True)))
    is_grey = median(image.is_grey for image in facts) == 1
    side, count = (
        median(getattr(f, name) for f in with_lesions) for name in ("lesion_side", "lesions")
    )
    input_size = recipe.input_size
    if is_grey and not keep_size:
        input_size = _in_steps(size.within(_SCAN_SIDE))
    elif is_dense and not keep_size and count <= _CROWD:
        input_size = _photo_size(with_lesions, input_size)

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
    subject = "scans" if is_grey else "slides" if tile_scale else colour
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


def _photo_size(facts: Sequence[Facts], least: Size) -> Size:
    """Of a typical photo's shape, and never finer than its own pixels."""
    aspect = median(f.size.width / f.size.height for f in facts)
    own = median(math.sqrt(f.size.frame.area) for f in facts)
    extent = median(f.lesion_side / math.sqrt(f.size.frame.area) for f in facts)
    side = max(math.sqrt(least.frame.area), min(_PHOTO_LESION_SIDE / extent, _MAX_PHOTO_SIDE, own))
    stretch = math.sqrt(min(max(aspect, 1 / _MAX_ASPECT), _MAX_ASPECT))
    return _in_steps((side * stretch, side / stretch))


def _in_steps(sides: Iterable[float]) -> Size:
    return Size(*(max(2, round(side / _SIZE_STEP)) * _SIZE_STEP for side in sides))


def _window(facts: Sequence[Facts]) -> Window:
    """A little more than the values around a typical image's lesions."""
    low, high = np.median([image.levels for image in facts if image.levels], axis=0).tolist()
    margin = (high - low) / 10 or 1
    return Window(low - margin, high + margin)
