"""What is scored: a model, or a folder of predicted masks."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from lesion_core.data import MaskFile
from lesion_core.data.classes import ClassChoice
from lesion_core.io.labels.label_class import LabelClass
from lesion_core.io.labels.mask_encoding import MaskLegend, read_alone
from lesion_core.types.label_map import LESION, LabelMap, LesionClass
from lesion_core.types.masks import lesion_boxes
from lesion_edge.evaluation.predictions import find_predictions
from lesion_edge.runs.folder import read_record
from lesion_edge.runs.labels import masks_of
from lesion_edge.runs.mask_files import encoding_of
from lesion_edge.segmenter import Segmenter


class Predictor(NamedTuple):
    name: str
    classes: tuple[LesionClass, ...]
    predict: Callable[[Path, LabelMap], LabelMap]  # from an image and its reference


def model_predictor(name: str, segmenter: Segmenter, true_boxes: bool = False) -> Predictor:
    def predict(image: Path, reference: LabelMap) -> LabelMap:
        return segmenter(image, lesion_boxes(reference.mask) if true_boxes else None).label_map

    return Predictor(name, segmenter.spec.classes, predict)


def folder_predictor(
    folder: Path,
    images: Sequence[Path],
    names: str | None = None,
    by_class: bool = False,
    declared: Sequence[LabelClass] = (),
) -> Predictor:
    """Other tools' masks are looked into for classes only `by_class`.

    `declared` is what the references' class files say, which names a prediction's colours too.
    """
    record = read_record(folder)
    recorded = masks_of(record, images) if record and not names else {}
    if recorded.keys() == set(images):
        masks = {image: folder / entry.row.mask for image, entry in recorded.items()}
    else:
        masks = find_predictions(folder, images, names)
    classes: tuple[LesionClass, ...] = (LESION,)
    paths, read = list(masks.values()), read_alone
    known = {folder / entry.row.mask: entry.classes for entry in record.entries} if record else {}
    if known.keys() >= set(paths):
        if len(kinds := {known[path] for path in paths}) == 1 and len(classes := kinds.pop()) > 1:
            read = encoding_of(paths, classes).read
    elif by_class and MaskLegend.of(paths, declared).has_several_classes:
        choice = ClassChoice.of([MaskFile(path) for path in paths], keep=True, declared=declared)
        classes, read = choice.classes, choice.encoding.read
    return Predictor(str(folder), classes, lambda image, _: read(masks[image]))
