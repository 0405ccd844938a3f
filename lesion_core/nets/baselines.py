"""The papers' dense baselines, as segmentation-models-pytorch builds them."""

from torch import Tensor

from lesion_core.errors import needs_extra
from lesion_core.nets.base import normalise
from lesion_core.nets.dense import DenseNetwork, DenseOutputs


class LibraryNet(DenseNetwork):
    def __init__(
        self, architecture: str, encoder: str, classes: int = 1, pretrained: bool = False
    ) -> None:
        super().__init__()
        # Imported here because it takes a second, which the other methods should not pay.
        with needs_extra("train"):
            import segmentation_models_pytorch as smp

        self.has_classes = classes > 1
        planes = 1 + classes * self.has_classes
        self.model = smp.create_model(
            architecture, f"tu-{encoder}", pretrained or None, classes=planes
        )
        self.name_outputs(classes=self.has_classes)

    def predict(self, images: Tensor) -> DenseOutputs:
        planes = self.model(normalise(images))
        return DenseOutputs(planes[:, :1], classes=planes[:, 1:] if self.has_classes else None)
