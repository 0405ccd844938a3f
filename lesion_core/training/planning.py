"""From what the user asked for to a complete plan."""

import hashlib
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import permutations
from pathlib import Path
from typing import Any

from lesion_core.data import Dataset, Layout
from lesion_core.errors import UsageError
from lesion_core.spec.folder import installed_models, model_folder
from lesion_core.spec.model import LabelKind, ModelSpec
from lesion_core.training.adapting import adapt
from lesion_core.training.domain import is_in_domain
from lesion_core.training.methods import find_method
from lesion_core.training.recipe import Augmentation, Recipe
from lesion_core.training.run import Plan, PlannedDataset
from lesion_core.training.splitting import Split, Splitter
from lesion_core.training.teacher import TEACHER, find_unlabelled
from lesion_core.types.label_map import LesionClass

IMAGENET = "imagenet"  # as a start: the encoder's own weights, and no bundled model's
_FINE_TUNING_RATE = 0.5
_FEW_IMAGES = 300
_SIZED = ("general", "paper")  # presets whose input size does not follow the data
# Fewer validation images than this would pick an epoch by their own noise.
_ENOUGH_VALIDATION, _MERGED = 25, 0.4
_MAX_SHORT_EPOCHS = 20  # each ends with a checkpoint and a validation
_MAX_STUDENT_VIEWS = 2  # times those of a run with no unlabelled images
_NETWORK_OPTIONS = {"attention": ("full", "weak"), "without": ("dsca",)}


@dataclass
class Planner:
    """`overrides` are fields of the recipe, or of its network."""

    datasets: Sequence[Dataset]
    method: str | None
    preset: str | None
    start_from: str | Path | None
    overrides: dict[str, Any]
    folds: int | None
    say: Callable[[str], None]
    unlabelled_images: Path | None = None

    def __post_init__(self) -> None:
        for inner, outer in permutations((data.root for data in self.datasets), 2):
            if inner.resolve().is_relative_to(outer.resolve()):
                raise UsageError(
                    f"{outer} holds the images of {inner} already: give only one of them"
                )

    def plan(self, folder: Path, fold: int = 0) -> Plan:
        return self._resumed(folder) if Plan.exists_in(folder) else self._new(fold)

    def _new(self, fold: int) -> Plan:
        method = find_method(self._method_name)
        if self.unlabelled_images and method.pipeline != "dense":
            raise UsageError("--unlabelled-images is for fast and the other dense methods")
        split = self._splitter.split(self.overrides.get("seed", 0), fold, self.folds)
        longer = min(_MAX_STUDENT_VIEWS, math.sqrt(1 + len(self._unlabelled) / len(split.training)))
        recipe = self._fitted(self._recipe(), split, self.overrides, longer)
        planned = []
        for data in self.datasets:
            parts = {
                part: [data.name_of(image) for image in images if image in data]
                for part, images in split._asdict().items()
            }
            own = PlannedDataset.model_validate({"root": data.root.resolve(), **parts})
            planned.append(
                own.model_copy(update={"fingerprint": _fingerprint(own, data, method.labels)})
            )
        return Plan(
            datasets=planned,
            layout=self.datasets[0].layout,
            classes=self._classes,
            method=self._method_name,
            labels=method.labels,
            recipe=recipe,
            start_from=self._start_folder,
            folds=self.folds,
            teacher=self._teacher(split, recipe) if self.unlabelled_images else None,
            unlabelled=tuple(self._unlabelled),
        )

    def _fitted(
        self, recipe: Recipe, split: Split, overrides: Collection[str], longer: float = 1
    ) -> Recipe:
        """To the images, and to their number. A small set's run is `longer` times as long."""
        facts = [self._splitter.inspection.facts[image] for image in split.training]
        pipeline = find_method(self._method_name).pipeline
        keep_size = "input_size" in overrides or pipeline == "prompt" or self._preset in _SIZED
        recipe = adapt(
            recipe,
            facts,
            pipeline == "dense",
            keep_size,
            len(self._classes),
            self._photo_augmentation,
        )
        changes: dict[str, Any] = {}
        if "epochs" not in overrides:
            passes = max(recipe.epochs, longer * recipe.min_views / len(facts))
            views = recipe.views_per_image
            if passes > recipe.epochs:
                views = max(views, math.ceil(passes / _MAX_SHORT_EPOCHS))
            changes = {"epochs": math.ceil(passes / views), "views_per_image": views}
        if len(split.validation) < _ENOUGH_VALIDATION:
            is_users_choice = self._splitter.has_validation and not self.folds
            changes |= {"keeps": "last", "merged": 0 if is_users_choice else _MERGED}
        return recipe.model_copy(update=changes)

    @property
    def _photo_augmentation(self) -> Augmentation:
        """Scenes shift the hues by which classes differ, and take many images to learn."""
        if len(self._classes) > 1:
            return "tissues"
        return "close-ups" if self._is_new_domain else "photos"

    def _teacher(self, split: Split, student: Recipe) -> Recipe:
        """It never trains on validation images, which would then reach the student through it."""
        recipe = find_method(TEACHER).presets["edge"]
        return self._fitted(recipe, split, ()).model_copy(
            update={"merged": 0, "seed": student.seed}
        )

    @cached_property
    def _unlabelled(self) -> list[Path]:
        if not self.unlabelled_images:
            return []
        return find_unlabelled(self.unlabelled_images, self._splitter.inspection.facts, self.say)

    def _resumed(self, folder: Path) -> Plan:
        """The run's own plan, once it is clear that the user is not asking for another."""
        plan = Plan.read(folder)
        asked = self.overrides | {"method": self.method or plan.method, "folds": self.folds}
        asked |= {"layout": _as_read(self.datasets[0].layout), "data sets": len(self.datasets)}
        planned = plan.recipe.network | dict(plan.recipe) | dict(plan)
        planned |= {"layout": _as_read(plan.layout), "data sets": len(plan.datasets)}
        if self.unlabelled_images and not plan.teacher:
            raise UsageError(f"{folder} was started without --unlabelled-images")
        for name, value in asked.items():
            if value != planned.get(name):
                raise UsageError(
                    f"{folder} was started with {name} {planned.get(name)}, not {value}; "
                    f"to train further with other settings, use --from {folder} and a new --out"
                )
        moved = []
        for own, data in zip(plan.datasets, self.datasets, strict=True):
            if _fingerprint(own, data, plan.labels) != own.fingerprint:
                raise UsageError(f"{data.root} does not hold the files that {folder} started on")
            moved.append(own.model_copy(update={"root": data.root.resolve()}))
        return plan.model_copy(update={"datasets": moved})

    @cached_property
    def _classes(self) -> tuple[LesionClass, ...]:
        """Of all the data sets, which must agree on each class's name and value."""
        classes = sorted({lesion_class for data in self.datasets for lesion_class in data.classes})
        if any(len(set(column)) < len(classes) for column in zip(*classes, strict=True)):
            listed = ", ".join(f"{value}={name}" for value, name in classes)
            raise UsageError(
                f"the data sets number or name their classes differently ({listed}): "
                "name them with --class, as in --class 1=fibrin"
            )
        if len(classes) > 1 and find_method(self._method_name).pipeline in ("boxes", "prompt"):
            raise UsageError(
                f"{self._method_name} has one class: use fast or fast-weak to keep several"
            )
        return tuple(classes)

    @cached_property
    def _asked_start(self) -> Path | None:
        if not self.start_from or self.start_from == IMAGENET:
            return None
        return model_folder(self.start_from, installed_models()).resolve()

    @cached_property
    def _start_folder(self) -> Path | None:
        method = find_method(self._method_name)
        if self.start_from or not method.pretrained_model or self._preset != "few":
            return self._asked_start
        # `prompt` has seen every kind of lesion, and the others have seen skin alone.
        name = (self._is_new_domain and method.prompt_model) or method.pretrained_model
        self.say(f"Starting from the bundled {name}, which suits these few images")
        return model_folder(name, installed_models()).resolve()

    @cached_property
    def _is_new_domain(self) -> bool:
        """Whether these are a few images of lesions that the bundled model does not find."""
        bundled = find_method(self._method_name).pretrained_model
        if not bundled or self._preset != "few":
            return False
        return not is_in_domain(model_folder(bundled, installed_models()), self._splitter.training)

    @cached_property
    def _start(self) -> ModelSpec | None:
        return ModelSpec.read(self._start_folder) if self._start_folder else None

    @cached_property
    def _method_name(self) -> str:
        start = self._asked_start
        return self.method or (ModelSpec.read(start).method if start else "fast")

    @cached_property
    def _preset(self) -> str:
        presets = find_method(self._method_name).presets
        if self.preset and self.preset not in presets:
            raise UsageError(
                f"{self._method_name} has no preset {self.preset!r}: try {', '.join(presets)}"
            )
        is_few = "few" in presets and self._splitter.count < _FEW_IMAGES
        return self.preset or ("few" if is_few else "edge")

    @cached_property
    def _splitter(self) -> Splitter:
        method = find_method(self._method_name)
        return Splitter(self.datasets, method.labels, cache(self.say), bool(method.prompt_model))

    def _recipe(self) -> Recipe:
        """A starting model brings its network and its size."""
        name, method = self._method_name, find_method(self._method_name)
        fields = method.presets[self._preset].model_dump()
        parents = name, *method.also_starts_from
        if self._start and self._start.method not in parents:
            raise UsageError(
                f"{name} starts only from a {' or '.join(parents)} model, "
                f"and {self.start_from} is a {self._start.method} model: change or drop --from"
            )
        # Of `prompt`, another method takes the features alone.
        if self._start and (name == "prompt" or not self._start.needs_prompt):
            fields["network"] |= self._start.network
            fields["input_size"] = self._start.input_size
            fields["learning_rate"] *= _FINE_TUNING_RATE
        for option, value in self.overrides.items():
            methods = _NETWORK_OPTIONS.get(option)
            if methods and (self._start or name not in methods):
                raise UsageError(f"--{option} applies to {' and '.join(methods)}, without --from")
            (fields["network"] if methods else fields)[option] = value
        return Recipe(**fields)


def _as_read(layout: Layout) -> Layout:
    """Without the answers that only let a data set open, and change none of a run's labels."""
    classes = () if layout.classes == ("all",) else layout.classes
    return replace(layout, classes=classes, unlabelled="stop")


def _fingerprint(planned: PlannedDataset, data: Dataset, kind: LabelKind) -> str:
    """Of the images' sizes and the labels' content."""
    items = planned.items(data, kind, "training", "validation", "held_out")
    digest = hashlib.sha256(ascii([item.image.stat().st_size for item in items]).encode())
    for source in dict.fromkeys(item.label.source for item in items):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]
