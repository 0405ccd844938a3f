"""A class as label files give it, before it is chosen or merged."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from PIL import ImageColor

from lesion_core.errors import UsageError
from lesion_core.io.files import fold_name

Colour = tuple[int, int, int]


class LabelClass(NamedTuple):
    name: str  # its number or colour, if the files give no name
    number: int | None = None  # as the files count
    value: int | None = None  # that it should have in a label map, if the files suggest one
    colour: Colour | None = None  # in masks

    @classmethod
    def named(cls, name: object) -> LabelClass:
        """A name that is a number is its number and value too."""
        text = str(name).strip()
        number = int(text) if text.isdecimal() else None
        return cls(text, number, number)

    @property
    def key(self) -> str:
        return class_key(self.name)

    @property
    def is_unnamed(self) -> bool:
        """Whether it goes by its number or colour."""
        return self.name == str(self.number) or bool(self.colour and self.name.startswith("#"))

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


def declared_as(matches: Iterable[LabelClass]) -> LabelClass | None:
    """The one class among the entries of class files that have some number or colour."""
    entries = list({entry.key: entry for entry in matches}.values())
    if len(entries) > 1:
        raise UsageError(
            f"the class files disagree: one has {entries[0].name!r} where another has "
            f"{entries[1].name!r}; remove the one that is not of these labels"
        )
    return entries[0] if entries else None


BACKGROUND, IGNORE = LabelClass("_background_"), LabelClass("__ignore__")


@cache
def class_key(name: str) -> str:
    """The same for names that differ only by letter case or spaces."""
    return "".join(fold_name(name).split())
