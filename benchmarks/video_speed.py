"""A 1080p video to its overlay, whole process: `lesion-segment` against Ultralytics' `save=True`.

python benchmarks/video_speed.py PHOTO [--frames 300] [--rounds 1]

The video is H.264, and pans across the photo, so that every frame gets a mask of its own.
"""

import argparse
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import numpy as np
from common import PEER_SETTINGS, PEERS, environment, peer_onnx, program, race, report

from lesion_edge import Segmenter, Size, decode
from lesion_edge.runs.video.encoding import writing_video

# Untrained, it is sure of nothing. One mask is what a trained model gives on these frames.
PEER = """
import sys
from ultralytics import YOLO
model, size, video, out = sys.argv[1:]
options = dict(imgsz=int(size), conf=1e-9, max_det=1, retina_masks=True)
results = YOLO(model, task="segment").predict(
    video, save=True, stream=True, project=out, verbose=False, **options
)
assert sum(result.masks is not None for result in results)
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photo", type=Path)
parser.add_argument("--frames", type=int, default=300)
parser.add_argument("--rounds", type=int, default=1)
args = parser.parse_args()
size = Segmenter("fast").spec.input_size
model, photo = peer_onnx("yolo26n-seg", size), decode(args.photo).rgb().resized(Size(2240, 1400))

with TemporaryDirectory() as temporary:
    with writing_video(video := Path(temporary, "pan.mp4"), Size(1920, 1080), 30) as write:
        for number in range(args.frames):
            x, y = (160 + 159 * np.array([np.cos(number / 20), np.sin(number / 20)])).astype(int)
            write(photo[y : y + 1080, x : x + 1920], number / 30)

    def into_new_folder(*command: object, **settings: str) -> None:
        arguments = [*map(str, command), Path(temporary, uuid4().hex)]
        subprocess.run(arguments, check=True, capture_output=True, env=environment(**settings))

    peer = partial(
        into_new_folder, sys.executable, "-c", PEER, PYTHONPATH=str(PEERS), **PEER_SETTINGS
    )
    runners = {
        "lesion-segment": lambda: into_new_folder(program("lesion-segment"), video, "--out"),
        f"YOLO26n-seg on ONNX Runtime at {size}": lambda: peer(model, max(size), video),
        "YOLO26n-seg as it comes, in torch at 640": lambda: peer("yolo26n-seg.yaml", 640, video),
    }
    print(f"{args.frames} frames")
    report(race(runners, args.rounds), "lesion-segment")
