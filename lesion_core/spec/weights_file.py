"""Where each weight lies in a safetensors file, for graphs that point into it. No torch."""

import json
from typing import NamedTuple

import numpy as np


class StoredWeight(NamedTuple):
    name: str  # in the state dict
    offset: int  # in the file
    values: np.ndarray


def half_weights(content: bytes) -> dict[str, StoredWeight]:
    """By the names that ONNX graphs know them under."""
    data_start = 8 + int.from_bytes(content[:8], "little")
    weights = {}
    for name, entry in json.loads(content[8:data_start]).items():
        if entry.get("dtype") == "F16":
            start, end = (data_start + offset for offset in entry["data_offsets"])
            values = np.frombuffer(content, np.float16, (end - start) // 2, start)
            weights[f"{name}.half"] = StoredWeight(name, start, values.reshape(entry["shape"]))
    return weights
