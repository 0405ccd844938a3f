"""What each part of the weak branch adds, as mean Dice.

python benchmarks/weak_parts.py DATASET [--model weak]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from lesion_core.synthetic import dermoscopy, write_dataset
from lesion_edge import Segmenter, evaluate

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
    real, generated = args.dataset, Path(temporary)
    print(f"{'':30} detected boxes, true boxes, true boxes on synthetic lobes and crescents")
    for label, settings in PARTS.items():
        segmenter = Segmenter(args.model, threads=1, refine=settings)
        cells = []
        for data, true_boxes in ((real, False), (real, True), (generated, True)):
            (result,) = evaluate(data, segmenter, true_boxes=true_boxes).results
            dice = result.means["dice"].mean
            cells.append(f"{dice:.4f} ({result.empty_predictions} empty)")
        print(f"{label:30}", *cells, sep="  ")
