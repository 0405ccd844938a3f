"""Beyond `lesion-eval`: errors of measurement, the confidence's calibration, and skin types.

python benchmarks/accuracy.py DATA [MODEL ...]
"""

import csv
import sys
from pathlib import Path

import numpy as np
from common import AUTOMATIC, confidence_summary

from lesion_core.data import Dataset
from lesion_core.metrics import Counts
from lesion_core.types.lesion import measure
from lesion_core.types.masks import mask_box
from lesion_core.types.scale import Scale
from lesion_edge import Segmenter

SETS = [(name, split) for name in ("isic2017", "pad-ufes-20") for split in ("val", "test")]


def dimensions(mask):
    """The area, diameter and perimeter of all of a mask; next to nothing if it is empty."""
    if not mask.any():
        return np.full(3, 1e-9)
    box = mask_box(mask)
    whole = measure(mask[box.slices], box, 1, Scale())
    return np.array([whole.area_px, whole.diameter_px, whole.perimeter_px])


data = Path(sys.argv[1])
with (data / "pad-ufes-20/metadata.csv").open() as file:
    skin_types = {row["image"]: row["fitzpatrick"] or "unknown" for row in csv.DictReader(file)}
for model in sys.argv[2:] or AUTOMATIC:
    segment = Segmenter(model, threads=1)
    for name, split in SETS:
        items, rows = Dataset(data / name).labelled(split), []
        for item in items:
            result, mask = segment(item.image), item.mask()
            errors = dimensions(result.mask) / dimensions(mask) - 1
            jaccard = Counts.of(result.mask, mask).ratios()["jaccard"]
            rows.append((jaccard, result.confidence, not result.regions, *errors))
        jaccard, confidence, empty, *errors = np.transpose(rows)
        print(f"{model}, {name} {split}: Jaccard {jaccard.mean():.4f}, {empty.sum():.0f} empty")
        print(f"  {confidence_summary(confidence, jaccard)}")
        for label, error in zip(("area", "diameter", "perimeter"), errors, strict=True):
            print(
                f"  {label}: median {np.median(error):+.1%}, absolute {np.median(abs(error)):.1%}"
            )
        types = np.array([skin_types.get(item.image.name, "") for item in items])
        for kind in sorted(set(types) - {""}):
            print(
                f"  Fitzpatrick {kind}: {jaccard[types == kind].mean():.3f} on {sum(types == kind)}"
            )
