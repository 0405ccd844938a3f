"""The standalone file against the pipeline: how well they agree, and how accurate each is.

python benchmarks/standalone.py DATA [--split test] [--model fast]

The scenes are made from the originals, at up to 1,024 pixels a side.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from framings import FRAMINGS, is_compact

from lesion_core.data import Dataset
from lesion_core.io.images import read_rgb
from lesion_core.metrics import Counts
from lesion_core.types.image import resize
from lesion_edge import Segmenter, decode
from lesion_edge.backends.onnx_runtime import OnnxGraph
from lesion_edge.model_files import ModelFiles
from lesion_export.standalone import build_standalone

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("--split", default="test")
parser.add_argument("--model", default="fast")
args = parser.parse_args()
segment = Segmenter(args.model, backend="cpu", precision="fp32", threads=1)
standalone = OnnxGraph(build_standalone(ModelFiles.open(args.model)), b"", threads=1)


def jaccard(first: np.ndarray, second: np.ndarray) -> float:
    return Counts.of(first, second).ratios()["jaccard"]


def compare(name: str, pairs: Iterable[tuple[Path | np.ndarray, np.ndarray]]) -> None:
    scores = []
    for image, truth in pairs:
        ours, theirs = standalone(image=decode(image).rgb().pixels)["mask"] > 0, segment(image).mask
        scores.append((jaccard(ours, theirs), jaccard(ours, truth), jaccard(theirs, truth)))
    between, ours, theirs = np.transpose(scores)
    print(
        f"{name:24} {len(scores):4} images: between them {between.mean():.3f} (least "
        f"{between.min():.2f}); standalone {ours.mean():.3f}, pipeline {theirs.mean():.3f}"
    )


for name in ("isic2017", "pad-ufes-20"):
    items = Dataset(args.data / name).labelled(args.split)
    compare(f"{name} {args.split}", ((item.image, item.mask()) for item in items))
originals = Dataset(args.data / "isic2017-originals").labelled(None)
compare("originals", ((item.image, item.mask()) for item in originals))
photos = []
for item in originals:
    size = (image := read_rgb(item.image)).size.within(1024)
    if is_compact(mask := resize(item.mask() * np.uint8(255), size) > 127):
        photos.append((image.resized(size), mask))
for name, frame in FRAMINGS.items():
    compare(name, (frame(*photo) for photo in photos))
