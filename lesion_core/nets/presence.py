"""The gate that answers "is there a lesion at all?", apart from where it is."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# Outlining plain skin costs a glance; overlooking a lesion costs more.
_MISSED_LESION_WEIGHT = 2.0
_LOSS_WEIGHT = 0.3
# A gate that may grow sure of itself learns its pictures by heart, and drops new faint lesions.
_DOUBT = 0.01


def pool_picture(features: Tensor) -> Tensor:
    """Means see a lesion that fills the frame, and maxima see a small one."""
    return torch.cat([features.mean((2, 3), keepdim=True), features.amax((2, 3), keepdim=True)], 1)


def presence_head(channels: int) -> nn.Module:
    """Takes what `pool_picture` makes of features that have `channels`."""
    return nn.Sequential(nn.Conv2d(2 * channels, 64, 1), nn.ReLU(), nn.Conv2d(64, 1, 1))


def presence_loss(logits: Tensor, has_lesion: Tensor) -> Tensor:
    logits = logits.float().flatten()
    target = has_lesion.float().clamp(_DOUBT, 1 - _DOUBT)
    return _LOSS_WEIGHT * functional.binary_cross_entropy_with_logits(
        logits, target, pos_weight=logits.new_tensor(_MISSED_LESION_WEIGHT)
    )
