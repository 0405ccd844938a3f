"""What each epoch reached, as a table and as a plot."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from lesion_core.io.files import replacing, write_atomically


class Epoch(NamedTuple):
    epoch: int
    loss: float
    validation_jaccard: float
    validation_dice: float
    seconds: float


def best_epoch(history: Sequence[Epoch]) -> Epoch:
    return max(history, key=lambda epoch: (epoch.validation_jaccard, epoch.epoch))


def write_history(history: Sequence[Epoch], folder: Path) -> None:
    rows = [Epoch._fields, *([f"{value:.6g}" for value in epoch] for epoch in history)]
    write_atomically(folder / "history.csv", "".join(f"{','.join(r)}\n" for r in rows).encode())

    epochs, loss, jaccard, dice, _ = zip(*history, strict=True)
    best = best_epoch(history)
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.plot(epochs, loss, marker=".")
    left.set(title="Training loss", xlabel="Epoch")
    right.plot(epochs, dice, marker=".", label="Dice")
    right.plot(epochs, jaccard, marker=".", label="Jaccard")
    right.plot(best.epoch, best.validation_jaccard, "k*", label="Kept")
    right.set(title="Validation, mean per image", xlabel="Epoch")
    right.legend()
    with replacing(folder / "curves.png") as draft:
        figure.savefig(draft)
