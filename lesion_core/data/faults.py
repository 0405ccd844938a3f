"""Faults of one kind, in one line."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from lesion_core.errors import ImageError, LesionError, list_some

# A reason's kind shows in its words before the first number or file name.
_WORDS = re.compile(r"(?:[^\W\d]+[ ,:;]+){0,4}")


def group_faults(faults: Mapping[Path, LesionError]) -> list[str]:
    """`faults` are by image. The first of each kind is told in full."""
    kinds: dict[object, dict[str, Path]] = defaultdict(dict)
    for image, error in faults.items():
        words = _WORDS.findall(error.reason)[0] if isinstance(error, ImageError) else ""
        kinds[type(error), words].setdefault(str(error), image)
    lines = []
    for messages in kinds.values():
        first, *others = messages
        images = list_some([messages[message] for message in others], 20)
        lines.append(f"{first}; likewise {len(others)} more: {images}" if others else first)
    return lines
