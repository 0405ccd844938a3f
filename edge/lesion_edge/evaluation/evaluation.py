"""What `evaluate` returns."""

from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lesion_core.errors import UsageError
from lesion_core.metrics import Estimate
from lesion_edge.evaluation import tables
from lesion_edge.evaluation.results import (
    Difference,
    ModelScores,
    estimates_as_json,
    paired_differences,
)


@dataclass(frozen=True)
class Evaluation:
    """Printed, or shown in a notebook, it is the tables of `lesion-eval`."""

    data: Path
    split: str | None
    results: list[ModelScores]
    left_out: int  # training images
    command: str  # that gives the same scores
    notes: list[str]
    version: str = field(default_factory=lambda: version("lesion-toolkit"))

    @property
    def means(self) -> dict[str, Estimate]:
        """Of the one model that was scored."""
        if len(self.results) > 1:
            raise UsageError("several models were scored: each of `results` has its own `means`")
        return self.results[0].means

    @cached_property
    def differences(self) -> list[Difference]:
        return list(paired_differences(self.results))

    def table(self) -> list[dict[str, Any]]:
        """A row for each model and image, for `pandas.DataFrame`."""
        return [{"model": each.name, **row} for each in self.results for row in each.rows()]

    def as_json(self) -> dict[str, Any]:
        return {
            "data": str(self.data),
            "split": self.split,
            "version": self.version,
            "command": self.command,
            "models": [
                {"name": each.name, "description": each.description} for each in self.results
            ],
            "training_images_left_out": self.left_out,
            "notes": self.notes,
            "true_boxes": any("boxes" in each.given for each in self.results),
            "results": [each.as_json() for each in self.results],
            "paired_differences": [
                {"first": first, "second": second, "second_minus_first": estimates_as_json(means)}
                for first, second, means in self.differences
            ],
        }

    def __str__(self) -> str:
        return tables.as_text(self._tables())

    def _repr_html_(self) -> str:
        return tables.as_html(self._tables())

    def _tables(self) -> list[tables.Table]:
        own = [table for each in self.results for table in tables.of_model(each, self.split)]
        return [*own, *tables.of_comparison(self.results, self.differences)]
