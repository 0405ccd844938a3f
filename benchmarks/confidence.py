"""Does a low confidence find the poor outlines, and the pictures that are not dermoscopy?

python benchmarks/confidence.py SPLIT_FOLDER [FOLDER_OF_OTHER_PICTURES ...]
"""

import sys
from pathlib import Path

import numpy as np

from lesion_core.data import Dataset
from lesion_core.metrics import Counts
from lesion_edge import CHECK_BELOW, Segmenter, bundled_models, find_photos

POOR = 0.65  # the Jaccard that ISIC counts as a failure

pairs = Dataset(Path(sys.argv[1])).labelled(None)
for name in bundled_models():
    segment = Segmenter(name, threads=1)
    results = ((segment(pair.image), pair.mask()) for pair in pairs)
    confidence, jaccard = np.transpose(
        [(r.confidence, Counts.of(r.mask, mask).ratios()["jaccard"]) for r, mask in results]
    )
    poor, good = confidence[jaccard < POOR], confidence[jaccard >= POOR]
    auroc = np.mean(np.sign(good - poor[:, None]) + 1) / 2
    print(
        f"{name}: AUROC {auroc:.3f}; flags {np.mean(poor < CHECK_BELOW):.0%} of {len(poor)} poor "
        f"outlines and {np.mean(good < CHECK_BELOW):.0%} of {len(good)} others"
    )
    for folder in map(Path, sys.argv[2:]):
        others = np.array([segment(path, frame=1).confidence for path in find_photos(folder)])
        print(
            f"  {folder.name}: flags {np.mean(others < CHECK_BELOW):.0%} of {len(others)}, "
            f"median confidence {np.median(others):.2f}"
        )
