"""Mean Jaccard of each bundled model under simulated changes, and by the lesion's size.

python benchmarks/robustness.py SPLIT_FOLDER [MODEL ...]
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from common import AUTOMATIC

from lesion_core.data import Dataset
from lesion_core.io.images import read_rgb
from lesion_core.metrics import Counts
from lesion_edge import Segmenter

SMALL, LARGE = 0.05, 0.4  # fractions of the image


def dark_corners(image, random):
    y, x = (np.linspace(-side, side, side) / max(image.shape) for side in image.shape[:2])
    return image * ((1.05 - np.hypot(x, y[:, None])) / 0.15).clip(0, 1)[..., None]


def drawn_hair(image, random):
    drawn, size = image.copy(), np.array(image.shape[1::-1])
    for _ in range(25):
        centre, radii = (random.uniform(0.1, 0.9, (2, 2)) * size).astype(int).tolist()
        cv2.ellipse(drawn, centre, radii, random.uniform(0, 360), 0, 100, (45, 30, 25), 1, 16)
    return drawn


def heavy_jpeg(image, random):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 15])[1], 1)


def colour_cast(image, random):
    return image * random.permutation([0.8, 1, 1.15])


CHANGES = {
    "Unchanged": lambda image, random: image,
    "Dark corners": dark_corners,
    "Drawn hair": drawn_hair,
    "Blur, sigma 2": lambda image, random: cv2.GaussianBlur(image, (0, 0), 2),
    "JPEG at quality 15": heavy_jpeg,
    "Colour casts": colour_cast,
    # Melanin absorbs blue most, and skin comes closer to the lesion's colour.
    "Darker skin": lambda image, random: 255 * (image / 255) ** 0.8 * (0.58, 0.45, 0.36),
    "Half the contrast": lambda image, random: (image + image.mean((0, 1))) / 2,
}

pairs = Dataset(Path(sys.argv[1])).labelled(None)
samples = [(read_rgb(pair.image).pixels, pair.mask()) for pair in pairs]
fractions = np.array([mask.mean() for _, mask in samples])
models = {name: Segmenter(name, threads=1) for name in sys.argv[2:] or AUTOMATIC}
print(f"{'':28}", *(f"{name:>9}" for name in models))
for label, change in CHANGES.items():
    random, rows = np.random.default_rng(0), []
    for image, mask in samples:
        changed = change(image, random).clip(0, 255).astype(np.uint8)
        rows.append([Counts.of(s(changed).mask, mask).ratios()["jaccard"] for s in models.values()])
    groups = {label: fractions > 0}
    if label == "Unchanged":
        groups |= {"  small lesions": fractions < SMALL, "  large lesions": fractions > LARGE}
    for name, chosen in groups.items():
        print(f"{name:22} {chosen.sum():5}", *(f"{v:9.3f}" for v in np.array(rows)[chosen].mean(0)))
