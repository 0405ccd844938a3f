"""Array to mask: compiled `full` and `weak` against the paper as written, and against eager torch.

python benchmarks/rcnn_speed.py PHOTO [--paper EXPORTED_PAPER_PRESET]
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from common import race, report
from torchvision.models.detection import maskrcnn_resnet50_fpn

from lesion_core.inference import build_pipeline
from lesion_core.io.images import read_rgb
from lesion_core.training.weights import load_network
from lesion_core.types.geometry import Size
from lesion_core.types.image import RgbImage, resize
from lesion_edge import Segmenter

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photo", type=Path)
parser.add_argument("--paper", type=Path)
args = parser.parse_args()

image = resize(read_rgb(args.photo).pixels, Size(768, 768))
full, weak = Segmenter("full"), Segmenter("weak")
network = load_network(full.folder).to(memory_format=torch.channels_last)
eager = build_pipeline(full.spec, network.graphs(full.spec.input_size))
box = tuple(map(int, weak(image).stages["box"].regions[0].box))
# Untrained, it would segment 100 boxes. One is what a trained model does on this photo.
stock_network = maskrcnn_resnet50_fpn(
    weights_backbone=None, num_classes=2, min_size=768, max_size=768, box_detections_per_img=1
).eval()


@torch.inference_mode()
def stock() -> object:
    return stock_network([torch.from_numpy(image).permute(2, 0, 1) / 255])[0]["masks"] > 0.5


def stock_then_grabcut() -> object:
    stock()
    seeds = np.zeros(image.shape[:2], np.uint8)
    return cv2.grabCut(image, seeds, box, None, None, 5, cv2.GC_INIT_WITH_RECT)[0] & 1


quick = {
    "full": lambda: full(image).mask,
    "weak": lambda: weak(image).mask,
    "full in eager torch": lambda: eager(RgbImage.from_array(image)).mask,
}
slow = {"stock Mask R-CNN": stock, "stock Mask R-CNN, then GrabCut": stock_then_grabcut}
if args.paper:
    paper = Segmenter(args.paper)
    slow["full, paper preset"] = lambda: paper(image).mask
times = race(quick, rounds=8, calls=20) | race(slow, rounds=3)
for ours, peers in {
    "full": [name for name in times if name != "weak" and "GrabCut" not in name],
    "weak": ["weak", "stock Mask R-CNN, then GrabCut"],
}.items():
    report({name: times[name] for name in peers}, ours)
