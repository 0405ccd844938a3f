"""Data sets: finding images and their labels, checking them, and splitting them."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lesion_core.data.dataset import Dataset
    from lesion_core.data.labelled import Labelled, MaskFile
    from lesion_core.data.layout import Layout

__all__ = ["Dataset", "Labelled", "Layout", "MaskFile"]
_MODULES = {
    "Dataset": "dataset",
    "Labelled": "labelled",
    "Layout": "layout",
    "MaskFile": "labelled",
}


def __getattr__(name: str) -> object:
    """Imported on first use, so that finding photos does not wait for every label format."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
