"""The statistics of the training images, by which a model tells an unfamiliar one."""

import numpy as np

from lesion_core.inference.ood import fit_ood_statistics, ood_features
from lesion_core.training.recipe import Recipe
from lesion_core.training.samples import SampleStore

_MAX_DRAWS, _DRAWS_PER_IMAGE = 1200, 12


def ood_statistics(training: SampleStore, validation: SampleStore, recipe: Recipe) -> str | None:
    """None for tiles: such a model takes any field of view, so whole images do not compare."""
    if recipe.tile_scale:
        return None
    random = np.random.default_rng(recipe.seed)

    def features(store: SampleStore, index: int, augment: bool = False) -> np.ndarray:
        sample = store.augmented(index, recipe, random) if augment else store[index]
        return ood_features(sample.resized(recipe.input_size).image)

    draws = min(_MAX_DRAWS, _DRAWS_PER_IMAGE * training.count)
    # Half are augmented, so that another clinic's camera and framing are familiar too.
    trained = [features(training, n * training.count // draws, bool(n % 2)) for n in range(draws)]
    validated = [features(validation, n) for n in range(min(_MAX_DRAWS, validation.count))]
    return fit_ood_statistics(np.array(trained), np.array(validated))
