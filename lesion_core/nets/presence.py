"""The presence classifier: whether an image holds a lesion at all, apart from where it is."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# Segmenting plain skin costs a glance; overlooking a lesion costs more.
_MISSED_LESION_WEIGHT = 2.0
_LOSS_WEIGHT = 0.3
# A classifier that may grow sure of itself memorises its images, and drops new faint lesions.
_LABEL_SMOOTHING = 0.01


def global_pool(features: Tensor) -> Tensor:
    """Means see a lesion that fills the frame, and maxima see a small one."""
    return torch.cat([features.mean((2, 3), keepdim=True), features.amax((2, 3), keepdim=True)], 1)


def presence_head(channels: int) -> nn.Module:
    """Takes what `global_pool` makes of features that have `channels`."""
    return nn.Sequential(nn.Conv2d(2 * channels, 64, 1), nn.ReLU(), nn.Conv2d(64, 1, 1))


def presence_loss(logits: Tensor, is_lesion: Tensor, weight: Tensor | None = None) -> Tensor:
    logits = logits.float().flatten()
    target = is_lesion.float().clamp(_LABEL_SMOOTHING, 1 - _LABEL_SMOOTHING)
    return _LOSS_WEIGHT * functional.binary_cross_entropy_with_logits(
        logits, target, weight, pos_weight=logits.new_tensor(_MISSED_LESION_WEIGHT)
    )
