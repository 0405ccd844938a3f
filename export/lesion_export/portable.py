"""Writing a model as a standalone file, or as a page around one."""

from collections.abc import Sequence
from pathlib import Path

from lesion_core.console import report
from lesion_core.errors import UsageError
from lesion_core.io.files import building_folder, is_empty_folder, write_atomically
from lesion_core.spec.model import ModelSpec
from lesion_edge.model_files import ModelFiles
from lesion_export.standalone import (
    build_standalone,
    check_destination,
    check_model,
    try_standalone,
)
from lesion_export.web import write_page


def check_portable(spec: ModelSpec, file: Path | None, page: Path | None) -> None:
    """Refuse before any work."""
    check_model(spec)
    if file:
        check_destination(file)
    if page and page.exists() and not is_empty_folder(page):
        raise UsageError(f"{page} is not empty: choose a new folder")


def export_portable(
    files: ModelFiles, file: Path | None, page: Path | None, images: Sequence[Path]
) -> None:
    standalone = build_standalone(files)
    trial = try_standalone(standalone, files, images)
    if page:
        with building_folder(page) as draft:
            write_page(draft, standalone, files.spec)
        report(f"{page}: {trial}")
    if file:
        write_atomically(file, standalone)
        report(f"{file}: {trial}")
