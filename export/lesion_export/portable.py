"""Writing a model as a standalone file, or as a page around one."""

from collections.abc import Sequence
from pathlib import Path

from lesion_core.console import report
from lesion_core.io.files import building_folder, write_atomically
from lesion_edge.model_files import ModelFiles
from lesion_export.standalone import build_standalone, try_standalone
from lesion_export.web import write_page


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
