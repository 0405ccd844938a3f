"""Losses that several networks share. `counted` is 0 at ignored pixels, and 1 elsewhere."""

import torch
from torch import Tensor
from torch.nn import functional


def bce_jaccard_loss(logits: Tensor, target: Tensor, counted: Tensor) -> Tensor:
    """Cross-entropy plus soft Jaccard, one value per mask, so that small lesions count in full."""
    logits, target, counted = logits.float().flatten(1), target.flatten(1), counted.flatten(1)
    entropy = functional.binary_cross_entropy_with_logits(logits, target, counted, reduction="none")
    overlap, total = _soft_counts(logits.sigmoid(), target, counted)
    return entropy.mean(1) + 1 - (overlap + 1) / (total - overlap + 1)


def soft_dice_loss(logits: Tensor, target: Tensor, counted: Tensor) -> Tensor:
    overlap, total = _soft_counts(logits.float().sigmoid(), target, counted)
    return 1 - (2 * overlap + 1) / (total + 1)


def class_loss(logits: Tensor, target: Tensor) -> Tensor:
    """Which class a lesion's pixel has: cross-entropy, plus soft Dice pooled over the batch.

    `target` has each class's coverage, so it is 0 in the background, which teaches nothing here.
    """
    logits, in_lesion = logits.float(), target.sum(1, keepdim=True)
    entropy = -(logits.log_softmax(1) * target).sum() / (in_lesion.sum() + 1)
    predicted = logits.softmax(1) * in_lesion
    overlap, total = (torch.sum(x, (0, 2, 3)) for x in (predicted * target, predicted + target))
    return entropy / 2 + 1 - ((2 * overlap + 1) / (total + 1)).mean()


def _soft_counts(probability: Tensor, target: Tensor, counted: Tensor) -> tuple[Tensor, Tensor]:
    """Each mask's soft intersection, and the sum of the two areas."""
    probability, target = (probability * counted).flatten(1), (target * counted).flatten(1)
    return (probability * target).sum(1), (probability + target).sum(1)
