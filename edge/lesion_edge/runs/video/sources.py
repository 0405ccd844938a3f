"""Frames from a file, all of them, or from a camera, only the newest."""

import os
import re
import time
from collections.abc import Generator
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from threading import Condition, Event, Thread
from typing import NamedTuple

import cv2
import numpy as np

from lesion_core.errors import ImageError
from lesion_edge.runs.contents import size_of
from lesion_edge.runs.sources import Source

_SUFFIX = re.compile(r"\.(3gp|avi|flv|m4v|mkv|mov|mp4|mpe?g|m?ts|webm|wmv)$", re.IGNORECASE)
_CAMERA = re.compile(r"(?:camera:|/dev/video)(\d{1,3})", re.IGNORECASE)
_USUAL_RATE = 30.0
_PATIENCE_SECONDS = 10
_WHOLE_FRACTION = 0.97  # a container's own count of frames is only an estimate


class Frame(NamedTuple):
    bgr: np.ndarray
    seconds: float


@dataclass(frozen=True)
class Video:
    """`frames` raises `ImageError` if the source ends before it should."""

    source: Source
    frames: Generator[Frame, None, None]
    rate: float
    length: int  # 0 if it is live, or unknown
    is_live: bool


def is_video(name: str) -> bool:
    return is_live(name) or (bool(_SUFFIX.search(name)) and not os.path.isdir(name))  # noqa: PTH112


def open_video(name: str) -> Video:
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # we name the fault ourselves
    live, path = is_live(name), Path(name)
    capture = _open_live(name) if live else _open_file(path)
    rate = capture.get(cv2.CAP_PROP_FPS)
    rate = rate if 0 < rate <= 1000 else _USUAL_RATE
    if not live:
        length = max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        return Video(Source.of(path), _every_frame(capture, length, rate), rate, length, live)
    # Not the pipeline's text, which may hold a camera's password.
    label = f"camera{camera[1] if (camera := _CAMERA.fullmatch(name)) else ''}"
    started = f"{label} {datetime.now():%Y-%m-%d %H:%M:%S.%f}"
    return Video(Source(Path(label), started, Path(label)), newest_frames(capture), rate, 0, live)


def newest_frames(capture: cv2.VideoCapture) -> Generator[Frame, None, None]:
    """A thread drains the camera, so that a slow consumer skips frames and never lags."""
    newest: list[Frame] = []
    arrived, ended, started = Condition(), Event(), time.monotonic()

    def drain() -> None:
        while not ended.is_set():
            is_read, bgr = capture.read()
            with arrived:
                if is_read:
                    newest[:] = [Frame(bgr, time.monotonic() - started)]
                else:
                    ended.set()
                arrived.notify()
        capture.release()

    reader = Thread(target=drain, daemon=True)
    reader.start()
    try:
        while True:
            with arrived:
                arrived.wait_for(lambda: newest or ended.is_set(), _PATIENCE_SECONDS)
                if not newest:
                    raise ImageError("the camera stopped sending frames")
                frame = newest.pop()
            yield frame
    finally:
        ended.set()
        reader.join(1)


def _every_frame(
    capture: cv2.VideoCapture, length: int, rate: float
) -> Generator[Frame, None, None]:
    seconds = 0.0
    try:
        for number in count():
            is_read, bgr = capture.read()
            if not is_read:
                # Where the rate varies, the count may only say how long the video lasts.
                if max(number, seconds * rate + bool(number)) < _WHOLE_FRACTION * length - 1:
                    raise ImageError(f"it is damaged after {number} of its {length} frames")
                return
            yield Frame(bgr, seconds := capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
    finally:
        capture.release()


def is_live(name: str) -> bool:
    return bool(_CAMERA.fullmatch(name)) or (" ! " in name and not os.path.lexists(name))


def _open_file(path: Path) -> cv2.VideoCapture:
    if size_of(path) is None:
        raise ImageError("No such file or directory")
    # Absolute, so that no name is taken for an address.
    capture = cv2.VideoCapture(str(path.resolve()))
    if not capture.isOpened():
        raise ImageError("it is damaged, or is not a video that OpenCV can read")
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    return capture


def _open_live(name: str) -> cv2.VideoCapture:
    if camera := _CAMERA.fullmatch(name):
        capture = cv2.VideoCapture(int(camera[1]))
    elif cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        capture = cv2.VideoCapture(name, cv2.CAP_GSTREAMER)
    else:
        raise ImageError("this OpenCV has no GStreamer; JetPack's and Linux distributions' do")
    if not capture.isOpened():
        hint = "is it plugged in, and free?" if camera else "it must end in BGR frames and appsink"
        raise ImageError(f"it does not open: {hint}")
    return capture
