"""Losses that several networks share."""

from torch import Tensor
from torch.nn import functional


def bce_jaccard_loss(logits: Tensor, target: Tensor) -> Tensor:
    """Cross-entropy plus soft Jaccard, one value per mask, so that small lesions count in full."""
    logits, target = logits.float().flatten(1), target.flatten(1)
    entropy = functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
    probability = logits.sigmoid()
    overlap = (probability * target).sum(1)
    jaccard = (overlap + 1) / ((probability + target).sum(1) - overlap + 1)
    return entropy.mean(1) + 1 - jaccard


def soft_dice_loss(logits: Tensor, target: Tensor) -> Tensor:
    probability, target = logits.float().flatten(1).sigmoid(), target.flatten(1)
    return 1 - (2 * (probability * target).sum(1) + 1) / ((probability + target).sum(1) + 1)
