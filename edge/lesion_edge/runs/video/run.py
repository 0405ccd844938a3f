"""Segmenting a video into a results folder: its overlay, and a row for each frame."""

from dataclasses import replace
from pathlib import Path

from lesion_core.errors import ImageError
from lesion_core.io.files import draft_beside, path_cell
from lesion_edge.runs.contents import Content
from lesion_edge.runs.matching import Matcher
from lesion_edge.runs.names import VIDEO_ENDING, OutputNames
from lesion_edge.runs.record import Entry, Record, new_id
from lesion_edge.runs.rows import Row
from lesion_edge.runs.sources import Source
from lesion_edge.runs.storing import Store
from lesion_edge.runs.task import Task
from lesion_edge.runs.video.recording import Outcome, record_film
from lesion_edge.runs.video.sources import Video, is_live, open_video


def segment_video(
    task: Task, name: str, record: Record, show: bool = False, resume: bool = False
) -> Outcome | None:
    """None if `resume` finds it done."""
    if is_live(name):
        return _segment(task, open_video(name), Content(), record, None, show)
    source, matcher = Source.of(Path(name)), Matcher(record)
    earlier, content = matcher.match([source]).get(source), matcher.content(source)
    store = Store(record, matcher, [source])
    if resume and earlier and _is_whole(earlier, record):
        is_same = content.is_surely_same(earlier.content)
        if is_same and earlier.settings == task.settings(None):
            store.keep(source, earlier)
            return None
    try:
        return _segment(task, open_video(name), content, record, earlier, show)
    except ImageError as error:
        store.fail(source, earlier, task.row.model, error.reason)
        raise


def _segment(
    task: Task, video: Video, content: Content, record: Record, earlier: Entry | None, show: bool
) -> Outcome:
    """Part of a video never replaces the results of all of it."""
    if not (overlay := earlier.row.overlay if earlier else ""):
        name = OutputNames(record.folder, record.outputs).take(
            video.source.relative, None, VIDEO_ENDING
        )
        overlay = path_cell(name + VIDEO_ENDING)
    entry = Entry(Row(overlay=overlay), settings=task.settings(None), frames=new_id())
    entry = record.placed(entry, video.source.identity, content)
    outcome = Outcome(record.folder / overlay)
    with draft_beside(outcome.overlay) as film:
        for frame in record_film(task, video, film, outcome, show):
            record.add_frame(entry.frames, frame)
            if video.is_live and outcome.frames == 1:
                record.add(entry)  # at once, since a camera's frames cannot be had again
        if outcome.fault and earlier and _is_whole(earlier, record):
            outcome.fault += ", so its earlier results were kept"
            return outcome
        if not video.is_live:
            row = entry.row._replace(error=outcome.fault)
            record.add(replace(entry, row=row, id=earlier.id if earlier else entry.id))
        film.replace(outcome.overlay)
    return outcome


def _is_whole(entry: Entry, record: Record) -> bool:
    return not entry.row.error and record.has(entry.row.overlay)
