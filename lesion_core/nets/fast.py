"""`fast`: a light U-Net with a presence classifier."""

from torch import Tensor, nn

from lesion_core.nets.dense import DenseNetwork, DenseOutputs
from lesion_core.nets.light_unet import COARSE_WIDTH, CONTEXT_WIDTH, FINE_WIDTH, LightUNet
from lesion_core.nets.region_scores import RegionScorer


class FastNet(LightUNet, DenseNetwork):
    def __init__(
        self,
        encoder: str,
        region_scores: bool = False,
        classes: int = 1,
        pretrained: bool = False,
    ) -> None:
        super().__init__(encoder, pretrained)
        self.presence = nn.Conv2d(CONTEXT_WIDTH, 1, 1)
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
