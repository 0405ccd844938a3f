"""A video with outlines on it, playable however the run ends."""

import os
import signal
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

from lesion_core.console import progress_bar
from lesion_core.errors import ImageError, LesionError, UsageError
from lesion_core.parallel import each_image
from lesion_core.types.geometry import Size
from lesion_edge.overlay import draw_overlay
from lesion_edge.runs.rows import OUTLINED, Described, describe
from lesion_edge.runs.task import Task
from lesion_edge.runs.video.sources import Frame, Video

_Result = tuple[np.ndarray, Described]  # a drawn frame, and its rows
_WINDOW = "lesion-segment"
_STOP_KEYS = (ord("q"), 27)


@dataclass
class Outcome:
    overlay: Path
    frames: int = 0
    outlined: int = 0
    fault: str = ""
    was_stopped: bool = False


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


def record_film(
    task: Task, video: Video, film: Path, outcome: Outcome, show: bool
) -> Iterator[Described]:
    """Yield the rows of each frame that is written."""
    with ExitStack() as stack:
        results = stack.enter_context(closing(_segmented(task, video, outcome)))
        if not (first := next(results, None)):
            raise ImageError(outcome.fault or "it has no frames")
        size = Size.of(first[0].shape)
        writer = stack.enter_context(_writing(film, video.rate, size))
        advance = stack.enter_context(progress_bar("Segmenting", video.length))
        interrupted = stack.enter_context(_noting_interruptions())
        for drawn, (row, lesions) in chain([first], results):
            writer.write(drawn if Size.of(drawn.shape) == size else cv2.resize(drawn, size))
            outcome.frames += 1
            outcome.outlined += row.status == OUTLINED
            yield Described(row._replace(frame=str(outcome.frames)), lesions)
            advance()
            if interrupted or (show and _show(drawn)):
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


def _segmented(task: Task, video: Video, outcome: Outcome) -> Generator[_Result, None, None]:
    def until_lost() -> Iterator[Frame]:
        try:
            yield from video.frames
        except ImageError as error:
            outcome.fault = error.reason

    def segment(frame: Frame) -> _Result:
        rgb = cv2.cvtColor(frame.bgr, cv2.COLOR_BGR2RGB)
        result = task(rgb)
        drawn = cv2.cvtColor(draw_overlay(rgb, result), cv2.COLOR_RGB2BGR)
        return drawn, describe(result, task.row._replace(seconds=f"{frame.seconds:.3f}"))

    with closing(video.frames):
        if video.is_live:
            yield from map(segment, until_lost())  # frames in flight would be lag
            return
        for _, result in each_image(segment, until_lost(), ahead=1):
            if isinstance(result, ImageError):
                raise result
            yield result


@contextmanager
def _writing(path: Path, rate: float, size: Size) -> Iterator[cv2.VideoWriter]:
    # MPEG-4 part 2 is the one codec that every build of OpenCV can write.
    writer = cv2.VideoWriter(str(path.resolve()), cv2.VideoWriter.fourcc(*"mp4v"), rate, size)
    try:
        yield writer
    finally:
        writer.release()
    # OpenCV does not report failed writes.
    if not cv2.VideoCapture(str(path.resolve())).isOpened():
        raise LesionError(f"the video could not be written in {path.parent}: is the disk full?")


def _show(bgr: np.ndarray) -> bool:
    """Whether the viewer asked to stop."""
    cv2.imshow(_WINDOW, bgr)
    return cv2.waitKey(1) & 0xFF in _STOP_KEYS
