"""What every command shares: results on stdout, messages on stderr, and no tracebacks."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from lesion_core.errors import LesionError

# In a file's name, these would drive the terminal.
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_PLACEHOLDERS = {"str": "TEXT", "int": "INTEGER", "float": "NUMBER"}


def printable(text: object) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return _CONTROLS.sub("?", str(text)).encode(encoding, "backslashreplace").decode(encoding)


def report(result: object) -> None:
    print(printable(result), flush=True)


def note(message: object) -> None:
    print(printable(message), file=sys.stderr, flush=True)


class _PlainHelp:
    """Shows what to type after an option, such as PATH, where Typer shows its Python type."""

    def get_params(self, ctx: Any) -> list[Any]:
        params = super().get_params(ctx)  # type: ignore[misc]
        for param in params:
            # Older versions of Typer have no such method, and show no Python types.
            if hasattr(param, "display_type"):
                param.display_type = partial(_placeholder, param)
        return params


class _Command(_PlainHelp, TyperCommand):
    pass


class _Group(_PlainHelp, TyperGroup):
    pass


def _placeholder(param: Any, ctx: Any) -> str:
    if getattr(param, "is_flag", False):
        return ""
    label = re.sub(r"^<(list\[)?|( range)?\]?>$", "", type(param).display_type(param, ctx))
    return label if "|" in label else _PLACEHOLDERS.get(label, label.upper())


def command(function: Callable[..., None]) -> typer.Typer:
    return commands(function)


def commands(*functions: Callable[..., None], help: str | None = None) -> typer.Typer:
    """A program that turns expected failures into a message and an exit status."""
    app = typer.Typer(
        cls=_Group,
        add_completion=False,
        pretty_exceptions_enable=False,
        help=help,
        no_args_is_help=len(functions) > 1,
    )
    for function in functions:
        app.command(cls=_Command)(_guarded(function))
    return app


def _guarded(function: Callable[..., None]) -> Callable[..., None]:
    @wraps(function)
    def guarded(*args: object, **kwargs: object) -> None:
        try:
            function(*args, **kwargs)
        except BrokenPipeError:
            raise  # Typer ends quietly when a reader such as `head` has seen enough.
        except (LesionError, OSError) as error:
            note(f"error: {_explained(error)}")
            raise typer.Exit(getattr(error, "exit_status", 1)) from None

    return guarded


def _explained(error: Exception) -> str:
    if not (isinstance(error, OSError) and error.strerror):
        return str(error)
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror


@contextmanager
def progress_bar(label: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yield a function that advances a bar on stderr, drawn only on a terminal."""
    if not sys.stderr.isatty() or total < 2:
        yield lambda steps=1: None
        return
    # Imported here because scripts and single images should not pay for it at start-up.
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as progress:
        task = progress.add_task(label, total=total, completed=done)
        yield lambda steps=1: progress.advance(task, steps)
