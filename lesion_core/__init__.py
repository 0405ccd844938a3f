"""Images, labels, metrics, pipelines, networks and training."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lesion_core.api import load_network, train

__all__ = ["load_network", "train"]

# ONNX Runtime reports usage to its makers by default, and reads this switch as it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> object:
    """Loaded on first use, so that segmenting does not wait for what training needs."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("lesion_core.api"), name)
