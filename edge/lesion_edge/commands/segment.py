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
from lesion_core.types.geometry import Box
from lesion_core.types.prompt import Click
from lesion_core.types.scale import Scale
from lesion_edge.commands.options import BackendOption, PrecisionOption, Refine, parse_settings
from lesion_edge.prompts import as_boxes
from lesion_edge.runs.batch import BatchRun
from lesion_edge.runs.folder import writing_results
from lesion_edge.runs.record import Record
from lesion_edge.runs.reports import RESULTS_FILE
from lesion_edge.runs.rows import BOXED, EMPTY, Row
from lesion_edge.runs.sources import find_sources
from lesion_edge.runs.task import Task
from lesion_edge.runs.video import check_window, is_video, segment_video
from lesion_edge.segmenter import Segmenter, example_images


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


def _parse_point(text: str) -> Click:
    try:
        x, y, *label = map(float, text.split(","))
    except ValueError:
        x, y, label = 0, 0, [math.nan]
    if label not in ([], [0], [1]):
        raise BadParameter("--point takes X,Y for a point in the lesion, and X,Y,0 for one outside")
    return Click(x, y, label != [0])


@command
def app(
    inputs: Annotated[
        list[str] | None,
        Argument(
            help="Images, folders, videos, camera:0, or a GStreamer pipeline.", show_default=False
        ),
    ] = None,
    model: Annotated[
        str, Option(metavar="NAME|DIR", help="A bundled model, or a model folder.")
    ] = "fast",
    out: Annotated[Path, Option(help="Where results go.", file_okay=False)] = Path("segmented"),
    box: Annotated[
        list[str] | None,
        Option(metavar="X,Y,W,H", help="Segment the lesion inside this box; may repeat."),
    ] = None,
    point: Annotated[
        list[str] | None,
        Option(metavar="X,Y[,0]", help="A point in the lesion or, with 0, outside it; may repeat."),
    ] = None,
    boxes: Annotated[
        Path | None,
        Option(help="A file of each image's boxes: CSV, COCO or VIA.", exists=True, dir_okay=False),
    ] = None,
    classes: Annotated[
        list[str] | None, Option("--class", help="A class in --boxes that is lesion, or all.")
    ] = None,
    largest: Annotated[
        bool, Option("--largest", help="Keep only the largest lesion of each image.")
    ] = False,
    threshold: Annotated[float, Option(help="The probability above which is lesion.")] = 0.5,
    overlay: Annotated[bool, Option("--overlay", help="Also draw outlines on the photos.")] = False,
    masks: Annotated[
        bool, Option("--masks", help="Also write a mask for each video frame.")
    ] = False,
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
    """Segment lesions: a mask for each image at its own size, results.csv and lesions.csv."""
    videos = [name for name in dict.fromkeys(inputs or []) if is_video(name)]
    images = [Path(name) for name in inputs or [] if name not in videos]
    images += example_images() if examples else []
    if not (images or videos):
        raise BadParameter("give an image or a folder, or try --examples")
    if show and not videos:
        raise BadParameter("--show is for videos and cameras; for images, use --overlay")
    if boxes and (box or point or videos):
        raise BadParameter("--boxes is for images, and takes the place of --box and --point")
    if show:
        check_window()
    if mm_per_px is not None:
        Scale.given(mm_per_px)  # which refuses a wrong one before any work
    segmenter = Segmenter(
        model,
        backend=backend,
        precision=precision,
        threads=1,
        refine=parse_settings(refine),
        threshold=threshold,
    )
    typed, clicks = [*map(_parse_box, box or ())], [*map(_parse_point, point or ())]
    task = Task(segmenter, typed or None, mm_per_px, largest, clicks)
    if segmenter.spec.needs_prompt and not (task.is_prompted or boxes):
        raise BadParameter(f"{segmenter.name} needs --box, --boxes or --point")
    sources = find_sources(images, note)
    if boxes:
        # Imported here because other runs should not wait for the label formats to load.
        from lesion_edge.runs.given_boxes import read_boxes

        task = replace(task, boxes=read_boxes(boxes, sources, classes or ()))
    # Whoever names one image and does not resume wants that image segmented afresh.
    is_afresh = not resume and len(images) == 1 and all(s.path == images[0] for s in sources)
    with writing_results(out, note) as folder:
        run = BatchRun(
            task, sources, folder, overlay=overlay, resume=resume, replaces_boxed=is_afresh
        )
        note(f"{segmenter.name} runs on {segmenter.backend} in {segmenter.precision}")
        tally = Counter(kept=len(sources) - len(run.jobs))
        tally.update(_segment_images(run, out))
        tally.update(_segment_videos(task, videos, folder.record, show, resume, masks))
    kept = f", {tally['kept']} done before" if resume or tally["kept"] else ""
    see = f"; see {out / RESULTS_FILE}" if folder.record.entries else ""
    note(f"{tally['done']} done, {tally['failed']} failed{kept}{see}")
    if tally["failed"]:
        raise Exit(1)


def _segment_images(run: BatchRun, out: Path) -> Iterator[str]:
    """Yield how each ended."""
    with progress_bar("Segmenting", len(run.jobs)) as advance:
        for source, row, kind in run:
            if kind == "failed":
                note(f"skipped {source}: {row.error}")
            elif kind == "kept":
                why = "you made with a box" if row.correction == BOXED else "you have edited"
                note(f"kept {out / row.mask}, which {why}: remove it to segment again")
            else:
                report(f"{source}: {_findings(row)} -> {out / row.mask}")
            yield kind
            advance()


def _findings(row: Row) -> str:
    if row.status == EMPTY:
        return EMPTY
    doubt = ", check it by eye" if float(row.confidence) < CHECK_BELOW else ""
    return f"{row.lesions} lesion{'' if row.lesions == '1' else 's'} outlined{doubt}"


def _segment_videos(
    task: Task, videos: list[str], record: Record, show: bool, resume: bool, masks: bool
) -> Iterator[str]:
    for number, name in enumerate(videos, 1):
        try:
            outcome = segment_video(task, name, record, show, resume, masks)
        except ImageError as error:
            note(f"skipped {name}: {error.reason}")
            yield "failed"
            continue
        if not outcome:
            yield "kept"
            continue
        counts = f"{outcome.frames} frames, {outcome.outlined} with a lesion outlined"
        outputs = ", ".join(str(path) for path in (outcome.overlay, outcome.masks) if path)
        report(f"{name}: {counts} -> {outputs}")
        if outcome.fault:
            note(f"{name}: {outcome.fault}")
        yield "failed" if outcome.fault else "done"
        if outcome.was_stopped:
            yield from ["failed"] * (len(videos) - number)
            return


if __name__ == "__main__":
    app()
