"""`prompt`: a light U-Net that segments what is in a box or under clicks."""

from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from lesion_core.inference.clicks import next_click
from lesion_core.inference.prompt_planes import PLANES, STRIDE, prompt_planes
from lesion_core.nets.base import Batch, Network, TorchGraph
from lesion_core.nets.dense import at_loss_size
from lesion_core.nets.light_unet import FINE_WIDTH, LightUNet, standardise
from lesion_core.nets.losses import bce_jaccard_loss
from lesion_core.spec.model import GraphSpec
from lesion_core.types.geometry import Box, Size
from lesion_core.types.prompt import Click

_HIDDEN = 32
_CORRECTED = (0.5, 0.3, 0.15)  # the fraction of a batch that gets a first, second and third click
_CARELESS = 0.35  # of the clicks, which are anywhere well inside an error
_FROM_MASK = 0.1  # of the corrections, which know the mask but not the prompt that made it


class PromptNet(LightUNet, Network):
    """The prompt joins the features before the trained stages, and again before the output."""

    output_names = ("logits",)

    def __init__(self, encoder: str, pretrained: bool = False) -> None:
        super().__init__(encoder, pretrained)
        joining = nn.Conv2d(_HIDDEN, self.stem_width, 1)
        nn.init.zeros_(joining.weight)  # so that the pretrained features start undisturbed
        self.early = nn.Sequential(nn.Conv2d(PLANES, _HIDDEN, 2, 2), nn.ReLU(), joining)
        self.late = nn.Conv2d(PLANES, FINE_WIDTH, 1)
        self.colours = nn.Conv2d(3, FINE_WIDTH, 4, STRIDE, padding=1)
        self.mix = nn.Conv2d(FINE_WIDTH, FINE_WIDTH, 3, padding=1)

    def forward(self, images: Tensor, planes: Tensor) -> tuple[Tensor]:
        return (self._logits(*self._embed(images), planes),)

    def graphs(self, size: Size) -> dict[str, TorchGraph]:
        inputs = {
            "image": torch.zeros(1, size.height, size.width, 3, dtype=torch.uint8),
            "prompt": torch.zeros(1, PLANES, size.height // STRIDE, size.width // STRIDE),
        }
        return {"network": TorchGraph(self, inputs, self.output_names, GraphSpec(role="prompt"))}

    def loss(self, batch: Batch) -> Tensor:
        assert batch.boxes is not None
        random = np.random.default_rng(int(torch.randint(2**31, ())))
        stem, colours = self._embed(batch.images)
        truths = functional.avg_pool2d(batch.targets.coverage, STRIDE)[:, 0].cpu().numpy() > 0.5
        counted = functional.avg_pool2d(batch.targets.counted, STRIDE)[:, 0].cpu().numpy() > 0.5
        users = [
            _SimulatedUser(true, known, Box(*box) if any(box) else None, random)
            for true, known, box in zip(
                truths, counted, (batch.boxes / STRIDE).tolist(), strict=True
            )
        ]

        def run(count: int) -> Tensor:
            planes = torch.from_numpy(np.stack([user.planes() for user in users[:count]]))
            planes = planes.to(stem.device, memory_format=torch.channels_last)
            return self._logits(stem[:count], colours[:count], planes)

        was_training = self.training
        self.eval()
        with torch.no_grad():
            for fraction in _CORRECTED:
                masks = run(max(1, round(fraction * len(users))))[:, 0] > 0
                for user, mask in zip(users, masks.cpu().numpy(), strict=False):
                    user.correct(mask)
        self.train(was_training)
        torch.clear_autocast_cache()  # it holds copies of the weights that take no gradient
        return bce_jaccard_loss(*at_loss_size(run(len(users)), batch.targets)).mean()

    def _embed(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """What no prompt changes."""
        pixels = standardise(images)
        return self.frozen()(pixels), self.colours(pixels)

    def _logits(self, stem: Tensor, colours: Tensor, planes: Tensor) -> Tensor:
        fine = self.decode(stem + self.early(planes)).fine
        enlarged = functional.interpolate(fine, size=planes.shape[2:], mode="bilinear")
        return self.head(self.mix((enlarged + colours + self.late(planes)).relu()).relu())


@dataclass
class _SimulatedUser:
    """Starts with a box, or else with a click, and then clicks on errors."""

    true: np.ndarray
    counted: np.ndarray
    box: Box | None
    random: Generator
    clicks: list[Click] = field(default_factory=list)
    previous: np.ndarray | None = None

    def __post_init__(self) -> None:
        if not self.box:
            self._click(np.zeros_like(self.true))

    def planes(self) -> np.ndarray:
        return prompt_planes(Size.of(self.true.shape), self.box, self.clicks, self.previous)

    def correct(self, mask: np.ndarray) -> None:
        if self.random.random() < _FROM_MASK:
            self.box, self.clicks = None, []
        self.previous = mask
        self._click(mask)

    def _click(self, mask: np.ndarray) -> None:
        careless = self.random if self.random.random() < _CARELESS else None
        if click := next_click(mask & self.counted, self.true & self.counted, careless):
            (x, y), label = click
            self.clicks.append(Click(x + 0.5, y + 0.5, bool(label)))
