"""Training samples: decoded once, kept small on disk, and augmented as they are drawn."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import Dataset

from lesion_core.data import Labelled
from lesion_core.errors import ImageError
from lesion_core.io.images import read_rgb
from lesion_core.parallel import each_image
from lesion_core.training.augment.geometric import random_tile
from lesion_core.training.augment.policies import POLICIES, Policy
from lesion_core.training.augment.prompts import prompted_view
from lesion_core.training.augment.sample import Sample
from lesion_core.training.augment.scenes import with_painted_lesions
from lesion_core.training.recipe import Recipe
from lesion_core.training.targets import Target
from lesion_core.types.geometry import Size

# Close-ups and sharp background crops need more pixels than the network's input has.
_SPARE_RESOLUTION, _MIN_STORED_SIDE = 1.5, 448
_LABELLED_PER_PSEUDO = 0.4
_MILD = 0.55  # of the views in the cooldown


@dataclass(frozen=True)
class SampleStore:
    """One small file per sample, so that memory does not grow with the data set."""

    files: tuple[Path, ...]

    @classmethod
    def at(cls, folder: Path, count: int) -> SampleStore:
        return cls(tuple(folder / f"{index}.bin" for index in range(count)))

    @property
    def count(self) -> int:
        return len(self.files)

    def fill(self, items: Sequence[Labelled], target: Target, recipe: Recipe) -> None:
        def store(index: int) -> None:
            sample = _decode(items[index], target, recipe)
            planes = (
                sample.image.reshape(3, *sample.mask.shape),
                sample.mask[None],
                sample.classes[None],
            )
            # `np.save` would report a full disk without its cause.
            header = np.array(sample.mask.shape, np.int32).tobytes()
            self.files[index].parent.mkdir(parents=True, exist_ok=True)
            self.files[index].write_bytes(header + np.concatenate(planes).tobytes())

        for _, outcome in each_image(store, range(self.count)):
            if isinstance(outcome, ImageError):
                raise outcome

    def __getitem__(self, index: int) -> Sample:
        """Mapped into memory, so that a tile reads only its own part."""
        stored = np.asarray(np.memmap(self.files[index], np.uint8, "r"))
        height, width = stored[:8].view(np.int32)
        planes = stored[8:].reshape(5, height, width)
        return Sample(planes[:3].reshape(height, width, 3), planes[3], planes[4])

    def __iter__(self) -> Iterator[Sample]:
        return (self[index] for index in range(self.count))

    def augmented(
        self, index: int, recipe: Recipe, random: Generator, mildly: bool = False
    ) -> Sample:
        """A random view of a sample, at the input size."""
        sample, size = self[index], recipe.input_size
        if recipe.tile_scale:
            sample = random_tile(sample, size, random)
        if mildly:
            view = policy_of(recipe).mildly(sample, size, random)
            is_painted = recipe.synthetic and random.random() < recipe.synthetic
            return with_painted_lesions(view, sample, random) if is_painted else view
        return policy_of(recipe)(sample, size, random, partial(self._any, random))

    def prompted(self, index: int, recipe: Recipe, random: Generator) -> tuple[np.ndarray, ...]:
        """The layers of a random view of one lesion, and its box."""
        other = partial(self._any, random)
        view, box = prompted_view(self[index], recipe.input_size, random, other, recipe.synthetic)
        return *policy_of(recipe).photometric(view, random), np.array(box, np.float32)

    def _any(self, random: Generator) -> Sample:
        return self[int(random.integers(self.count))]


class Stores(NamedTuple):
    training: SampleStore
    validation: SampleStore
    pseudo_labelled: SampleStore = SampleStore(())

    def trained_on(self, with_validation: bool = False) -> SampleStore:
        """Labelled samples are repeated, so that a teacher's many do not drown them."""
        labelled = self.training.files + self.validation.files * with_validation
        repeats = math.ceil(_LABELLED_PER_PSEUDO * self.pseudo_labelled.count / len(labelled))
        return SampleStore(labelled * max(1, repeats) + self.pseudo_labelled.files)


def policy_of(recipe: Recipe) -> Policy:
    return POLICIES[recipe.augmentation or "photos"]


def _decode(item: Labelled, target: Target, recipe: Recipe) -> Sample:
    limit = Size(
        *(max(side, _MIN_STORED_SIDE) for side in recipe.input_size.scaled(_SPARE_RESOLUTION))
    )
    image = read_rgb(item.image, None if recipe.tile_scale else limit, recipe.window)
    if recipe.tile_scale:
        return target(item, image, image.undistorted_size.scaled(recipe.tile_scale))
    return target(item, image, Size(*map(min, image.size, limit)))


@dataclass(frozen=True)
class AugmentedBatches(Dataset[list[Tensor]]):
    """A batch depends only on the seed, the step and the rank, so a resumed run repeats exactly."""

    stores: Stores
    recipe: Recipe
    rank: int = 0
    processes: int = 1
    are_prompted: bool = False

    @property
    def batch_size(self) -> int:
        """Of this process. Batch normalisation of pooled features needs two images."""
        return max(2, -(-self.recipe.batch_size // self.processes))

    @property
    def views(self) -> int:
        """In an epoch."""
        return self.stores.training.count * self.recipe.views_per_image

    @property
    def steps_per_epoch(self) -> int:
        return -(-self.views // (self.batch_size * self.processes))

    def __getitem__(self, step: int) -> list[Tensor]:
        epoch, position = divmod(step, self.steps_per_epoch)
        store = self.stores.trained_on(with_validation=epoch >= self.recipe.validated_epochs)
        whole = store.count * math.ceil(self.views / store.count)
        order = np.random.default_rng([self.recipe.seed, epoch]).permutation(whole)
        first = (position * self.processes + self.rank) * self.batch_size
        random = np.random.default_rng([self.recipe.seed, epoch, first, 1])
        places = range(first, first + self.batch_size)
        indices = order.take(places, mode="wrap") % store.count
        is_cooling = self.recipe.epochs - epoch <= self.recipe.cooldown * self.recipe.epochs
        views = (
            store.prompted(index, self.recipe, random)
            if self.are_prompted
            else store.augmented(index, self.recipe, random, is_cooling and random.random() < _MILD)
            for index in indices
        )
        return [torch.from_numpy(np.stack(layer)) for layer in zip(*views, strict=True)]
