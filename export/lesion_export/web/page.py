"""The files of a page's folder."""

import json
from importlib import resources
from pathlib import Path

from lesion_core.io.labels.masks import class_colour
from lesion_core.spec.model import ModelSpec
from lesion_core.types.label_map import LESION
from lesion_export.web.runtime import copy_runtime


def write_page(folder: Path, standalone: bytes, spec: ModelSpec) -> None:
    """A page may be public, so it holds nothing of the model but its graph and its classes."""
    copy_runtime(folder)
    for file in (resources.files(__package__) / "static").iterdir():
        (folder / file.name).write_bytes(file.read_bytes())
    (folder / "model.onnx").write_bytes(standalone)
    is_binary = len(spec.classes) == 1
    classes = [
        {
            "value": value,
            "name": name,
            "colour": class_colour(LESION.value if is_binary else value),
            "maskColour": (255, 255, 255) if is_binary else class_colour(value),
        }
        for value, name in spec.classes
    ]
    (folder / "classes.json").write_text(json.dumps(classes))
