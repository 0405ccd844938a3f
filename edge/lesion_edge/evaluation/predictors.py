"""What is scored: a model, or a folder of predicted masks."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lesion_core.data import Dataset, MaskFile
from lesion_core.data.classes import ClassChoice
from lesion_core.io.labels.mask_encoding import MaskLegend, read_alone
from lesion_core.io.labels.probability_maps import ProbabilityMaps
from lesion_core.types.label_map import LESION, LabelMap, LesionClass
from lesion_edge.evaluation.predictions import find_predictions
from lesion_edge.evaluation.prompts import Prompting
from lesion_edge.runs.labels import masks_of
from lesion_edge.runs.mask_files import encoding_of
from lesion_edge.runs.record import Record
from lesion_edge.segmenter import Segmenter


class Prediction(NamedTuple):
    label_map: LabelMap
    confidence: float | None = None


class Predictor(NamedTuple):
    name: str
    description: str
    classes: tuple[LesionClass, ...]
    predict: Callable[[Path, LabelMap], Prediction]  # from an image and its reference
    given: str = ""  # the prompts
    model_folder: Path | None = None
    remarks: tuple[str, ...] = ()


def model_predictor(
    name: str, segmenter: Segmenter, prompting: Prompting, threshold: float | None
) -> Predictor:
    """A model that needs a prompt is given the true boxes, unless it gets clicks."""
    prompting = prompting or Prompting(true_boxes=segmenter.spec.needs_prompt)
    model = segmenter.for_prompts if prompting else segmenter

    def predict(image: Path, reference: LabelMap) -> Prediction:
        result = prompting.segment(segmenter, image, reference, threshold)
        return Prediction(result.label_map, round(result.confidence, 3))

    spec = model.spec
    description = (
        f"{spec.method}, trained on {spec.training_data.training_images} images of "
        f"{spec.training_data.name}; fingerprint {model.fingerprint}; "
        f"{model.precision} on {model.backend}"
    )
    return Predictor(
        name, description, segmenter.spec.classes, predict, str(prompting), model.folder
    )


class MaskReading(NamedTuple):
    """How another tool's files are read."""

    names: str | None  # a pattern
    by_class: bool
    threshold: float


def folder_predictor(
    folder: Path, record: Record | None, data: Dataset, images: Sequence[Path], reading: MaskReading
) -> Predictor:
    """`record` is the folder's own, if `lesion-segment` wrote it. `data` explains its colours."""
    recorded = masks_of(record, images) if record and not reading.names else {}
    if recorded.keys() == set(images):
        masks = {image: folder / entry.row.mask for image, entry in recorded.items()}
    else:
        masks = find_predictions(folder, images, reading.names)
    classes: tuple[LesionClass, ...] = (LESION,)
    read: Callable[[Path], LabelMap] = read_alone
    paths, description, remarks = list(masks.values()), "saved masks", []
    entries = {folder / entry.row.mask: entry for entry in record.entries} if record else {}
    if entries.keys() >= set(paths):
        own = [entries[path] for path in paths]
        description += f" of {', '.join(sorted({entry.row.model for entry in own}))}"
        if len(kinds := {entry.classes for entry in own}) == 1 and len(classes := kinds.pop()) > 1:
            read = encoding_of(paths, classes).read
    elif reading.by_class and MaskLegend.of(paths, data.declared_classes).has_several_classes:
        files = [MaskFile(path) for path in paths]
        choice = ClassChoice.of(files, keep=True, declared=data.declared_classes)
        classes, read = choice.classes, choice.encoding.read
    elif maps := ProbabilityMaps.among(paths, data.mask_levels):
        read = partial(maps.read, threshold=reading.threshold)
        description = f"probability maps, cut at {maps.level_of(reading.threshold):g}"
        remarks.append(f"read as {description}")

    def predict(image: Path, _: LabelMap) -> Prediction:
        entry = entries.get(masks[image])
        return Prediction(read(masks[image]), entry.row.typed().confidence if entry else None)

    return Predictor(str(folder), description, classes, predict, remarks=tuple(remarks))
