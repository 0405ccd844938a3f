"""Which augmentations each kind of image gets."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.random import Generator

from lesion_core.training.augment import geometric, lesion_free, photometric, scenes
from lesion_core.training.augment.distractors import with_distractors
from lesion_core.training.augment.sample import Sample
from lesion_core.training.recipe import Augmentation
from lesion_core.types.geometry import Size

_View = Callable[[Sample, Size, Generator], Sample]

_PHOTO_VIEWS: dict[_View, float] = {
    geometric.whole_view: 0.41,
    geometric.close_up: 0.14,
    geometric.off_centre_view: 0.08,
    geometric.mirrored_view: 0.08,
    lesion_free.background_view: 0.21,
    lesion_free.inpainted_view: 0.08,
}
_TRANSPOSED, _COLLAGE, _DRAWN = 0.45, 0.02, 0.02
_MILD_NEGATIVES = 0.22
_FROM_LARGEST = 0.4  # of the background crops, since only large images give sharp ones
_PASTED_ON_BACKGROUND, _PASTED_BESIDE_LESIONS = 0.18, 0.06
_CLOSE_UPS, _PASTED_IN_CLOSE_UPS = 0.25, 0.3


@dataclass(frozen=True)
class Policy:
    geometric: _View
    photometric: Callable[[Sample, Generator], Sample] = lambda sample, _: sample

    def __call__(
        self, sample: Sample, size: Size, random: Generator, other: Callable[[], Sample]
    ) -> Sample:
        """One augmented view of `sample`. `other` draws another sample of the same set."""
        return self.photometric(self.geometric(sample, size, random), random)

    def mildly(self, sample: Sample, size: Size, random: Generator) -> Sample:
        """A view that keeps the image's own colours."""
        return self.geometric(sample, size, random)


class ScenePolicy(Policy):
    """For photos, which people frame in any way and which may hold any number of lesions."""

    def __call__(
        self, sample: Sample, size: Size, random: Generator, other: Callable[[], Sample]
    ) -> Sample:
        if random.random() < _TRANSPOSED:
            sample = sample.transposed()
        if random.random() < _COLLAGE:
            parts = [sample, *(other() for _ in range(random.choice([1, 1, 3])))]
            view = scenes.collage([self.geometric(part, size, random) for part in parts], random)
        else:
            chosen = list(_PHOTO_VIEWS)[
                random.choice(len(_PHOTO_VIEWS), p=[*_PHOTO_VIEWS.values()])
            ]
            if chosen is lesion_free.background_view and random.random() < _FROM_LARGEST:
                sample = max(sample, other(), other(), other(), key=lambda s: s.mask.size)
            view = chosen(sample, size, random)
        if random.random() < (_PASTED_BESIDE_LESIONS if view.mask.any() else _PASTED_ON_BACKGROUND):
            donors = (other() for _ in range(random.integers(1, 6)))
            view = scenes.with_pasted_lesions(view, donors, random)
        if random.random() < _DRAWN:
            view = scenes.flat_drawing(view, random)
        return with_distractors(self.photometric(view, random), random)

    def mildly(self, sample: Sample, size: Size, random: Generator) -> Sample:
        sample = sample.transposed() if random.random() < _TRANSPOSED else sample
        # With no negatives among them, natural colours would come to mean a lesion.
        is_negative = random.random() < _MILD_NEGATIVES
        return (lesion_free.background_view if is_negative else geometric.flipped_view)(
            sample, size, random
        )


class CloseUpPolicy(Policy):
    """For a few photos of a new kind of lesion: those parts of the scenes that are soon learnt."""

    def __call__(
        self, sample: Sample, size: Size, random: Generator, other: Callable[[], Sample]
    ) -> Sample:
        framing = geometric.close_up if random.random() < _CLOSE_UPS else self.geometric
        view = framing(sample, size, random)
        if random.random() < _PASTED_IN_CLOSE_UPS:
            donors = (other() for _ in range(random.integers(1, 4)))
            view = scenes.with_pasted_lesions(view, donors, random)
        return self.photometric(view, random)


POLICIES: dict[Augmentation, Policy] = {
    "photos": ScenePolicy(geometric.whole_view, photometric.random_camera),
    "close-ups": CloseUpPolicy(geometric.whole_view, photometric.random_colours),
    "tissues": Policy(geometric.whole_view, photometric.random_exposure),
    "scans": Policy(geometric.upright_view, photometric.random_scanner),
    "slides": Policy(geometric.whole_view, photometric.random_microscope),
    "turns": Policy(geometric.whole_view),
    "tilts": Policy(geometric.tilted_view),
}
