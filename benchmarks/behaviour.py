"""Does a model leave plain skin empty, keep real lesions, and treat sharp photos like small ones?

python benchmarks/behaviour.py DATA [--model fast] [--split test]
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from lesion_core.data import Dataset, Labelled
from lesion_core.io.images import read_rgb
from lesion_core.types.geometry import Size
from lesion_core.types.masks import mask_box
from lesion_edge import Segmenter, score_image


def labelled(pairs: Iterable[Labelled]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    return ((read_rgb(pair.image).pixels, pair.mask()) for pair in pairs)


def plain_corners(pairs: Iterable[Labelled]) -> Iterator[np.ndarray]:
    """Corner crops, a third of each side, that hold no pixel of the mask."""
    for image, mask in labelled(pairs):
        height, width = (side // 3 for side in mask.shape)
        for rows in (slice(height), slice(-height, None)):
            for columns in (slice(width), slice(-width, None)):
                if not mask[rows, columns].any():
                    yield image[rows, columns]


def close_ups(pairs: Iterable[Labelled], margin: float) -> Iterator[np.ndarray]:
    """Each lesion's box with a margin on every side, enlarged to the image's size."""
    for image, mask in labelled(pairs):
        size, box = Size.of(mask.shape), mask_box(mask)
        window = box.padded(box.width * margin, box.height * margin).clipped(size)
        yield cv2.resize(image[window.slices], size)


def blurred(pairs: Iterable[Labelled], sigma: float) -> Iterator[np.ndarray]:
    return (cv2.GaussianBlur(image, (0, 0), sigma) for image, _ in labelled(pairs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds isic2017/ and isic2017-originals/")
    parser.add_argument("--model", default="fast")
    parser.add_argument("--split", default="test")
    args = parser.parse_args()

    isic, segment = Dataset(args.data / "isic2017"), Segmenter(args.model, threads=1)
    small, originals = (
        isic.labelled(args.split),
        Dataset(args.data / "isic2017-originals").labelled(None),
    )
    for label, images in {
        "plain corners of small images": plain_corners(small),
        "plain corners of originals": plain_corners(originals),
        "lesions": (image for image, _ in labelled(small)),
        "lesions, blurred (sigma 1.5)": blurred(small, 1.5),
        "lesions, blurred (sigma 3)": blurred(small, 3),
        "lesions, enlarged (margin 25%)": close_ups(small, 0.25),
        "lesions, enlarged (margin 10%)": close_ups(small, 0.1),
    }.items():
        empty = [not segment(image).regions for image in images]
        print(f"{label:32} {sum(empty):5} of {len(empty):4} empty  {np.mean(empty):.1%}")

    names = {pair.image.name for pair in originals}
    copies = [pair for pair in isic.labelled("val") if pair.image.name in names]
    for label, pairs in {"originals": originals, "their small copies": copies}.items():
        jaccard = np.mean(
            [score_image(segment(p.image).mask, p.mask())[1]["jaccard"] for p in pairs]
        )
        print(f"{label:32} mean Jaccard {jaccard:.4f} on {len(pairs)}")


if __name__ == "__main__":
    main()
