"""`lesion-segment`."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option

from lesion_core.console import command, note, progress_bar, report
from lesion_core.errors import ImageError
from lesion_core.inference.confidence import CHECK_BELOW
from lesion_core.io.files import remove_drafts
from lesion_core.results_table import EMPTY, FAILED, ResultsTable
from lesion_core.types.geometry import Box
from lesion_edge.commands.options import BackendOption, PrecisionOption, Refine, parse_settings
from lesion_edge.runs.batch import BatchRun
from lesion_edge.runs.jobs import identity_of
from lesion_edge.runs.task import Task
from lesion_edge.runs.video import check_window, is_live, is_video, segment_video
from lesion_edge.segmenter import Segmenter, as_boxes, check_scale, example_images


def _parse_box(text: str) -> Box:
    try:
        box = Box(*map(float, text.split(",")))
    except (TypeError, ValueError):
        raise BadParameter(
            "--box takes four numbers, such as 120,80,300,240; for a file of boxes, use --boxes"
        ) from None
    if box.is_empty or not all(map(math.isfinite, box)):
        raise BadParameter("--box needs a positive width and height")
    return as_boxes(box)[0]


@command
def app(
    inputs: Annotated[
        list[str] | None,
        Argument(
            help="Images, folders, videos, camera:0, or a GStreamer pipeline.", show_default=False
        ),
    ] = None,
    model: Annotated[str, Option(help="A bundled model's name, or a model folder.")] = "fast",
    out: Annotated[Path, Option(help="Where results go.", file_okay=False)] = Path("segmented"),
    box: Annotated[
        list[str] | None,
        Option(metavar="X,Y,W,H", help="Outline the lesion inside this box; may repeat."),
    ] = None,
    boxes: Annotated[
        Path | None,
        Option(help="A file of each image's boxes: CSV, COCO or VIA.", exists=True, dir_okay=False),
    ] = None,
    classes: Annotated[
        list[str] | None, Option("--class", help="A class in --boxes that is lesion, or all.")
    ] = None,
    overlay: Annotated[bool, Option("--overlay", help="Also draw outlines on the photos.")] = False,
    mm_per_px: Annotated[float | None, Option(help="Also measure in millimetres.")] = None,
    resume: Annotated[bool, Option("--resume", help="Skip images that are done.")] = False,
    show: Annotated[bool, Option("--show", help="Show videos in a window; q stops.")] = False,
    backend: BackendOption = "auto",
    precision: PrecisionOption = None,
    refine: Refine = None,
    examples: Annotated[
        bool, Option("--examples", help="Segment the bundled synthetic examples.")
    ] = False,
) -> None:
    """Outline lesions: a mask for each image at its own size, and results.csv."""
    videos = [name for name in dict.fromkeys(inputs or []) if is_video(name)]
    images = [Path(name) for name in inputs or [] if name not in videos]
    images += example_images() if examples else []
    if not (images or videos):
        raise BadParameter("give an image or a folder, or try --examples")
    if show and not videos:
        raise BadParameter("--show is for videos and cameras; for images, use --overlay")
    if boxes and (box or videos):
        raise BadParameter("--boxes is for images, and takes the place of --box")
    if show:
        check_window()
    check_scale(mm_per_px)
    segmenter = Segmenter(
        model, backend=backend, precision=precision, threads=1, refine=parse_settings(refine)
    )
    task = Task(segmenter, [_parse_box(text) for text in box] if box else None, mm_per_px)
    if boxes:
        # Imported here because other runs should not wait for the label formats to load.
        from lesion_edge.runs.given_boxes import read_boxes

        task = replace(task, boxes=read_boxes(boxes, images, classes or ()))
    with ResultsTable(out) as table:
        run = BatchRun(task, images, table, overlay=overlay, resume=resume)
        note(f"{segmenter.name} runs on {segmenter.backend} in {segmenter.precision}")
        if segmenter.advice:
            note(f"It could be faster: {segmenter.advice}")
        if resume:
            remove_drafts(out)
        for row in run.corrected:
            note(f"kept {out / row.mask}, which you have edited: remove it to outline again")
        tally = Counter(skipped=run.skipped)
        tally.update(_segment_images(run, out))
        tally.update(_segment_videos(task, videos, table, show, resume))
    skipped = f", {tally['skipped']} done before" if resume or run.skipped else ""
    note(f"{tally['done']} done, {tally['failed']} failed{skipped}; see {table.path}")
    if tally["failed"]:
        raise Exit(1)


def _segment_images(run: BatchRun, out: Path) -> Iterator[str]:
    """Yield how each ended."""
    with progress_bar("Segmenting", len(run.jobs)) as advance:
        for job, row in run:
            name = f"{job.source.path}{f', frame {row.frame}' if row.frame else ''}"
            if row.status == FAILED:
                note(f"skipped {name}: {row.error}")
            else:
                found = f"{row.lesions} lesion{'' if row.lesions == '1' else 's'} outlined"
                found += ", check it by eye" if float(row.confidence) < CHECK_BELOW else ""
                report(f"{name}: {EMPTY if row.status == EMPTY else found} -> {out / row.mask}")
            yield "failed" if row.status == FAILED else "done"
            advance()


def _segment_videos(
    task: Task, videos: list[str], table: ResultsTable, show: bool, resume: bool
) -> Iterator[str]:
    for number, name in enumerate(videos, 1):
        try:
            outcome = segment_video(task, name, table, show, resume)
        except ImageError as error:
            note(f"skipped {name}: {error.reason}")
            if not is_live(name):
                table.append(
                    task.row(image=identity_of(Path(name)), status=FAILED, error=error.reason)
                )
            yield "failed"
            continue
        if not outcome:
            yield "skipped"
            continue
        counts = f"{outcome.frames} frames, {outcome.outlined} with a lesion outlined"
        report(f"{name}: {counts} -> {outcome.overlay}")
        if outcome.fault:
            note(f"{name}: {outcome.fault}")
        yield "failed" if outcome.fault else "done"
        if outcome.was_stopped:
            yield from ["failed"] * (len(videos) - number)
            return


if __name__ == "__main__":
    app()
