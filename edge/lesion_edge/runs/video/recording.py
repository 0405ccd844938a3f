"""A video with outlines on it, playable however the run ends."""

import os
import signal
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from lesion_core.console import progress_bar
from lesion_core.errors import ImageError, UsageError
from lesion_core.parallel import each_image
from lesion_core.types.segmentation import Segmentation
from lesion_edge.overlay import draw_outlines
from lesion_edge.runs.contents import checksum
from lesion_edge.runs.mask_files import encode_segmentation
from lesion_edge.runs.names import frame_mask
from lesion_edge.runs.rows import Described, describe
from lesion_edge.runs.task import Task
from lesion_edge.runs.video.encoding import writing_video
from lesion_edge.runs.video.sources import Frame, Video
from lesion_edge.runs.video.stabilising import Stabiliser, thumbnail

_WINDOW = "lesion-segment"
_STOP_KEYS = (ord("q"), 27)


@dataclass
class Outcome:
    overlay: Path
    masks: Path | None = None
    frames: int = 0
    outlined: int = 0
    fault: str = ""
    was_stopped: bool = False


class _Segmented(NamedTuple):
    rgb: np.ndarray
    seconds: float
    thumbnail: np.ndarray
    result: Segmentation


def check_window() -> None:
    try:
        # Without a display, OpenCV's Qt would abort the process.
        if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
            raise UsageError("--show needs a display, and there is none")
        cv2.namedWindow(_WINDOW, cv2.WINDOW_NORMAL)
    except cv2.error:
        raise UsageError(
            "this OpenCV has no windows: "
            "pip uninstall opencv-python-headless && pip install opencv-python"
        ) from None


def record_video(
    task: Task, video: Video, overlay: Path, masks: Path | None, outcome: Outcome, show: bool
) -> Iterator[Described]:
    """Yield the rows of each frame that is written."""
    with ExitStack() as stack:
        # The stabiliser needs every lesion, since the largest may leave.
        frames = stack.enter_context(
            closing(_segmented(replace(task, largest=False), video, outcome))
        )
        if not (first := next(frames, None)):
            raise ImageError(outcome.fault or "it has no frames")
        write = stack.enter_context(writing_video(overlay, first.result.size, video.rate))
        advance = stack.enter_context(progress_bar("Segmenting", video.length))
        interrupted, stabilised = stack.enter_context(_noting_interruptions()), Stabiliser()
        for rgb, seconds, small, own in chain([first], frames):
            result = stabilised(small, own).largest() if task.largest else stabilised(small, own)
            outcome.frames += 1
            outcome.outlined += bool(result.regions)
            row = task.row._replace(frame=str(outcome.frames), seconds=f"{seconds:.3f}")
            if masks:
                (masks / frame_mask(outcome.frames)).write_bytes(
                    mask := encode_segmentation(result)
                )
                row = row._replace(checksum=checksum(mask))
            described = describe(result, row)
            draw_outlines(rgb, result)
            write(rgb, seconds)
            yield described
            advance()
            if interrupted or (show and _show(rgb)):
                outcome.was_stopped = True
                outcome.fault = "" if video.is_live else "it was stopped before its end"
                return


@contextmanager
def _noting_interruptions() -> Iterator[list[int]]:
    """Ctrl-C, or a service's stop, then takes effect between two frames."""
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _segmented(task: Task, video: Video, outcome: Outcome) -> Generator[_Segmented, None, None]:
    def until_lost() -> Iterator[Frame]:
        try:
            yield from video.frames
        except ImageError as error:
            outcome.fault = error.reason

    def segment(frame: Frame) -> _Segmented:
        rgb = cv2.cvtColor(frame.bgr, cv2.COLOR_BGR2RGB)
        result = task(rgb)
        _ = result.lesions  # measured on this thread
        return _Segmented(rgb, frame.seconds, thumbnail(rgb), result)

    with closing(video.frames):
        if video.is_live:
            yield from map(segment, until_lost())  # frames in flight would be lag
            return
        for _, result in each_image(segment, until_lost(), ahead=1):
            if isinstance(result, ImageError):
                raise result
            yield result


def _show(rgb: np.ndarray) -> bool:
    """Whether the viewer asked to stop."""
    cv2.imshow(_WINDOW, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
    return cv2.waitKey(1) & 0xFF in _STOP_KEYS
