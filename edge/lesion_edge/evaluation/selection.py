"""Which of a data set's images are scored."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from lesion_core.console import progress_bar
from lesion_core.data import Dataset
from lesion_core.data.fingerprints import fingerprint
from lesion_core.errors import UsageError
from lesion_core.parallel import each_image
from lesion_core.training.known_images import KnownImages, Use

Split = Literal["train", "val", "test", "all"]
Say = Callable[[str], None]


def images_of(data: Dataset, split: Split | None, say: Say) -> tuple[str | None, list[Path]]:
    """The split, and its images that have a reviewed label. The labels are not read yet."""
    chosen = split or _default_split(data, say)
    images = [i for name in data.splits if chosen in (name, "all") for i in data.images[name]]
    if not images:
        raise UsageError(f"{data.root} has no {chosen} split")
    for omission in data.omissions():
        say(omission)
    unlabelled = [image for image in images if not data.index.find(image, outlines=True)]
    if not (data.layout.unlabelled == "empty" and data.has_labels):
        if len(unlabelled) == len(images) or (unlabelled and not data.may_skip(unlabelled)):
            raise UsageError(data.explain_unlabelled(unlabelled))
        skipped = set(unlabelled)
        images = [image for image in images if image not in skipped]
    if not (reviewed := [image for image in images if data.origin_of(image) == "reviewed"]):
        raise UsageError(f"every label to score in {data.root} is model-labelled")
    if len(reviewed) < len(images):
        say(f"Leaving out {len(images) - len(reviewed)} model-labelled images")
    return chosen, reviewed


def _default_split(data: Dataset, say: Say) -> str | None:
    if len(data.splits) == 1:
        return data.splits[0]
    for split in ("test", "val"):
        if split in data.splits:
            say(f"Scoring the {split} split of {data.root}")
            return split
    raise UsageError(f"{data.root} has no test or val split: name the folder to score")


def earlier_uses(
    images: Sequence[Path], models: Sequence[Sequence[KnownImages]]
) -> list[dict[Path, Use]]:
    """For each model, the images that it has seen. An unreadable one is named as it is scored."""
    uses: list[dict[Path, Use]] = [{} for _ in models]
    with progress_bar("Recognising", len(images)) as advance:
        for image, found in each_image(fingerprint, images if any(models) else []):
            for own, records in zip(uses, models, strict=True):
                seen = [known.use_of(found) for known in records if isinstance(found, np.ndarray)]
                if any(seen):
                    own[image] = "training" if "training" in seen else "validation"
            advance()
    return uses


def without_training_images(
    images: Sequence[Path], names: Sequence[str], uses: Sequence[dict[Path, Use]], say: Say
) -> list[Path]:
    """One model's are left out for all, so that they are compared on the same images."""
    left_out: set[Path] = set()
    for name, own in zip(names, uses, strict=True):
        trained_on = [image for image, use in own.items() if use == "training"]
        left_out.update(trained_on)
        if len(left_out) == len(images):
            raise UsageError(
                f"{name} was trained on {len(trained_on)} of these {len(images)} images, and "
                "none is left to test it: score other images, or give --include-training"
            )
        if trained_on:
            say(
                f"Leaving out {len(trained_on)} of {len(images)} images, which {name} was trained "
                "on; --include-training scores them too"
            )
    return [image for image in images if image not in left_out]
