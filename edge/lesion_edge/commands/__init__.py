"""Command-line entry points, and what a command built on this package shares with them."""

from lesion_core.console import command, note, report
from lesion_core.errors import needs_extra
from lesion_core.io.files import building_folder, locked, write_atomically

__all__ = [
    "building_folder",
    "command",
    "locked",
    "needs_extra",
    "note",
    "report",
    "write_atomically",
]
