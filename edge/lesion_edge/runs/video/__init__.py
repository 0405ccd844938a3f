"""Video files and cameras."""

from lesion_edge.runs.video.recording import check_window
from lesion_edge.runs.video.run import segment_video
from lesion_edge.runs.video.sources import is_video

__all__ = ["check_window", "is_video", "segment_video"]
