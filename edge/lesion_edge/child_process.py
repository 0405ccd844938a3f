"""Calling a module's function in a new process, which starts cold and may crash."""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any

from lesion_core.errors import LesionError


def ask(module: str, arguments: Sequence[object]) -> Any:
    """Run a module that calls `answer`. Arguments and result travel as JSON."""
    child = subprocess.run(
        [sys.executable, "-m", module],
        input=json.dumps(arguments),
        capture_output=True,
        text=True,
        errors="replace",
    )
    if child.returncode:
        killed = f"it ended with status {child.returncode}"
        raise LesionError((child.stderr.strip() or killed).splitlines()[-1])
    return json.loads(child.stdout.splitlines()[-1])


def answer(function: Callable[..., object]) -> None:
    try:
        print(json.dumps(function(*json.load(sys.stdin))))
    except LesionError as error:
        sys.exit(str(error))
