"""Carrying out a plan: devices, data, the network, and progress on the terminal."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.utils import InitProcessGroupKwargs, set_seed

from lesion_core.console import note, progress_bar
from lesion_core.data import Dataset, Labelled
from lesion_core.nets.base import Network
from lesion_core.spec.model import LabelKind, ModelSpec, Refinement, TrainingData
from lesion_core.training.assessing import assess
from lesion_core.training.known_images import KnownImages
from lesion_core.training.loop import Trainer
from lesion_core.training.methods import Method, find_method
from lesion_core.training.ood import ood_statistics
from lesion_core.training.post_processing import fit_post_processing
from lesion_core.training.run import CHECKPOINT_FILE, Plan
from lesion_core.training.samples import SampleStore, Stores
from lesion_core.training.targets import target_of
from lesion_core.training.teacher import TEACHER, TEACHER_FOLDER, pseudo_label
from lesion_core.training.weights import start_from

_SAMPLES_FOLDER = ".samples"
_PREPARING = timedelta(days=1)  # the other processes wait while the first decodes every image


def make_accelerator() -> Accelerator:
    """A GPU if there is one, and mixed precision wherever the hardware computes it natively."""
    make = partial(Accelerator, kwargs_handlers=[InitProcessGroupKwargs(timeout=_PREPARING)])
    if torch.cuda.is_available():
        torch.backends.cudnn.benchmark = True
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return make(mixed_precision="bf16" if native else "fp16")
    if torch.backends.mps.is_available():
        return make()
    native = torch.cpu.get_capabilities().get("avx512_bf16")
    return make(cpu=True, mixed_precision="bf16" if native else "no")


def train(
    plan: Plan, datasets: Sequence[Dataset], folder: Path, accelerator: Accelerator
) -> ModelSpec:
    """Start or continue the run in `folder`."""
    say = note if accelerator.is_main_process else lambda message: None
    recipe, samples = plan.recipe, folder / _SAMPLES_FOLDER
    training, validation = plan.items(datasets, "training"), plan.items(datasets, "validation")
    if plan.teacher:
        _train_teacher(plan, datasets, folder, accelerator)
    stores = Stores(
        SampleStore.at(samples / "training", len(training)),
        SampleStore.at(samples / "validation", len(validation)),
        SampleStore.at(samples / "pseudo-labelled", len(plan.unlabelled)),
    )
    say(
        f"Training {plan.method} on {len(training) + len(plan.unlabelled)} images, "
        f"validating on {len(validation)}: "
        f"{recipe.epochs} epochs at {recipe.input_size}{' tiles' if recipe.tile_scale else ''}, "
        f"augmented as {recipe.augmentation}, on {accelerator.device}"
    )
    boxed = [item for item in training + validation if not item.label.has_outlines]
    if boxed and plan.labels == "masks":
        say(f"{len(boxed)} images have boxes alone: the prompt model makes their masks")
    labels = "boxes" if len(boxed) == len(training + validation) else plan.labels
    try:
        with accelerator.main_process_first():
            if accelerator.is_main_process:
                target = target_of(_method_of(plan), plan.classes)
                stores.training.fill(training, target, recipe)
                stores.validation.fill(validation, target, recipe)
                if plan.teacher:
                    pseudo_label(plan, folder, stores.pseudo_labelled, accelerator)
            set_seed(recipe.seed)
            spec, network = _describe(plan, labels, stores, folder), _starting_network(plan, folder)
        if accelerator.is_main_process:
            plan.write(folder)
            _record_images(plan, training, validation, folder)
        trainer = Trainer(network, spec, recipe, stores, folder, accelerator)
        steps = trainer.total_steps if accelerator.is_main_process else 0
        with progress_bar("Training", steps, trainer.steps_done) as advance:
            for epoch in trainer.epochs(recipe.validated_epochs, advance):
                say(epoch.described(recipe.epochs))
            if len(trainer.history) == recipe.validated_epochs and accelerator.is_main_process:
                trainer.spec = assess(folder, stores.validation, recipe)
            if len(trainer.history) < recipe.epochs:
                say(f"The {len(validation)} validation images are now trained on too")
            for epoch in trainer.epochs(recipe.epochs, advance):
                say(epoch.described(recipe.epochs))
        accelerator.wait_for_everyone()
        return ModelSpec.read(folder)
    finally:
        # They are copies of patients' images, and a run's folder gets shared.
        if accelerator.is_main_process:
            shutil.rmtree(samples, ignore_errors=True)


def _train_teacher(
    plan: Plan, datasets: Sequence[Dataset], folder: Path, accelerator: Accelerator
) -> None:
    """As a run of its own. Its checkpoint is large, so a finished one has none."""
    own = folder / TEACHER_FOLDER
    if ModelSpec.exists_in(own) and not (own / CHECKPOINT_FILE).exists():
        return
    if accelerator.is_main_process:
        plan.write(folder)
        note(f"A teacher is trained first, to label {len(plan.unlabelled)} unlabelled images")
    changes = {"method": TEACHER, "recipe": plan.teacher, "start_from": None}
    alone = plan.model_copy(update=changes | {"teacher": None, "unlabelled": ()})
    train(alone, datasets, own, accelerator)
    accelerator.free_memory()
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        (own / CHECKPOINT_FILE).unlink()


def _method_of(plan: Plan) -> Method:
    """A weak method's teacher, too, learns from boxes alone."""
    return replace(find_method(plan.method), labels=plan.labels)


def _record_images(
    plan: Plan, training: Sequence[Labelled], validation: Sequence[Labelled], folder: Path
) -> None:
    if KnownImages.exists_in(folder):
        return
    if plan.recipe.validated_epochs < plan.recipe.epochs:
        training, validation = [*training, *validation], []
    trained = [*(item.image for item in training), *plan.unlabelled]
    KnownImages.of(trained, [item.image for item in validation], plan.start_from).write(folder)


def _describe(plan: Plan, labels: LabelKind, stores: Stores, folder: Path) -> ModelSpec:
    if ModelSpec.exists_in(folder):
        # Graphs in other precisions hold their own copy of the weights, which is about to change.
        spec = ModelSpec.read(folder)
        graphs = {
            name: graph.model_copy(update={"files": {"fp32": graph.files["fp32"]}})
            for name, graph in spec.graphs.items()
        }
        return spec.model_copy(update={"graphs": graphs})
    method = find_method(plan.method)
    training, validation, _ = stores
    return ModelSpec(
        method=plan.method,
        pipeline=method.pipeline,
        network=plan.recipe.network,
        input_size=plan.recipe.input_size,
        window=plan.recipe.window,
        tile_scale=plan.recipe.tile_scale,
        classes=plan.classes,
        post_processing=fit_post_processing(
            (sample.mask > 127 for sample in training), plan.recipe, method.pipeline != "boxes"
        ),
        refinement=Refinement() if method.pipeline == "boxes" else None,
        # `prompt` knows one class, and would take a box around many small objects for one.
        prompt_model=method.prompt_model
        if len(plan.classes) == 1 and not plan.recipe.tile_scale
        else None,
        ood_statistics=None
        if method.pipeline == "prompt"
        else ood_statistics(training, validation, plan.recipe),
        training_data=TrainingData(
            name=", ".join(data.root.name for data in plan.datasets),
            training_images=training.count,
            validation_images=validation.count,
            labels=labels,
            fine_tuned_from=plan.start_from.name if plan.start_from else None,
        ),
    )


def _starting_network(plan: Plan, folder: Path) -> Network:
    resuming = (folder / CHECKPOINT_FILE).exists()
    # timm warns that the classifier's weights go unused, which is the intent.
    logging.getLogger("timm").setLevel(logging.ERROR)
    network = find_method(plan.method).build(
        **plan.recipe.network, pretrained=not (resuming or plan.start_from)
    )
    if plan.start_from and not resuming:
        start_from(plan.start_from, network)
    return network
