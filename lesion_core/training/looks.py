"""Learning what the training pictures look like, so that a model can tell a strange one."""

import numpy as np

from lesion_core.inference.confidence import learn_looks, look_of
from lesion_core.training.augment.geometric import Sample
from lesion_core.training.recipe import Recipe
from lesion_core.training.samples import AUGMENTATIONS, SampleStore
from lesion_core.types.image import resize

_MOST_DRAWS, _DRAWS_PER_IMAGE = 1200, 12


def usual_looks(training: SampleStore, validation: SampleStore, recipe: Recipe) -> str | None:
    """None for tiles: such a model takes any field of view, so whole pictures do not compare."""
    if recipe.tile_scale:
        return None
    random, size = np.random.default_rng(recipe.seed), recipe.input_size
    camera = AUGMENTATIONS[recipe.augmentation or "photos"].camera

    def look(store: SampleStore, index: int, vary: bool) -> np.ndarray:
        sample = Sample(*(resize(layer, size) for layer in store[index]))
        return look_of((camera(sample, random) if vary else sample).image)

    draws = min(_MOST_DRAWS, _DRAWS_PER_IMAGE * training.count)
    # Half are seen through other cameras, so that another clinic's pictures are familiar too.
    trained = [look(training, n * training.count // draws, bool(n % 2)) for n in range(draws)]
    validated = [look(validation, n, False) for n in range(min(_MOST_DRAWS, validation.count))]
    return learn_looks(np.array(trained), np.array(validated))
