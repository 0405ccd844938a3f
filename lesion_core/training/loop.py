"""The one training loop. It knows a network only by its loss, and its pipeline."""

import math
import os
import time
from collections.abc import Callable, Iterator
from copy import deepcopy
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.utils.data import DataLoader

from lesion_core.errors import LesionError
from lesion_core.io.files import write_atomically
from lesion_core.nets.base import Batch, Network, Targets
from lesion_core.parallel import usable_cores
from lesion_core.spec.migrations import optimizer_from_version_1, weights_from_version_1
from lesion_core.spec.model import ModelSpec
from lesion_core.training.depthwise import run_depthwise_in_floats
from lesion_core.training.history import Epoch, scored_epoch, write_history
from lesion_core.training.recipe import Recipe
from lesion_core.training.run import CHECKPOINT_FILE
from lesion_core.training.samples import AugmentedBatches, Stores
from lesion_core.training.scoring import name_scores, score, stored_pipeline
from lesion_core.training.weights import save_weights
from lesion_core.types.image import RgbImage

_WARM_UP = 0.04  # of all steps
_HALVING_EPOCHS = 100
_DELICATE_RATE = 0.05
_MAX_GRADIENT_NORM = 5.0
_MAX_LOADER_PROCESSES = 12


class _Objective(nn.Module):
    """Distributed training and mixed precision hook into `forward`, so the loss goes there."""

    def __init__(self, network: Network, are_tiles: bool) -> None:
        super().__init__()
        self.network, self.are_tiles = network, are_tiles

    def forward(
        self, images: Tensor, masks: Tensor, classes: Tensor, boxes: Tensor | None = None
    ) -> Tensor:
        return self.network.loss(Batch(images, Targets(masks, classes), self.are_tiles, boxes))


class Trainer:
    """Trains `network`, and keeps a running average of its weights in `folder`."""

    def __init__(
        self,
        network: Network,
        spec: ModelSpec,
        recipe: Recipe,
        stores: Stores,
        folder: Path,
        accelerator: Accelerator,
    ) -> None:
        self.spec, self.recipe, self.folder, self.accelerator = spec, recipe, folder, accelerator
        self.validation = stores.validation
        self.batches = AugmentedBatches(
            stores,
            recipe,
            accelerator.process_index,
            accelerator.num_processes,
            spec.needs_prompt,
        )
        self.total_steps = recipe.epochs * self.batches.steps_per_epoch
        self.network = network.to(accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = deepcopy(self.network).eval()
        if accelerator.device.type == "cpu":
            run_depthwise_in_floats(self.network)
        self.objective, self.optimizer = accelerator.prepare(
            _Objective(self.network, bool(recipe.tile_scale)), _optimizer(self.network, recipe)
        )
        self.history: list[Epoch] = []
        self.best_weights: dict[str, Tensor] = {}
        if (folder / CHECKPOINT_FILE).exists():
            self._restore()

    @property
    def steps_done(self) -> int:
        return len(self.history) * self.batches.steps_per_epoch

    def epochs(self, last: int, on_step: Callable[[], None]) -> Iterator[Epoch]:
        """Train up to epoch `last`, yielding each epoch once it is safely on disk."""
        steps = range(self.steps_done, last * self.batches.steps_per_epoch)
        # On a CPU, loader processes would only take cores from the network.
        on_cpu = self.accelerator.device.type == "cpu"
        workers = 0 if on_cpu else loader_processes()
        loader = DataLoader(self.batches, batch_size=None, sampler=steps, num_workers=workers)
        batches = zip(steps, loader, strict=True)
        while len(self.history) < last:
            started, losses = time.monotonic(), []
            for step, batch in islice(batches, self.batches.steps_per_epoch):
                losses.append(self._step(step, batch))
                on_step()
            loss = self.accelerator.reduce(torch.stack(losses).mean(), "mean").item()
            if not math.isfinite(loss):
                raise LesionError("the loss is no longer finite: lower --learning-rate")
            scores = self._validate()
            epoch = Epoch(len(self.history) + 1, loss, *scores, time.monotonic() - started)
            self.history.append(epoch)
            if self.recipe.keeps == "last" or scored_epoch(self.history, self.recipe) is epoch:
                self.best_weights = deepcopy(self.average.state_dict())
            self._save()
            yield epoch

    def _step(self, step: int, batch: list[Tensor]) -> Tensor:
        for group in self.optimizer.param_groups:
            group["lr"] = (
                self.recipe.learning_rate * self._rate_factor(step) * group.get("scale", 1)
            )
        # Networks that sample then draw the same numbers after a resume.
        torch.manual_seed(hash((self.recipe.seed, step, self.accelerator.process_index)))
        self.objective.train()
        loss = self.objective(*(part.to(self.accelerator.device) for part in batch))
        self.accelerator.backward(loss)
        self.accelerator.clip_grad_norm_(self.network.parameters(), _MAX_GRADIENT_NORM)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self._update_average(1 / (1 + self.recipe.averaging * step))
        return loss.detach()

    def _rate_factor(self, step: int) -> float:
        progress = (step + 1) / (self.total_steps + 1)
        return {
            "cosine": min(progress / _WARM_UP, (1 + math.cos(math.pi * progress)) / 2),
            "halving": 0.5 ** (len(self.history) // _HALVING_EPOCHS),
            "constant": 1,
        }[self.recipe.schedule]

    @torch.no_grad()
    def _update_average(self, weight: float) -> None:
        averaged, current = (
            [t for t in (*net.parameters(), *net.buffers()) if t.is_floating_point()]
            for net in (self.average, self.network)
        )
        torch._foreach_lerp_(averaged, current, weight)

    def _validate(self) -> tuple[float, float]:
        if len(self.history) >= self.recipe.validated_epochs:
            return math.nan, math.nan
        samples = ((RgbImage.from_array(sample.image), sample) for sample in self.validation)
        return score(stored_pipeline(self.average, self.spec), samples).means

    def _save(self) -> None:
        """The checkpoint goes first and holds everything, so a kill can tear nothing."""
        if not self.accelerator.is_main_process:
            return
        state = {
            "network": self.network.state_dict(),
            "average": self.average.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "best_weights": self.best_weights,
            "history": [tuple(epoch) for epoch in self.history],
        }
        # Writing to a file itself, torch would report a full disk without its cause.
        torch.save(state, content := BytesIO())
        write_atomically(self.folder / CHECKPOINT_FILE, content.getvalue())
        self._publish()

    def _restore(self) -> None:
        state = torch.load(self.folder / CHECKPOINT_FILE, map_location="cpu", weights_only=True)
        self.network.load_state_dict(weights_from_version_1(state["network"]))
        self.average.load_state_dict(weights_from_version_1(state["average"]))
        counts = [len(group["params"]) for group in self.optimizer.param_groups]
        self.optimizer.load_state_dict(optimizer_from_version_1(state["optimizer"], counts))
        self.best_weights = weights_from_version_1(state["best_weights"])
        self.history = [Epoch(*epoch) for epoch in state["history"]]
        if self.accelerator.is_main_process:
            self._publish()

    def _publish(self) -> None:
        """Write the model folder and the curves from the state so far."""
        scored = scored_epoch(self.history, self.recipe)
        scores = name_scores(
            "validation", self.spec, scored.validation_jaccard, scored.validation_dice
        )
        save_weights(self.best_weights, self.folder)
        self.spec.model_copy(update={"scores": self.spec.scores | scores}).write(self.folder)
        write_history(self.history, scored, self.folder)


def loader_processes() -> int:
    """This device's part of the cores. Under torchrun, torch's own thread count is 1."""
    devices = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return max(1, min(_MAX_LOADER_PROCESSES, usable_cores() // devices - 1))


def _optimizer(network: Network, recipe: Recipe) -> torch.optim.Optimizer:
    delicate = set(network.delicate_parameters())
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    others = [parameter for parameter in trained if parameter not in delicate]
    groups: list[dict[str, Any]] = [
        {"params": [p for p in others if p.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [p for p in others if p.ndim <= 1], "weight_decay": 0},
    ]
    if delicate:
        groups.append({"params": [p for p in trained if p in delicate], "scale": _DELICATE_RATE})
    optimizer = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam}[recipe.optimiser]
    return optimizer(groups, lr=recipe.learning_rate, fused=True)
