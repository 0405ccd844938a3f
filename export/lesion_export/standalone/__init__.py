"""One ONNX file from an image of any size to its mask. Making it needs no torch."""

from lesion_export.standalone.building import (
    build_standalone,
    check_destination,
    check_model,
    try_standalone,
)

__all__ = ["build_standalone", "check_destination", "check_model", "try_standalone"]
