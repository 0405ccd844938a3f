"""Fine-tune on 55 synthetic oral photos with several lesions each, and count lesions one by one.

python benchmarks/several_lesions.py WORK_FOLDER [METHOD ...]
"""

import sys
from pathlib import Path

from common import run

from lesion_core.data import Dataset
from lesion_core.metrics import Counts
from lesion_core.synthetic import oral, write_dataset
from lesion_core.types.masks import label_lesions
from lesion_core.types.segmentation import paint
from lesion_edge import Segmenter

EPOCHS = 30
MIN_JACCARD = 0.5  # for a mask to count as finding a lesion

work, methods = Path(sys.argv[1]), sys.argv[2:] or ["fast", "full", "weak"]
data = work / "synthetic-oral"
if not data.exists():
    for split, seeds in {"train": range(55), "val": range(55, 70), "test": range(70, 170)}.items():
        write_dataset(data / split, oral, seeds)

for method in methods:
    out = work / method
    run("lesion-train", data, "--from", method, "--out", out, "--epochs", EPOCHS, "--resume")
    run("lesion-export", out)
    segment, lesions, found, reported, dice = Segmenter(out), 0, 0, 0, []
    for pair in Dataset(data).labelled("test"):
        result, reference = segment(pair.image), pair.mask()
        masks = [paint([region], result.size) for region in result.regions]
        numbers, boxes = label_lesions(reference)
        for number in boxes:
            overlaps = (Counts.of(m, numbers == number).ratios()["jaccard"] for m in masks)
            found += any(overlap > MIN_JACCARD for overlap in overlaps)
        lesions, reported = lesions + len(boxes), reported + len(masks)
        dice.append(Counts.of(result.mask, reference).ratios()["dice"])
    print(
        f"{method}: {found} of {lesions} lesions found ({found / lesions:.1%}), "
        f"{reported - found} others, mean Dice {sum(dice) / len(dice):.3f}"
    )
