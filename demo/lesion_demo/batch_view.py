"""The Batch view: many files to a table, and to a zip of what `lesion-segment` would write."""

import shutil
from collections.abc import Sequence
from contextlib import closing
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

from gradio_client.utils import strip_invalid_filename_characters

from lesion_demo import markup
from lesion_demo.catalogue import Model
from lesion_demo.protocol import BatchFile, Rendering
from lesion_demo.visitors import Visitor
from lesion_edge import CHECK_BELOW, segment_files

# Each column of `results.csv` that the table has, with its header and its number format.
COLUMNS = {
    "lesions": ("Lesions", ".0f"),
    "confidence": ("Confidence", ".2f"),
    "area_px": ("Area, px²", ",.0f"),
    "diameter_px": ("Diameter, px", ",.0f"),
    "mm_per_px": ("Scale, mm/px", ".4g"),
    "area_mm2": ("Area, mm²", ",.2f"),
    "diameter_mm": ("Diameter, mm", ",.2f"),
    "asymmetry": ("Asymmetry", ".2f"),
    "border_irregularity": ("Irregularity", ".2f"),
}
_STEP_FILES = 4  # which the page sends side by side


class _Line(NamedTuple):
    image: str
    result: str
    numbers: dict[str, float]
    scale_source: str = ""

    @property
    def has_failed(self) -> bool:
        return not self.numbers

    @property
    def is_doubtful(self) -> bool:
        return not self.has_failed and self.numbers["confidence"] < CHECK_BELOW


class Batch:
    """One model's results at one scale, in `folder`, for a list of files that may grow."""

    def __init__(
        self, visitor: Visitor, folder: Path, model: Model, mm_per_px: float | None
    ) -> None:
        self._visitor, self._model, self._mm_per_px = visitor, model, mm_per_px
        self._photos, self._results = folder / "photos", folder / "results"
        self._links: dict[str, Path] = {}  # by upload id, as are the lines
        self._lines: dict[str, list[_Line]] = {}
        shutil.rmtree(folder, ignore_errors=True)
        self._photos.mkdir(parents=True)

    def step(self, files: Sequence[BatchFile]) -> Rendering:
        """Segment the next few files."""
        self._lines |= {f.id: [_Line(f.name, f"failed: {f.fault}", {})] for f in files if f.fault}
        if waiting := [file for file in files if file.id not in self._lines]:
            self._segment(waiting[:_STEP_FILES])
        left = len(waiting[_STEP_FILES:])
        lines = [line for file in files for line in self._lines.get(file.id, [])]
        html = markup.render(
            "batch_rows", lines=lines, left=left, model=self._model, columns=COLUMNS
        )
        return Rendering(html, left > 0)

    def archive(self) -> bytes:
        """The masks and the tables, without the folder's hidden record."""
        with ZipFile(content := BytesIO(), "w", ZIP_DEFLATED) as archive:
            for path in sorted(self._results.glob("[!.]*")):
                archive.write(path, path.name)
        return content.getvalue()

    def _segment(self, files: Sequence[BatchFile]) -> None:
        uploads = zip(files, self._visitor.paths(files), strict=True)
        ids = {self._link(file, path).name: file.id for file, path in uploads}
        lines: dict[str, list[_Line]] = {file.id: [] for file in files}
        rows = segment_files(
            self._model.segmenter,
            [self._photos / name for name in ids],
            self._results,
            mm_per_px=self._mm_per_px,
            named_below=self._photos,
        )
        with closing(rows):
            for row in rows:
                self._visitor.check_present()  # one stack may have hundreds of frames
                name = Path(row.image).name
                cells = {} if row.error else {column: getattr(row, column) for column in COLUMNS}
                lines[ids[name]].append(
                    _Line(
                        f"{name}, frame {row.frame}" if row.frame else name,
                        f"{row.status}: {row.error}" if row.error else row.status,
                        {column: float(cell) for column, cell in cells.items() if cell is not None},
                        row.scale_source,
                    )
                )
        self._lines |= lines

    def _link(self, file: BatchFile, upload: Path) -> Path:
        """The upload under its own name, or a numbered one: two folders may hold the same name."""
        if file.id not in self._links:
            own = Path(strip_invalid_filename_characters(file.name.lstrip(". ")))
            names = (f"{own.stem}-{n}{own.suffix}" if n > 1 else own.name for n in count(1))
            link = next(path for name in names if not (path := self._photos / name).exists())
            link.hardlink_to(upload)
            self._links[file.id] = link
        return self._links[file.id]
