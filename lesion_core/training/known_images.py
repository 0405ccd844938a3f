"""The images that a model was trained and validated on, known by their content."""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import AfterValidator

from lesion_core.data.fingerprints import FINGERPRINT_BYTES, FingerprintSet, fingerprint
from lesion_core.errors import ImageError
from lesion_core.parallel import each_image
from lesion_core.spec.folder import installed_models
from lesion_core.spec.model import KNOWN_IMAGES_FILE
from lesion_core.spec.records import StoredRecord
from lesion_core.training.run import Plan, PlannedDataset

Use = Literal["training", "validation"]


def _checked(encoded: str) -> str:
    if len(b64decode(encoded, validate=True)) % FINGERPRINT_BYTES:
        raise ValueError("a fingerprint is cut short")
    return encoded


# Sorted, so that not even their order says anything, and joined in base 64.
_Fingerprints = Annotated[str, AfterValidator(_checked)]


class KnownImages(StoredRecord):
    """It holds no names and no pixels, so it travels with the model."""

    file_name: ClassVar[str] = KNOWN_IMAGES_FILE

    training: _Fingerprints = ""
    validation: _Fingerprints = ""

    @classmethod
    def of(
        cls, training: Iterable[Path], validation: Iterable[Path], start_from: Path | None = None
    ) -> KnownImages:
        """With those of the model that training started from."""
        inherited = (start_from and cls._of_parent(start_from)) or cls()
        return cls(
            training=_with_images(inherited.training, training),
            validation=_with_images(inherited.validation, validation),
        )

    @classmethod
    def of_model(cls, folder: Path, data_roots: Sequence[Path] = ()) -> KnownImages | None:
        """A run of 0.1.0 only names its images. If they were moved, `data_roots` are tried."""
        if cls.exists_in(folder):
            return cls.read(folder)
        if not Plan.exists_in(folder):
            return None
        plan = Plan.read(folder)
        placed = [(_root_of(data, data_roots), data) for data in plan.datasets]
        training = [root / name for root, data in placed for name in data.training]
        validation = [root / name for root, data in placed for name in data.validation]
        is_found = any(image.exists() for image in training)
        return cls.of(training, validation, plan.start_from) if is_found else None

    @classmethod
    def _of_parent(cls, folder: Path) -> KnownImages | None:
        """A bundled model moves when the package is installed again."""
        is_bundled = folder.parent.parts[-2:] == ("lesion_edge", "models")
        return cls.of_model(
            installed_models().get(folder.name, folder)
            if is_bundled and not folder.exists()
            else folder
        )

    def use_of(self, image_fingerprint: np.ndarray) -> Use | None:
        return next((use for use, known in self._sets.items() if image_fingerprint in known), None)

    @cached_property
    def _sets(self) -> dict[Use, FingerprintSet]:
        return {
            "training": FingerprintSet(b64decode(self.training)),
            "validation": FingerprintSet(b64decode(self.validation)),
        }


def _root_of(data: PlannedDataset, others: Sequence[Path]) -> Path:
    whole = (r for r in (data.root, *others) if all((r / name).exists() for name in data.training))
    return next(whole, data.root)


def _with_images(encoded: str, images: Iterable[Path]) -> str:
    earlier = np.frombuffer(b64decode(encoded), np.uint8).reshape(-1, FINGERPRINT_BYTES)
    outcomes = (outcome for _, outcome in each_image(fingerprint, images))
    rows = [*earlier, *(found[0] for found in outcomes if not isinstance(found, ImageError))]
    return b64encode(b"".join(sorted({row.tobytes() for row in rows}))).decode()
