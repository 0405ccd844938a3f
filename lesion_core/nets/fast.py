"""`fast`: a light U-Net with a presence gate and, if asked for, a second one for given boxes."""

import torch
from torch import Tensor, nn

from lesion_core.inference.dense import BOXED_SIZE
from lesion_core.nets.base import Batch, TorchGraph
from lesion_core.nets.box_prompt import BoxPrompt
from lesion_core.nets.dense import DenseNetwork, logits_and_target
from lesion_core.nets.light_unet import CONTEXT_WIDTH, LightUNet
from lesion_core.nets.losses import bce_jaccard_loss
from lesion_core.types.geometry import Size


class BoxedNet(LightUNet):
    """Outlines the lesion in a box. Sharing the main network's weights would blunt its gate."""

    def __init__(self, encoder: str, pretrained: bool) -> None:
        super().__init__(encoder, pretrained)
        self.prompt = BoxPrompt(self.stem_width, stride=4)

    def forward(self, images: Tensor, boxes: Tensor) -> Tensor:
        return self.logits_and_context(self.prompt(self.stem(images), boxes))[0]


class FastNet(LightUNet, DenseNetwork):
    def __init__(self, encoder: str, boxed: bool = False, pretrained: bool = False) -> None:
        super().__init__(encoder, pretrained)
        self.presence = nn.Conv2d(CONTEXT_WIDTH, 1, 1)
        self.boxed = BoxedNet(encoder, pretrained) if boxed else None

    def outline_and_presence(self, images: Tensor) -> tuple[Tensor, Tensor]:
        logits, context = self.logits_and_context(self.stem(images))
        return logits, self.presence(context)

    def loss(self, batch: Batch) -> Tensor:
        if not (self.boxed and batch.boxed):
            return super().loss(batch)
        images, masks, boxes = batch.boxed
        boxed = bce_jaccard_loss(*logits_and_target(self.boxed(images, boxes), masks))
        return super().loss(batch) + boxed.mean()

    def graphs(self, size: Size) -> dict[str, TorchGraph]:
        graphs = super().graphs(size)
        if self.boxed:
            image = torch.zeros(1, BOXED_SIZE.height, BOXED_SIZE.width, 3, dtype=torch.uint8)
            inputs = {"image": image, "box": torch.zeros(1, 4)}
            graphs["boxed"] = TorchGraph(_BoxedGraph(self.boxed).eval(), inputs, ("logits",))
        return graphs


class _BoxedGraph(nn.Module):
    def __init__(self, boxed: BoxedNet) -> None:
        super().__init__()
        self.boxed = boxed  # under the name by which the export finds the stored weights

    def forward(self, images: Tensor, boxes: Tensor) -> tuple[Tensor]:
        return (self.boxed(images, boxes),)
