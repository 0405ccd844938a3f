"""Failures that a user can act on. Commands print them without a traceback."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


class LesionError(Exception):
    """The work could not be done; the message names the cause."""

    exit_status = 1


class ImageError(LesionError):
    """One image or mask cannot be used."""

    def __init__(self, reason: str, path: Path | None = None) -> None:
        super().__init__(f"{path}: {reason}" if path else reason)
        self.reason = reason


class UsageError(LesionError):
    """The arguments, or the installation, do not allow the work to start."""

    exit_status = 2


def list_some(things: Sequence[object], most: int = 5) -> str:
    more = f" and {len(things) - most} more" if len(things) > most else ""
    return ", ".join(map(str, things[:most])) + more


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    """For Python callers, whose arguments no command line has checked."""
    if value not in choices:
        raise UsageError(f"{name} is one of {', '.join(map(str, choices))}, not {value!r}")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap imports that an optional extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UsageError(
            f"{error.name} is not installed; in a clone of lesion-toolkit, run: "
            f'pip install ".[{extra}]"'
        ) from None
