"""Segmenting many files into a results folder."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from lesion_core.errors import ImageError
from lesion_core.io.files import path_cell
from lesion_core.io.images import decode, decode_frames
from lesion_core.parallel import each_image
from lesion_core.types.image import Image
from lesion_edge.overlay import saved_overlay
from lesion_edge.runs.contents import checksum
from lesion_edge.runs.corrections import is_outdated, measure_again
from lesion_edge.runs.folder import ResultsFolder, writing_results
from lesion_edge.runs.known_images import keep_known_images
from lesion_edge.runs.mask_files import encode_segmentation
from lesion_edge.runs.matching import Matcher
from lesion_edge.runs.record import Boxes, Entry
from lesion_edge.runs.rows import ResultRow, describe
from lesion_edge.runs.sources import Source, find_sources
from lesion_edge.runs.storing import Outcome, Outputs, Store, keeps_name
from lesion_edge.runs.task import Task
from lesion_edge.segmenter import Segmenter


def segment_files(
    segmenter: Segmenter,
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    overlay: bool = False,
    mm_per_px: float | None = None,
    largest: bool = False,
    named_below: Path | None = None,
) -> Generator[ResultRow, None, None]:
    """What `lesion-segment` does. Iterating does the work, and yields the rows of `results.csv`.

    With `named_below`, rows name their images below that folder, and not by absolute path.
    """
    paths = [Path(path) for path in ([inputs] if isinstance(inputs, str | Path) else inputs)]
    sources = find_sources(paths)
    if named_below:
        sources = [s._replace(identity=path_cell(s.path.relative_to(named_below))) for s in sources]
    task = Task(segmenter, None, mm_per_px, largest)
    with writing_results(Path(out)) as folder:
        for outcome in BatchRun(task, sources, folder, overlay=overlay):
            yield outcome.row.typed()


class _Job(NamedTuple):
    source: Source
    earlier: Entry | None
    frame: Image | ImageError | None = None  # of a stack, whose frames are decoded in turn


class BatchRun:
    """`jobs` is the work to do. Iterating does it, and yields how each job ended.

    An edited mask is never replaced. One that was made with a box is replaced by a run with
    boxes of the same rank or above, and by any run with `replaces_boxed`.
    """

    def __init__(
        self,
        task: Task,
        sources: Sequence[Source],
        folder: ResultsFolder,
        *,
        overlay: bool = False,
        resume: bool = False,
        replaces_boxed: bool = False,
    ) -> None:
        self._task, self._folder, self._record = task, folder, folder.record
        self._overlay = overlay
        self._rank = Boxes.TYPED if replaces_boxed else task.boxes_from
        self._matcher = Matcher(self._record)
        self._store = Store(self._record, self._matcher, sources)
        earlier = self._matcher.match(sources)
        self.jobs: list[_Job] = []
        for source in sources:
            if resume and (entry := earlier.get(source)) and self._is_done(source, entry):
                self._store.keep(source, entry)
            else:
                self.jobs.append(_Job(source, earlier.get(source)))

    def __iter__(self) -> Iterator[Outcome]:
        keep_known_images(self._record, self._task.model)
        for (source, earlier, _), made in each_image(self._make, self._with_frames()):
            if isinstance(made, ImageError):
                outcome = self._store.fail(source, earlier, self._task.row.model, made.reason)
            else:
                outcome = self._store.save(source, earlier, made)
            self._folder.report_progress()
            yield outcome

    def _with_frames(self) -> Iterator[_Job]:
        for path, group in groupby(self.jobs, lambda job: job.source.path):
            jobs = list(group)
            if numbers := [job.source.frame for job in jobs if job.source.frame]:
                for job, frame in zip(jobs, decode_frames(path, numbers), strict=True):
                    yield job._replace(frame=frame)
            else:
                yield from jobs

    def _is_done(self, source: Source, entry: Entry) -> bool:
        """With these weights and options, from this image, and with its mask untouched."""
        try:
            settings = self._task.settings(source.path)
        except ImageError:  # named when its turn comes
            return False
        return (
            entry.settings == settings
            and self._matcher.content(source).is_surely_same(entry.content)
            and keeps_name(source, entry)
            and entry.has_every_lesion
            and self._record.has(entry.row.mask)
            and (self._record.has(entry.row.overlay) or not self._overlay)
            and not (entry.edit or self._record.edit_of(entry))
        )

    def _make(self, job: _Job) -> Outputs:
        """In any thread. It writes nothing."""
        source, earlier, image = job.source, job.earlier, job.frame or job.source.path
        if isinstance(image, ImageError):
            raise image
        content = self._matcher.content(source)  # before decoding, so that a later change shows
        # An earlier overlay is drawn again, so that it never disagrees with its mask.
        has_overlay = earlier is not None and self._record.has(earlier.row.overlay)
        record, mm_per_px, mask = self._record, self._task.mm_per_px, None
        if (
            earlier
            and content.is_same(earlier.content)
            and record.is_corrected(earlier, self._rank)
        ):
            lacks_overlay = self._overlay and not has_overlay
            if not (lacks_overlay or is_outdated(record, earlier, mm_per_px)):
                return Outputs(earlier)
            entry, result = measure_again(record, earlier, image := decode(image), mm_per_px)
        else:
            result = self._task(image, source.path, source.frame)
            mask = encode_segmentation(result)
            row = self._task.row._replace(frame=source.key[1], checksum=checksum(mask))
            entry = Entry(
                *describe(result, row),
                settings=self._task.settings(source.path),
                boxes=self._task.boxes_from,
                classes=result.classes,
            )
        overlay = saved_overlay(image, result) if self._overlay or has_overlay else None
        return Outputs(entry, mask, overlay)
