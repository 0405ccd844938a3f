"""Segmenting a video into a results folder: its overlay, and each frame's rows and mask."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from lesion_core.errors import ImageError
from lesion_core.io.files import draft_beside, path_cell
from lesion_edge.runs.contents import Content
from lesion_edge.runs.matching import Matcher
from lesion_edge.runs.names import MASKS_ENDING, VIDEO_ENDING, OutputNames
from lesion_edge.runs.record import Entry, Record, new_id
from lesion_edge.runs.rows import Row
from lesion_edge.runs.sources import Source
from lesion_edge.runs.storing import Store
from lesion_edge.runs.task import Task
from lesion_edge.runs.video.masks import draft_folder_beside, remove_masks
from lesion_edge.runs.video.recording import Outcome, record_video
from lesion_edge.runs.video.sources import Video, is_live, open_video


def segment_video(
    task: Task,
    name: str,
    record: Record,
    show: bool = False,
    resume: bool = False,
    masks: bool = False,
) -> Outcome | None:
    """None if `resume` finds it done."""
    if is_live(name):
        return _segment(task, open_video(name), Content(), record, None, show, masks)
    source, matcher = Source.of(Path(name)), Matcher(record)
    earlier, content = matcher.match([source]).get(source), matcher.content(source)
    store = Store(record, matcher, [source])
    has_masks = bool(earlier and earlier.masks and (record.folder / earlier.masks).is_dir())
    if resume and earlier and _is_whole(earlier, record) and (has_masks or not masks):
        is_same = content.is_surely_same(earlier.content)
        if is_same and earlier.settings == task.settings(None):
            store.keep(source, earlier)
            return None
    try:
        # Earlier masks are made again, so that they never disagree with their rows.
        return _segment(task, open_video(name), content, record, earlier, show, masks or has_masks)
    except ImageError as error:
        store.fail(source, earlier, task.row.model, error.reason)
        raise


def _segment(
    task: Task,
    video: Video,
    content: Content,
    record: Record,
    earlier: Entry | None,
    show: bool,
    with_masks: bool,
) -> Outcome:
    """Part of a video never replaces the results of all of it."""
    names, relative = OutputNames(record.folder, record.outputs), video.source.relative
    if not (overlay := earlier.row.overlay if earlier else ""):
        overlay = path_cell(names.take(relative, None, VIDEO_ENDING) + VIDEO_ENDING)
    entry = Entry(Row(overlay=overlay), settings=task.settings(None), frames=new_id())
    entry = record.placed(entry, video.source.identity, content)
    outcome = Outcome(record.folder / overlay)
    with (
        draft_beside(outcome.overlay) as draft,
        draft_folder_beside(outcome.overlay) if with_masks else nullcontext() as masks,
    ):
        for frame in record_video(task, video, draft, masks, outcome, show):
            record.add_frame(entry.frames, frame)
            if video.is_live and outcome.frames == 1:
                record.add(entry)  # at once, since a camera's frames cannot be had again
        if outcome.fault and earlier and _is_whole(earlier, record):
            outcome.fault += ", so its earlier results were kept"
            return outcome
        if earlier and earlier.masks:
            remove_masks(record, earlier)
        if masks:
            name = path_cell(names.take(relative, None, MASKS_ENDING) + MASKS_ENDING)
            entry, outcome.masks = replace(entry, masks=name), record.folder / name
        row = entry.row._replace(error="" if video.is_live else outcome.fault)
        record.add(replace(entry, row=row, id=earlier.id if earlier else entry.id))
        draft.replace(outcome.overlay)
        if masks:
            masks.rename(record.folder / entry.masks)
    return outcome


def _is_whole(entry: Entry, record: Record) -> bool:
    return not entry.row.error and record.has(entry.row.overlay)
