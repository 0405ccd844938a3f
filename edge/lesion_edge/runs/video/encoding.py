"""H.264 in MP4, which every browser plays, with each frame at its own time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from lesion_core.errors import LesionError
from lesion_core.types.geometry import Size

_TICK = Fraction(1, 90_000)  # of a second
_X264 = {
    "preset": "ultrafast",
    # OpenCV converts by BT.601, where players would assume BT.709 of a large frame.
    "x264-params": "colormatrix=smpte170m:colorprim=bt709:transfer=bt709",
}


@contextmanager
def writing_video(
    path: Path, size: Size, rate: float
) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Yield a function that takes an RGB frame, and its time in seconds from any start."""
    # Late, since images should not wait for it, and OpenCV's window must open before it loads.
    import av

    step = round(1 / (rate * _TICK))
    last_seconds, last_tick = None, -step

    def mux(packets: list[av.Packet]) -> None:
        for packet in packets:
            packet.duration = step  # only the last frame's counts
            container.mux(packet)

    def write(rgb: np.ndarray, seconds: float) -> None:
        nonlocal last_seconds, last_tick
        ticks = 0 if last_seconds is None else round((seconds - last_seconds) / _TICK)
        # Some files have no times, or start them again.
        last_seconds, last_tick = seconds, last_tick + (ticks if ticks > 0 else step)
        frame = av.VideoFrame.from_numpy_buffer(_yuv(rgb, size), "yuv420p")
        frame.pts, frame.time_base = last_tick, _TICK
        mux(stream.encode(frame))

    try:
        with av.open(str(path.resolve()), "w", "mp4", {"movflags": "+faststart"}) as container:
            stream = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), _X264)
            codec = stream.codec_context
            codec.width, codec.height = (side + side % 2 for side in size)
            codec.pix_fmt, codec.time_base, codec.thread_type = "yuv420p", _TICK, "FRAME"
            yield write
            mux(stream.encode(None))
    except av.FFmpegError as error:
        message = f"the video could not be written in {path.parent}: {error.strerror}"
        raise LesionError(message) from error


def _yuv(rgb: np.ndarray, size: Size) -> np.ndarray:
    """4:2:0 needs even sides."""
    if Size.of(rgb.shape) != size:
        rgb = cv2.resize(rgb, size)
    if size.width % 2 or size.height % 2:
        rgb = cv2.copyMakeBorder(rgb, 0, size.height % 2, 0, size.width % 2, cv2.BORDER_REPLICATE)
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
