"""Overlapping the work on many images, in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import cv2

from lesion_core.errors import ImageError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MAX_WORKERS = 8  # each may hold a full-size photo


def _stop_opencv_threads() -> None:
    _opencv_threads.append(cv2.getNumThreads())
    cv2.setNumThreads(1)


def _restart_opencv_threads() -> None:
    cv2.setNumThreads(_opencv_threads.pop())


# A forked child has none of OpenCV's threads, and would wait for ever to stop them.
_opencv_threads: list[int] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_stop_opencv_threads,
        after_in_parent=_restart_opencv_threads,
        after_in_child=_restart_opencv_threads,
    )


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def each_image(
    work: Callable[[_Item], _Result], items: Iterable[_Item], ahead: int = 4
) -> Iterator[tuple[_Item, _Result | ImageError]]:
    """Yield each item, in order, with its result or with what was wrong with its image.

    Decoders, ONNX Runtime and encoders all release the GIL, so threads keep every core busy.
    Each thread works up to `ahead` items before the one that is yielded.
    """

    def attempt(item: _Item) -> tuple[_Item, _Result | ImageError]:
        try:
            return item, work(item)
        except ImageError as error:
            return item, error

    workers, opencv_threads = min(usable_cores(), _MAX_WORKERS), cv2.getNumThreads()
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[tuple[_Item, _Result | ImageError]]] = deque()
    cv2.setNumThreads(1)
    try:
        for item in items:
            pending.append(pool.submit(attempt, item))
            if len(pending) > ahead * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(opencv_threads)
