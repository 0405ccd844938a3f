"""A class as label files give it, before it is chosen or merged."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from PIL import ImageColor

from lesion_core.io.files import fold_name

Colour = tuple[int, int, int]


class LabelClass(NamedTuple):
    name: str  # its number or colour, if the files give no name
    number: int | None = None  # as the files count
    value: int | None = None  # that it should have in a label map, if the files suggest one
    colour: Colour | None = None  # in masks

    @property
    def key(self) -> str:
        return class_key(self.name)

    @property
    def is_background(self) -> bool:
        return self.key.strip("_") in ("background", "hole")

    @property
    def is_ignored(self) -> bool:
        return self.key.strip("_") in ("ignore", "void")

    @property
    def is_foreground(self) -> bool:
        return not (self.is_background or self.is_ignored)

    def has_code(self, text: str) -> bool:
        """Whether `text` is its number, or its colour as `#ff0000`, `255,0,0` or `red`."""
        if text.strip().isdecimal():
            return int(text) == self.number
        with suppress(ValueError):
            typed = f"rgb({text.strip('() ')})" if "," in text else text.strip()
            return ImageColor.getrgb(typed) == self.colour
        return False


BACKGROUND, IGNORE = LabelClass("_background_"), LabelClass("__ignore__")


def class_key(name: str) -> str:
    """The same for names that differ only by letter case or spaces."""
    return "".join(fold_name(name).split())
