"""Torch models to static ONNX graphs, each checked against the original."""

from lesion_export.api import export

__all__ = ["export"]
