"""Mean Dice given the true box or a sloppy one.

python benchmarks/given_boxes.py SPLIT_FOLDER [MODEL ...]
"""

import sys
from pathlib import Path

import numpy as np

from lesion_core.data import Dataset
from lesion_core.metrics import Counts
from lesion_core.training.augment.box_prompts import moved_sides
from lesion_core.types.geometry import Size
from lesion_core.types.masks import lesion_boxes
from lesion_edge import Segmenter, bundled_models

JITTER = {"true box": (0, 0), "sides moved by up to 10%": (-0.1, 0.1), "20% loose": (0.2, 0.2)}

samples = [(pair.image, pair.mask()) for pair in Dataset(Path(sys.argv[1])).labelled(None)]
for name in sys.argv[2:] or bundled_models():
    segment, cells = Segmenter(name, threads=1), []
    for label, jitter in JITTER.items():
        random, dice = np.random.default_rng(0), []
        for image, mask in samples:
            size = Size.of(mask.shape)
            boxes = [moved_sides(b, random.uniform(*jitter, 4), size) for b in lesion_boxes(mask)]
            dice.append(Counts.of(segment(image, boxes).mask, mask).ratios()["dice"])
        cells.append(f"{label} {np.mean(dice):.4f}")
    print(f"{name}: {', '.join(cells)}")
