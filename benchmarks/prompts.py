"""Mean Dice on each image's largest lesion, from boxes and simulated clicks.

python benchmarks/prompts.py FOLDER ... [--model prompt] [--sam] [--images 40]

`--sam` puts SAM 2.1 tiny beside it, which needs `pip install transformers`, and times both.
"""

import argparse
from pathlib import Path

import numpy as np
from common import race, report

from lesion_core.data import Dataset
from lesion_core.inference.clicks import next_click
from lesion_core.io.images import read_rgb
from lesion_core.metrics import Counts
from lesion_core.training.augment.prompts import moved_sides
from lesion_core.types.geometry import Size
from lesion_core.types.masks import label_lesions, mask_box
from lesion_edge import Segmenter

CORRECTIONS = 3


class Ours:
    def __init__(self, name):
        self.segment = Segmenter(name, threads=1)
        self.takes_points = self.segment.for_prompts.spec.needs_prompt

    def open(self, image):
        self.image = image

    def __call__(self, box, points=(), labels=()):
        return self.segment(self.image, box, points=points, point_labels=labels).mask


class Sam:
    """Used as its authors advise: the best of three masks for one click, then its last logits."""

    takes_points = True

    def __init__(self):
        import torch
        from transformers import Sam2Model, Sam2Processor

        torch.set_grad_enabled(False)
        torch.set_num_threads(1)
        name = "facebook/sam2.1-hiera-tiny"
        self.model = Sam2Model.from_pretrained(name, use_kernels=False).eval()
        self.processor = Sam2Processor.from_pretrained(name)

    def open(self, image):
        self.sizes = [list(image.shape[:2])]
        pixels = self.processor(images=image, return_tensors="pt")["pixel_values"]
        self.embeddings = self.model.get_image_embeddings(pixels)

    def __call__(self, box, points=(), labels=()):
        given = {"input_boxes": [[list(box.corners)]]} if box else {}
        if points:
            given |= {"input_points": [[[*map(list, points)]]], "input_labels": [[[*labels]]]}
        inputs = self.processor(original_sizes=self.sizes, return_tensors="pt", **given)
        is_first = len(points) + bool(box) == 1
        outputs = self.model(
            **{name: inputs[name] for name in given},
            image_embeddings=self.embeddings,
            input_masks=None if is_first else self.logits,
            multimask_output=is_first and not box,
        )
        self.logits = outputs.pred_masks[:, 0, [outputs.iou_scores.argmax()]]
        return self.processor.post_process_masks(self.logits[None], self.sizes)[0][0, 0].numpy()


def dice(predicted, true):
    return Counts.of(predicted, true).ratios()["dice"]


def with_corrections(model, true, box):
    """The Dice of the first mask, and of the last."""
    mask, points, labels, scores = np.zeros_like(true), [], [], []
    for step in range(1 + CORRECTIONS):
        if (step or not box) and (click := next_click(mask, true)):
            points.append(click[0])
            labels.append(click[1])
        mask = model(box, points, labels)
        scores.append(dice(mask, true))
    return scores[0], scores[-1]


def measure(model, samples):
    random, rows = np.random.default_rng(0), []
    for image, true in samples:
        model.open(image)
        box = mask_box(true)
        sloppy = moved_sides(box, random.uniform(-0.1, 0.1, 4), Size.of(true.shape))
        row = {"sides moved": dice(model(sloppy), true)}
        if model.takes_points:
            row["box"], row["box + 3"] = with_corrections(model, true, box)
            row["click"], row["click + 3"] = with_corrections(model, true, None)
        else:
            row["box"] = dice(model(box), true)
        rows.append(row)
    return ", ".join(f"{name} {np.mean([row[name] for row in rows]):.4f}" for name in rows[0])


def largest_lesions(folder, count):
    items = [item for item in Dataset(folder).labelled(None) if item.boxes()]
    for index in np.unique(np.linspace(0, len(items) - 1, count or len(items)).round().astype(int)):
        numbers, _ = label_lesions(items[index].mask())
        largest = 1 + np.bincount(numbers.ravel())[1:].argmax()
        yield read_rgb(items[index].image).pixels, numbers == largest


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--model", action="append")
    parser.add_argument("--sam", action="store_true")
    parser.add_argument("--images", type=int, help="evenly spaced, from each folder")
    args = parser.parse_args()

    models = {name: Ours(name) for name in args.model or ["prompt"]}
    models |= {"SAM 2.1 tiny": Sam()} if args.sam else {}
    for folder in args.folders:
        samples = list(largest_lesions(folder, args.images))
        for name, model in models.items():
            print(f"{folder}, {len(samples)} images, {name}: {measure(model, samples)}", flush=True)
    if args.sam:
        image, box = samples[0][0], mask_box(samples[0][1])
        first_masks = {n: lambda m=m: (m.open(image), m(box)) for n, m in models.items()}
        report(race(first_masks, rounds=3, calls=2), next(iter(models)))


if __name__ == "__main__":
    main()
