"""What the networks that score every pixel have in common."""

from abc import abstractmethod
from typing import NamedTuple

from torch import Tensor
from torch.nn import functional

from lesion_core.nets.base import Batch, Network, Targets
from lesion_core.nets.losses import bce_jaccard_loss, class_loss
from lesion_core.nets.presence import presence_loss
from lesion_core.nets.region_scores import region_loss


class DenseOutputs(NamedTuple):
    logits: Tensor  # lesion of any class, against background
    presence: Tensor | None = None
    region_scores: Tensor | None = None
    classes: Tensor | None = None  # a plane of logits for each, if there are several


def at_loss_size(logits: Tensor, targets: Targets) -> tuple[Tensor, Tensor, Tensor]:
    """Logits, target and counted pixels. Half size is as fine as coarse logits, and far cheaper."""
    target, counted = targets.coverage, targets.counted
    if logits.shape == target.shape:
        return logits, target, counted
    target, counted = (functional.avg_pool2d(x, 2) for x in (target, counted))
    return _resized(logits, target), target, counted


class DenseNetwork(Network):
    """Answers separately where the lesions are, whether there are any, and of which class.

    Only the classifiers learn from lesion-free images, so those cannot shrink faint lesions' masks.
    """

    @abstractmethod
    def predict(self, images: Tensor) -> DenseOutputs: ...

    def name_outputs(self, **optional: object) -> None:
        """Declare which of the optional outputs `predict` gives."""
        self.output_names = ("logits", *(n for n in DenseOutputs._fields if optional.get(n)))

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return tuple(output for output in self.predict(images) if output is not None)

    def loss(self, batch: Batch) -> Tensor:
        outputs = self.predict(batch.images)
        loss = self.mask_loss(outputs, batch)
        if outputs.presence is not None:
            loss = loss + presence_loss(
                outputs.presence, batch.targets.has_lesion, batch.targets.presence_is_known
            )
        if outputs.region_scores is not None:
            logits, target, counted = outputs.logits, batch.targets.coverage, batch.targets.counted
            pooled = (
                functional.avg_pool2d(x, x.shape[3] // logits.shape[3]) for x in (target, counted)
            )
            loss = loss + region_loss(outputs.region_scores, logits, *pooled)
        if outputs.classes is not None:
            target = functional.avg_pool2d(batch.targets.by_class(outputs.classes.shape[1]), 2)
            loss = loss + class_loss(_resized(outputs.classes, target), target)
        return loss

    def mask_loss(self, outputs: DenseOutputs, batch: Batch) -> Tensor:
        parts = at_loss_size(outputs.logits, batch.targets)
        if batch.are_tiles:
            # Together, as in their image, where a stray region on an empty tile counts too.
            return bce_jaccard_loss(*(part[None] for part in parts)).mean()
        is_counted = batch.targets.has_lesion | (outputs.presence is None)
        return (bce_jaccard_loss(*parts) * is_counted).mean()


def _resized(logits: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(logits.float(), like.shape[2:], mode="bilinear")
