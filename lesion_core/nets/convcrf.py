"""ConvCRF (Teichmann and Cipolla, 2018) for two classes: mean field within a local window."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lesion_core.inference.refine import CRF_SIZE
from lesion_core.nets.base import TorchGraph
from lesion_core.spec.model import GraphSpec

WINDOW, ROUNDS = 7, 5


class ConvCRF(nn.Module):
    """Has no weights: its kernels' settings are an input, so changing them needs no export."""

    neighbours: Tensor
    distance_squared: Tensor

    def __init__(self) -> None:
        super().__init__()
        others = torch.arange(WINDOW**2) != WINDOW**2 // 2
        # A convolution with one-hot kernels gathers every neighbour in a single operator.
        one_hot = torch.eye(WINDOW**2).view(-1, 1, WINDOW, WINDOW)
        steps = (torch.arange(WINDOW) - WINDOW // 2.0) ** 2
        distances = (steps + steps[:, None]).view(-1, 1, 1)
        self.register_buffer("neighbours", one_hot[others], persistent=False)
        self.register_buffer("distance_squared", distances[others], persistent=False)

    def graph(self) -> TorchGraph:
        width, height = CRF_SIZE
        inputs = {
            "image": torch.zeros(1, height, width, 3, dtype=torch.uint8),
            "unary": torch.zeros(1, 1, height, width),
            "kernels": torch.ones(5),
        }
        return TorchGraph(
            self.eval(), inputs, ("logits",), GraphSpec(role="refiner", quantisable=False)
        )

    def forward(self, image: Tensor, unary: Tensor, kernels: Tensor) -> tuple[Tensor]:
        """`kernels`: colour weight, reach and tolerance; then smoothness weight and reach."""
        colour_weight, colour_reach, tolerance, smooth_weight, smooth_reach = kernels.split(1)
        colours = image.float().permute(3, 0, 1, 2) / tolerance
        contrast = (self._gather(colours) - colours).square().sum(0, keepdim=True)
        alike = torch.exp(-(contrast + self.distance_squared / colour_reach**2) / 2)
        near = torch.exp(-self.distance_squared[None] / smooth_reach**2 / 2)
        # A pixel's own weight of 1 is in the sums, so one with no likeness keeps its own evidence.
        affinity = sum(
            weight * kernel / (1 + kernel.sum(1, keepdim=True))
            for weight, kernel in ((colour_weight, alike), (smooth_weight, near))
        )
        logits = unary
        for _ in range(ROUNDS):
            leaning = torch.tanh(logits / 2)  # P(lesion) - P(skin)
            logits = unary + (affinity * self._gather(leaning)).sum(1, keepdim=True)
        return (logits,)

    def _gather(self, planes: Tensor) -> Tensor:
        """Each pixel's neighbours. Those beyond the edge are black, and lean neither way."""
        return functional.conv2d(planes, self.neighbours, padding=WINDOW // 2)
