"""From what the user asked for to a complete plan."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from lesion_core.data import Dataset, Labelled
from lesion_core.errors import UsageError
from lesion_core.spec.model import ModelSpec, find_model
from lesion_core.training.adapting import adapt
from lesion_core.training.methods import find_method
from lesion_core.training.recipe import Recipe
from lesion_core.training.run import Plan
from lesion_core.training.splitting import Splitter

_FINE_TUNING_RATE = 0.5
_NETWORK_OPTIONS = {"attention": ("full", "weak"), "without": ("dsca",)}


@dataclass
class Planner:
    """`overrides` are fields of the recipe, or of its network."""

    data: Dataset
    method: str | None
    preset: str | None
    start_from: str | None
    overrides: dict[str, Any]
    folds: int | None
    say: Callable[[str], None]

    def plan(self, folder: Path, fold: int = 0) -> Plan:
        return self._resumed(folder) if Plan.exists_in(folder) else self._new(fold)

    def _new(self, fold: int) -> Plan:
        recipe, method = self._recipe(), find_method(self._method_name)
        split = self._splitter.split(recipe.seed, fold, self.folds)
        facts = [self._splitter.inspection.facts[self.data.root / i] for i in split.training]
        recipe = adapt(recipe, facts, method.pipeline == "dense", "input_size" in self.overrides)
        if "epochs" not in self.overrides:
            steps = math.ceil(len(facts) * recipe.views_per_image / recipe.batch_size)
            epochs = max(
                recipe.epochs // recipe.views_per_image, math.ceil(recipe.min_steps / steps)
            )
            recipe = recipe.model_copy(update={"epochs": max(1, epochs)})
        plan = Plan(
            dataset=self.data.root.resolve(),
            layout=self.data.layout,
            dataset_fingerprint="",
            method=self._method_name,
            labels=method.labels,
            recipe=recipe,
            start_from=find_model(self.start_from).resolve() if self.start_from else None,
            folds=self.folds,
            **split._asdict(),
        )
        return plan.model_copy(update={"dataset_fingerprint": self._fingerprint(plan)})

    def _resumed(self, folder: Path) -> Plan:
        """The run's own plan, once it is clear that the user is not asking for another."""
        plan = Plan.read(folder)
        asked = self.overrides | {"method": self.method or plan.method, "folds": self.folds}
        asked["layout"] = self.data.layout
        planned = plan.recipe.network | dict(plan.recipe) | dict(plan)
        for name, value in asked.items():
            if value != planned.get(name):
                raise UsageError(
                    f"{folder} was started with {name} {planned.get(name)}, not {value}; "
                    f"to train further with other settings, use --from {folder} and a new --out"
                )
        if self._fingerprint(plan) != plan.dataset_fingerprint:
            raise UsageError(f"{self.data.root} does not hold the files that {folder} started on")
        return plan.model_copy(update={"dataset": self.data.root.resolve()})

    @cached_property
    def _start(self) -> ModelSpec | None:
        return ModelSpec.read(find_model(self.start_from)) if self.start_from else None

    @property
    def _method_name(self) -> str:
        return self.method or (self._start.method if self._start else "fast")

    @cached_property
    def _splitter(self) -> Splitter:
        return Splitter(self.data, find_method(self._method_name).labels, cache(self.say))

    def _recipe(self) -> Recipe:
        """A starting model brings its network and its size."""
        name, method = self._method_name, find_method(self._method_name)
        if self.preset and self.preset not in method.presets:
            raise UsageError(
                f"{name} has no preset {self.preset!r}: try {', '.join(method.presets)}"
            )
        fields = method.presets[self.preset or next(iter(method.presets))].model_dump()
        if self._start:
            if self._start.method not in (parents := (name, *method.also_starts_from)):
                raise UsageError(
                    f"{name} starts only from a {' or '.join(parents)} model, "
                    f"and {self.start_from} is a {self._start.method} model: change or drop --from"
                )
            fields["network"] |= self._start.network
            fields["input_size"] = self._start.input_size
            fields["learning_rate"] *= _FINE_TUNING_RATE
        for option, value in self.overrides.items():
            methods = _NETWORK_OPTIONS.get(option)
            if methods and (self._start or name not in methods):
                raise UsageError(f"--{option} applies to {' and '.join(methods)}, without --from")
            (fields["network"] if methods else fields)[option] = value
        return Recipe(**fields)

    def _fingerprint(self, plan: Plan) -> str:
        return _fingerprint(plan.items(self.data, plan.training + plan.validation + plan.held_out))


def _fingerprint(items: Sequence[Labelled]) -> str:
    """Of the images' sizes and the labels' content."""
    digest = hashlib.sha256(ascii([item.image.stat().st_size for item in items]).encode())
    for source in dict.fromkeys(item.label.source for item in items):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]
