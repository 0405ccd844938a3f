"""Mean Jaccard and confidence of each model on photos as people frame them.

python benchmarks/scenes.py DATA [MODEL ...]

The scenes are made from ISIC 2017's validation images that have a compact lesion. Those with an
original use it, at up to 1,024 pixels a side.
"""

import sys
from pathlib import Path

import numpy as np
from common import AUTOMATIC, confidence_summary
from framings import FRAMINGS, drawn_blob, is_compact

from lesion_core.data import Dataset
from lesion_core.io.images import read_rgb
from lesion_core.metrics import Counts
from lesion_core.types.image import resize
from lesion_edge import CHECK_BELOW, Segmenter

data = Path(sys.argv[1])
items = Dataset(data / "isic2017").labelled("val") + Dataset(data / "isic2017-originals").labelled(
    None
)
photos = []
for item in {item.image.stem: item for item in items}.values():
    image = read_rgb(item.image)
    mask = resize(item.mask() * np.uint8(255), size := image.size.within(1024)) > 127
    if is_compact(mask):
        photos.append((image.resized(size), mask))

scenes = {name: (lambda f=frame: (f(*p) for p in photos)) for name, frame in FRAMINGS.items()}
scenes["A drawn blob"] = lambda: map(drawn_blob, range(50))
for name in sys.argv[2:] or AUTOMATIC:
    segment = Segmenter(name, threads=1)
    print(f"{name}, on {len(photos)} photos")
    for label, pairs in scenes.items():
        results = ((segment(image), mask) for image, mask in pairs())
        jaccard, confidence, lesions = np.transpose(
            [
                (Counts.of(r.mask, mask).ratios()["jaccard"], r.confidence, len(r.regions))
                for r, mask in results
            ]
        )
        print(
            f"  {label:22} Jaccard {jaccard.mean():.3f}, {lesions.mean():.2f} lesions, "
            f"{np.mean(lesions == 0):.1%} empty; {confidence_summary(confidence, jaccard)}"
        )
    flagged = [segment(image[..., ::-1]).confidence < CHECK_BELOW for image, _ in photos]
    print(f"  As BGR, {np.mean(flagged):.1%} are under {CHECK_BELOW}")
