"""What each epoch reached, as a table and as a plot."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from lesion_core.io.files import replacing, write_atomically
from lesion_core.training.recipe import Recipe


class Epoch(NamedTuple):
    """Its scores are NaN if the validation images were trained on."""

    epoch: int
    loss: float
    validation_jaccard: float
    validation_dice: float
    seconds: float

    def described(self, epochs: int) -> str:
        jaccard = self.validation_jaccard
        score = "" if math.isnan(jaccard) else f"validation Jaccard {jaccard:.3f}  "
        return f"epoch {self.epoch}/{epochs}  loss {self.loss:.3f}  {score}{self.seconds:.0f} s"


def scored_epoch(history: Sequence[Epoch], recipe: Recipe) -> Epoch:
    """The one whose validation score stands for the run."""
    validated = history[: recipe.validated_epochs]
    if recipe.keeps == "last":
        return validated[-1]
    return max(validated, key=lambda epoch: (epoch.validation_jaccard, epoch.epoch))


def write_history(history: Sequence[Epoch], scored: Epoch, folder: Path) -> None:
    rows = [Epoch._fields, *([f"{value:.6g}" for value in epoch] for epoch in history)]
    write_atomically(folder / "history.csv", "".join(f"{','.join(r)}\n" for r in rows).encode())

    epochs, loss, jaccard, dice, _ = zip(*history, strict=True)
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.plot(epochs, loss, marker=".")
    left.set(title="Training loss", xlabel="Epoch")
    right.plot(epochs, dice, marker=".", label="Dice")
    right.plot(epochs, jaccard, marker=".", label="Jaccard")
    right.plot(scored.epoch, scored.validation_jaccard, "k*", label="Reported")
    right.set(title="Validation, mean per image", xlabel="Epoch")
    right.legend()
    with replacing(folder / "curves.png") as draft:
        figure.savefig(draft)
