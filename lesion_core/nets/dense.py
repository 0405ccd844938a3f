"""What the networks that score every pixel have in common."""

from abc import abstractmethod

from torch import Tensor
from torch.nn import functional

from lesion_core.nets.base import Batch, Network
from lesion_core.nets.losses import bce_jaccard_loss
from lesion_core.nets.presence import presence_loss


def logits_and_target(logits: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
    """At one size. Half size is as fine as coarse logits are, and quarters the cost of the loss."""
    target = masks[:, None] / 255
    if logits.shape == target.shape:
        return logits, target
    target = functional.avg_pool2d(target, 2)
    return functional.interpolate(logits.float(), target.shape[2:], mode="bilinear"), target


class DenseNetwork(Network):
    """Answers "where is the lesion?" and, if it has a gate, "is there one?" separately.

    Only the gate learns from lesion-free pictures, so they cannot shrink faint lesions' outlines.
    """

    output_names: tuple[str, ...] = ("logits", "presence")

    @abstractmethod
    def outline_and_presence(self, images: Tensor) -> tuple[Tensor, Tensor | None]: ...

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        logits, presence = self.outline_and_presence(images)
        return (logits,) if presence is None else (logits, presence.flatten())

    def loss(self, batch: Batch) -> Tensor:
        logits, presence = self.outline_and_presence(batch.images)
        logits, target = logits_and_target(logits, batch.masks)
        has_lesion = target.amax((1, 2, 3)) > 0
        if batch.are_tiles:
            # Together, as in their image, where a stray outline on an empty tile counts too.
            outlines = bce_jaccard_loss(logits[None], target[None])
        else:
            outlines = bce_jaccard_loss(logits, target) * (has_lesion | (presence is None))
        return outlines.mean() + (0 if presence is None else presence_loss(presence, has_lesion))
