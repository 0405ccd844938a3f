"""`fast`: a light U-Net with a presence classifier and, if asked for, a second one for boxes."""

import torch
from torch import Tensor, nn

from lesion_core.inference.dense import PROMPT_SIZE
from lesion_core.nets.base import Batch, Targets, TorchGraph
from lesion_core.nets.box_prompt import BoxPrompt
from lesion_core.nets.dense import DenseNetwork, DenseOutputs, at_loss_size
from lesion_core.nets.light_unet import COARSE_WIDTH, CONTEXT_WIDTH, FINE_WIDTH, LightUNet
from lesion_core.nets.losses import bce_jaccard_loss
from lesion_core.nets.region_scores import RegionScorer
from lesion_core.spec.model import GraphSpec
from lesion_core.types.geometry import Size


class BoxPromptNet(LightUNet):
    """Segments the lesion in a box. Shared weights would blunt the main network's classifiers."""

    def __init__(self, encoder: str, pretrained: bool) -> None:
        super().__init__(encoder, pretrained)
        self.prompt = BoxPrompt(self.stem_width, stride=4)

    def forward(self, images: Tensor, boxes: Tensor) -> Tensor:
        return self.head(self.decode(self.prompt(self.stem(images), boxes)).fine)


class FastNet(LightUNet, DenseNetwork):
    def __init__(
        self,
        encoder: str,
        box_prompt: bool = False,
        region_scores: bool = False,
        classes: int = 1,
        pretrained: bool = False,
    ) -> None:
        super().__init__(encoder, pretrained)
        self.presence = nn.Conv2d(CONTEXT_WIDTH, 1, 1)
        self.boxed = BoxPromptNet(encoder, pretrained) if box_prompt else None
        self.scorer = RegionScorer(COARSE_WIDTH, CONTEXT_WIDTH) if region_scores else None
        self.class_head = nn.Conv2d(FINE_WIDTH, classes, 1) if classes > 1 else None
        self.name_outputs(presence=True, region_scores=self.scorer, classes=self.class_head)

    def predict(self, images: Tensor) -> DenseOutputs:
        fine, coarse, context = self.decode(self.stem(images))
        return DenseOutputs(
            self.head(fine),
            self.presence(context).flatten(),
            self.scorer(coarse, context) if self.scorer else None,
            self.class_head(fine) if self.class_head else None,
        )

    def loss(self, batch: Batch) -> Tensor:
        if not (self.boxed and batch.prompted):
            return super().loss(batch)
        images, masks, classes, boxes = batch.prompted
        parts = at_loss_size(self.boxed(images, boxes), Targets(masks, classes))
        return super().loss(batch) + bce_jaccard_loss(*parts).mean()

    def graphs(self, size: Size) -> dict[str, TorchGraph]:
        graphs = super().graphs(size)
        if self.boxed:
            image = torch.zeros(1, PROMPT_SIZE.height, PROMPT_SIZE.width, 3, dtype=torch.uint8)
            inputs, spec = (
                {"image": image, "box": torch.zeros(1, 4)},
                GraphSpec(role="prompt", lazy=True),
            )
            graphs["boxed"] = TorchGraph(_PromptGraph(self.boxed).eval(), inputs, ("logits",), spec)
        return graphs


class _PromptGraph(nn.Module):
    def __init__(self, boxed: BoxPromptNet) -> None:
        super().__init__()
        self.boxed = boxed  # under the name by which the export finds the stored weights

    def forward(self, images: Tensor, boxes: Tensor) -> tuple[Tensor]:
        return (self.boxed(images, boxes),)
