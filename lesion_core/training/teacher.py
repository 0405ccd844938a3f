"""Distillation: a `vit`, trained on the labelled images, labels the others for a small network."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator

from lesion_core.console import progress_bar
from lesion_core.data import Labelled
from lesion_core.data.duplicates import find_duplicates
from lesion_core.data.inspection import Facts, Inspection
from lesion_core.data.photos import find_photos
from lesion_core.errors import UsageError, list_some
from lesion_core.inference import Pipeline, build_pipeline
from lesion_core.io.labels.shapes import Annotation
from lesion_core.spec.model import GraphSpec, ModelSpec
from lesion_core.training.augment.sample import Sample
from lesion_core.training.run import Plan
from lesion_core.training.samples import SampleStore
from lesion_core.training.targets import as_sample
from lesion_core.training.weights import load_network
from lesion_core.types.geometry import Size
from lesion_core.types.image import RgbImage
from lesion_core.types.label_map import LabelMap

TEACHER, TEACHER_FOLDER = "vit", "teacher"


def find_unlabelled(
    folder: Path, known: Mapping[Path, Facts], say: Callable[[str], None]
) -> list[Path]:
    """The photos in `folder`, without copies of `known` ones, which may be scored on."""
    if not folder.is_dir():
        raise UsageError(f"--unlabelled-images {folder}: no such folder")
    found = Inspection.of([], others=[photo.resolve() for photo in find_photos(folder)])
    if found.failures:
        say(f"Unlabelled images that cannot be read: {list_some([*found.failures])}")
    seen = {image.resolve(): facts for image, facts in known.items()}
    groups = find_duplicates({i: facts.thumbnail for i, facts in (found.facts | seen).items()})
    copies = {*seen, *(image for group in groups if seen.keys() & group for image in group)}
    if not (photos := [photo for photo in found.facts if photo not in copies]):
        raise UsageError(f"--unlabelled-images {folder} holds no photo that is not in the data")
    if left_out := len(found.facts) - len(photos):
        say(f"{left_out} images in {folder} are in the data already")
    return photos


def pseudo_label(plan: Plan, run: Path, store: SampleStore, accelerator: Accelerator) -> None:
    """Fill `store` with the unlabelled images and the masks of the run's teacher."""
    teacher = _flip_averaged(run / TEACHER_FOLDER, accelerator)
    items = [Labelled(image, Annotation(image, "none", ())) for image in plan.unlabelled]
    with progress_bar("Labelling", len(items)) as advance:

        def target(_: Labelled, image: RgbImage, size: Size) -> Sample:
            label = LabelMap(teacher(image).label_map.classes)
            advance()
            return as_sample(image.resized(size), label, plan.classes)

        store.fill(items, target, plan.recipe)


def _flip_averaged(folder: Path, accelerator: Accelerator) -> Pipeline:
    """Its outputs are the mean over an image and its mirror image."""
    network = load_network(folder).to(accelerator.device)

    def graph(**inputs: np.ndarray) -> dict[str, np.ndarray]:
        both = torch.from_numpy(np.concatenate([inputs["image"], inputs["image"][:, :, ::-1]]))
        with torch.inference_mode(), accelerator.autocast():
            outputs = network(both.to(accelerator.device))
        means = ((planes[:1].float() + planes[1:].flip(-1)) / 2 for planes in outputs)
        return {n: mean.cpu().numpy() for n, mean in zip(network.output_names, means, strict=True)}

    graphs = {"network": GraphSpec(role="image")}
    spec = ModelSpec.read(folder).model_copy(update={"graphs": graphs})
    return build_pipeline(spec, {"network": graph})
