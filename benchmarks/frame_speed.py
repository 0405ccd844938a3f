"""A 1080p frame to its full-size mask: `fast` against Ultralytics' predict call with YOLO26n-seg.

python benchmarks/frame_speed.py PHOTO
"""

import os
import sys
from pathlib import Path

from common import PEER_SETTINGS, PEERS, peer_onnx, race, report

from lesion_edge import Segmenter, Size, decode

fast = Segmenter("fast", backend="cpu", precision="fp32")
frame = decode(Path(sys.argv[1])).rgb().resized(Size(1920, 1080))
model = peer_onnx("yolo26n-seg", fast.spec.input_size)
os.environ.update(PEER_SETTINGS)
sys.path.append(str(PEERS))
from ultralytics import YOLO  # noqa: E402

yolo = YOLO(model, task="segment")
# Untrained, it is sure of nothing. One mask is what a trained model gives on this frame.
options = {"imgsz": fast.spec.input_size[::-1], "conf": 1e-9, "max_det": 1, "verbose": False}
runners = {
    "fast": lambda: fast(frame).mask,
    "YOLO26n-seg, full-size mask": lambda: yolo.predict(frame, retina_masks=True, **options),
    "YOLO26n-seg, mask left at its input size": lambda: yolo.predict(
        frame, retina_masks=False, **options
    ),
}
report(race(runners, rounds=8, calls=25), "fast")
