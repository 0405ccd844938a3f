"""What each part of the weak branch adds, as mean Dice.

python benchmarks/weak_parts.py DATASET [--model weak]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from lesion_core.data import Dataset
from lesion_core.synthetic import dermoscopy, write_dataset
from lesion_edge import Segmenter
from lesion_edge.evaluation.predictors import model_predictor
from lesion_edge.evaluation.scoring import evaluate

PARTS = {
    "the filled box": {"stop_after": "box"},
    "its ellipse": {"stop_after": "ellipse"},
    "GrabCut from the rectangle": {"stop_after": "grabcut", "start": "rectangle"},
    "  then ConvCRF (the paper)": {"start": "rectangle"},
    "GrabCut from the ellipse": {"stop_after": "grabcut"},
    "  weighed against the box": {"colour_weight": 0, "smoothness_weight": 0},
    "  then ConvCRF (the default)": {},
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dataset", type=Path, help="one split's folder")
parser.add_argument("--model", default="weak")
args = parser.parse_args()

with TemporaryDirectory() as temporary:
    shapes = ("lobed", "crescent")
    write_dataset(Path(temporary), lambda n: dermoscopy(n, shape=shapes[n % 2]), range(100))
    real, generated = Dataset(args.dataset).labelled(None), Dataset(Path(temporary)).labelled(None)
    print(f"{'':30} detected boxes, true boxes, true boxes on synthetic lobes and crescents")
    for label, settings in PARTS.items():
        segmenter = Segmenter(args.model, threads=1, refine=settings)
        cells = []
        for pairs, true_boxes in ((real, False), (real, True), (generated, True)):
            result = evaluate(model_predictor(label, segmenter, true_boxes), pairs)
            dice = np.mean([scores["dice"] for scores in result.scores.values()])
            cells.append(f"{dice:.4f} ({result.empty_predictions} empty)")
        print(f"{label:30}", *cells, sep="  ")
