"""What all backends share. Each error's message says what would help."""

from typing import Literal

from lesion_core.errors import UsageError

# A stored graph's precision, or `bf16`: FP32 graphs with their feature maps in bfloat16.
RunPrecision = Literal["fp32", "fp16", "int8", "bf16"]
# The mean Dice against the CPU's FP32 masks below which a backend or a precision is faulty.
MIN_MEAN_DICE: dict[RunPrecision, float] = {"fp32": 0.99, "fp16": 0.98, "bf16": 0.98, "int8": 0.95}


class BackendUnavailableError(UsageError):
    """Its library or its device is missing."""


class BackendFaultError(BackendUnavailableError):
    """Its library and its device are there, and fail."""


class NoEngineError(BackendUnavailableError):
    """TensorRT is there, but has no working engine for this model and this GPU."""
