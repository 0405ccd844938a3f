"""Segmenting many files into an output folder."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from lesion_core.errors import ImageError
from lesion_core.io.files import path_cell, replacing
from lesion_core.io.images import decode
from lesion_core.io.labels.masks import encode_mask
from lesion_core.parallel import each_image
from lesion_core.results_table import FAILED, ResultsTable, Row, checksum, describe
from lesion_edge.overlay import draw_overlay, encode_jpeg
from lesion_edge.runs.jobs import (
    MASK_ENDING,
    OVERLAY_ENDING,
    Job,
    find_sources,
    name_outputs,
    was_corrected,
)
from lesion_edge.runs.task import Task
from lesion_edge.segmenter import Segmenter


def segment_files(
    segmenter: Segmenter,
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    overlay: bool = False,
    mm_per_px: float | None = None,
    named_below: Path | None = None,
) -> Iterator[Row]:
    """What `lesion-segment` does. Iterating does the work, and yields the rows of `results.csv`.

    With `named_below`, rows name their images below that folder, and not by absolute path.
    """
    paths = [Path(path) for path in ([inputs] if isinstance(inputs, str | Path) else inputs)]
    task = Task(segmenter, None, mm_per_px)
    with ResultsTable(Path(out)) as table:
        run = BatchRun(task, paths, table, overlay=overlay, named_below=named_below)
        yield from run.corrected
        yield from (row for _, row in run)


class BatchRun:
    """`jobs` is the work to do. Iterating does it, and yields each job with its row.

    `corrected` has the rows of masks that the user has edited since, which stay as they are.
    """

    def __init__(
        self,
        task: Task,
        inputs: Sequence[Path],
        table: ResultsTable,
        *,
        overlay: bool = False,
        resume: bool = False,
        named_below: Path | None = None,
    ) -> None:
        self._task, self._table, self._overlay = task, table, overlay
        self._out = table.path.parent
        sources = find_sources(inputs)
        if named_below:
            sources = [
                s._replace(identity=path_cell(s.path.relative_to(named_below))) for s in sources
            ]
        known = ((source, table.earlier.get(source.key)) for source in sources)
        edited = {source: row for source, row in known if row and was_corrected(row, self._out)}
        kept = {source: row for source, row in edited.items() if row.is_of(source.path)}
        self.corrected = list(kept.values())
        jobs = name_outputs([s for s in sources if s not in kept], self._out, table.earlier, edited)
        self.jobs = [job for job in jobs if not (resume and self._is_done(job))]
        self.skipped = len(sources) - len(self.jobs)

    def __iter__(self) -> Iterator[tuple[Job, Row]]:
        for job, outcome in each_image(self._segment, self.jobs):
            if isinstance(outcome, ImageError):
                row = self._row(job, status=FAILED, error=outcome.reason)
                earlier = self._table.earlier.get(job.source.key)
                # An earlier run's mask is still on disk, so its row stays too.
                if not (earlier and earlier.mask):
                    self._table.append(row)
            else:
                self._store(row := outcome[0], outcome[1])
            yield job, row

    def _store(self, row: Row, files: dict[str, bytes]) -> None:
        """In an order that a full disk or a kill can stop anywhere."""
        with ExitStack() as drafts:
            for name, content in files.items():
                drafts.enter_context(replacing(self._out / name)).write_bytes(content)
            for name in files:
                (self._out / name).unlink(missing_ok=True)
            # Before the files appear: one without a row would look like the user's own.
            self._table.append(row)

    def _segment(self, job: Job) -> tuple[Row, dict[str, bytes]]:
        source = job.source
        settings, result = self._task.settings(source.path), self._task(source.path, source.frame)
        mask, overlay = path_cell(job.name + MASK_ENDING), ""
        files = {mask: encode_mask(result.mask)}
        # An earlier overlay is drawn again, so that it never disagrees with its mask.
        if self._overlay or (self._out / (job.name + OVERLAY_ENDING)).exists():
            overlay = path_cell(job.name + OVERLAY_ENDING)
            photo = decode(source.path, frame=source.frame)
            files[overlay] = encode_jpeg(draw_overlay(photo, result))
        outputs = {"mask": mask, "overlay": overlay, "checksum": checksum(files[mask])}
        return self._row(job, settings=settings, **outputs, **describe(result)), files

    def _row(self, job: Job, **cells: str) -> Row:
        image, frame = job.source.key
        return self._task.row(image=image, frame=frame, **cells)

    def _is_done(self, job: Job) -> bool:
        """With these weights and options, from the file as it is now."""
        row = self._table.earlier.get(job.source.key)
        try:
            if not row or row.settings != self._task.settings(job.source.path):
                return False
        except ImageError:  # named when its turn comes
            return False
        names = (
            [row.mask, job.name + OVERLAY_ENDING] if self._overlay or row.overlay else [row.mask]
        )
        return all((self._out / name).is_file() for name in names)
