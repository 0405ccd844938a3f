"""Training samples: decoded once, kept small on disk, and augmented as they are drawn."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from lesion_core.data import Labelled
from lesion_core.errors import ImageError
from lesion_core.io.images import read_rgb
from lesion_core.parallel import each_image
from lesion_core.spec.model import SHARED_DECODE_SIZE
from lesion_core.training.augment import geometric, photometric
from lesion_core.training.augment.box_prompts import boxed_view
from lesion_core.training.augment.geometric import Sample
from lesion_core.training.recipe import Recipe
from lesion_core.training.targets import Target
from lesion_core.types.geometry import Size

# Close-ups need more pixels than the network's input has.
_SPARE_RESOLUTION = 1.5


class Steps(NamedTuple):
    view: Callable[[Sample, Size, np.random.Generator], Sample]
    whole_view: Callable[[Sample, Size, np.random.Generator], Sample]  # to draw a box in
    camera: Callable[[Sample, np.random.Generator], Sample] = lambda sample, _: sample


AUGMENTATIONS = {
    "photos": Steps(geometric.random_view, geometric.whole_view, photometric.random_camera),
    "scans": Steps(geometric.upright_view, geometric.upright_view, photometric.random_scanner),
    "slides": Steps(geometric.whole_view, geometric.whole_view, photometric.random_microscope),
    "turns": Steps(geometric.whole_view, geometric.whole_view),
    "tilts": Steps(geometric.tilted_view, geometric.tilted_view),
}


@dataclass(frozen=True)
class SampleStore:
    """One small file per sample, so that memory does not grow with the data set."""

    folder: Path
    count: int

    def fill(self, items: Sequence[Labelled], target: Target, recipe: Recipe) -> None:
        def store(index: int) -> None:
            layers = np.dstack(_decode(items[index], target, recipe))
            np.save(self.folder / f"{index}.npy", layers)

        self.folder.mkdir(parents=True, exist_ok=True)
        for _, outcome in each_image(store, range(self.count)):
            if isinstance(outcome, ImageError):
                raise outcome

    def __getitem__(self, index: int) -> Sample:
        return Sample(*map(np.ascontiguousarray, self.mapped(index)))

    def mapped(self, index: int) -> Sample:
        """Read only where it is used."""
        layers = np.load(self.folder / f"{index}.npy", mmap_mode="r")
        return Sample(layers[..., :3], layers[..., 3])

    def __iter__(self) -> Iterator[Sample]:
        return (self[index] for index in range(self.count))


def _decode(item: Labelled, target: Target, recipe: Recipe) -> Sample:
    limit = Size(*map(max, recipe.input_size.scaled(_SPARE_RESOLUTION), SHARED_DECODE_SIZE))
    picture = read_rgb(item.image, None if recipe.tile_scale else limit, recipe.window)
    size = Size(*map(min, picture.size, limit))
    if recipe.tile_scale:
        size = picture.size.scaled(recipe.tile_scale)
    return Sample(picture.resized(size), target(item, picture, size))


@dataclass(frozen=True)
class AugmentedBatches(Dataset[list[Tensor]]):
    """A batch depends only on the seed, the step and the rank, so a resumed run repeats exactly."""

    store: SampleStore
    recipe: Recipe
    rank: int = 0
    processes: int = 1

    @property
    def batch_size(self) -> int:
        return -(-self.recipe.batch_size // self.processes)

    @property
    def views(self) -> int:
        return self.store.count * self.recipe.views_per_image

    @property
    def steps_per_epoch(self) -> int:
        return -(-self.views // (self.batch_size * self.processes))

    def __getitem__(self, step: int) -> list[Tensor]:
        epoch, position = divmod(step, self.steps_per_epoch)
        order = np.random.default_rng([self.recipe.seed, epoch]).permutation(self.views)
        first = (position * self.processes + self.rank) * self.batch_size
        random = np.random.default_rng([self.recipe.seed, epoch, first, 1])
        places = range(first, first + self.batch_size)
        indices = order.take(places, mode="wrap") % self.store.count
        layers = [*zip(*(self._augment(index, random) for index in indices), strict=True)]
        if self.recipe.network.get("boxed"):
            chosen = indices[: max(2, self.batch_size // 2)]
            layers += zip(*(self._boxed(index, random) for index in chosen), strict=True)
        return [torch.from_numpy(np.stack(layer)) for layer in layers]

    @property
    def _steps(self) -> Steps:
        return AUGMENTATIONS[self.recipe.augmentation or "photos"]

    def _augment(self, index: int, random: np.random.Generator) -> Sample:
        size = self.recipe.input_size
        if self.recipe.tile_scale:
            sample = geometric.random_tile(self.store.mapped(index), size, random)
        else:
            sample = self.store[index]
        return self._steps.camera(self._steps.view(sample, size, random), random)

    def _boxed(self, index: int, random: np.random.Generator) -> tuple[np.ndarray, ...]:
        sample = self.store[index]
        turned = self._steps.whole_view(sample, Size.of(sample.mask.shape), random)
        crop, box = boxed_view(turned, random)
        return *self._steps.camera(crop, random), np.array(box.corners, np.float32)
