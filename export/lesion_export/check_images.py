"""The images on which an export is checked and calibrated."""

from contextlib import suppress
from pathlib import Path

from lesion_core.data.photos import find_photos
from lesion_core.errors import UsageError
from lesion_core.spec.model import ModelSpec
from lesion_core.training.run import Plan
from lesion_edge import example_images

_MAX_IMAGES = 32


def images_to_check(source: Path, folder: Path | None, must_be_real: bool = False) -> list[Path]:
    """The user's, or else the run's validation images and the bundled examples."""
    if folder:
        found = find_photos(folder)
        if not found:
            raise UsageError(f"{folder}: no images found")
        return _spread(found)
    validation: list[Path] = []
    with suppress(UsageError):  # not a run
        named = [d.root / name for d in Plan.read(source).datasets for name in d.validation]
        # The data may be on another computer.
        validation = [path for path in _spread(named) if path.exists()]
    if must_be_real and not validation:
        raise UsageError("INT8 is calibrated on images like those it will see: give --images DIR")
    return validation + ([] if must_be_real or ModelSpec.read(source).window else example_images())


def _spread(images: list[Path]) -> list[Path]:
    return images[:: -(-len(images) // _MAX_IMAGES)]
