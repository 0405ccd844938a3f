"""What a network is trained to draw. A weak method gets no pixel of any mask, only its box."""

from collections.abc import Callable, Sequence
from functools import cache

import cv2
import numpy as np

from lesion_core.data import Labelled
from lesion_core.inference import Pipeline
from lesion_core.inference.detection import Detection
from lesion_core.inference.refine import refine
from lesion_core.nets.convcrf import ConvCRF
from lesion_core.spec.folder import installed_models, model_folder
from lesion_core.spec.model import ModelSpec, Refinement
from lesion_core.training.augment.sample import Sample
from lesion_core.training.methods import Method
from lesion_core.training.scoring import torch_pipeline
from lesion_core.training.weights import load_network
from lesion_core.types.ellipses import draw_ellipses
from lesion_core.types.geometry import Box, Size
from lesion_core.types.image import RgbImage
from lesion_core.types.label_map import IGNORED, LabelMap, LesionClass
from lesion_core.types.prompt import Prompt
from lesion_core.types.segmentation import painted

# An image with its label, at the given size.
Target = Callable[[Labelled, RgbImage, Size], Sample]
# The mask of the lesion in a box.
_Outline = Callable[[RgbImage, Box], np.ndarray]

_GAP = np.ones((5, 5), np.uint8)
_crf = cache(lambda: ConvCRF().graph())


def target_of(method: Method, classes: Sequence[LesionClass]) -> Target:
    def target(item: Labelled, image: RgbImage, size: Size) -> Sample:
        pixels = image.resized(size)
        if method.labels == "boxes":
            outline = _by_weak_branch if method.pipeline == "dense" else _as_ellipse
            label = _from_boxes(item, image, size, outline, classes)
        elif item.label.has_outlines:
            label = item.label_map()
        else:
            label = _from_boxes(item, image, size, _by_prompt_model, classes)
        sample = as_sample(pixels, label, classes)
        if method.pipeline in ("instances", "prompt") and label.instances is not None:
            return sample._replace(mask=sample.mask * ~_contacts(label.instances, size))
        return sample

    return target


def as_sample(pixels: np.ndarray, label: LabelMap, classes: Sequence[LesionClass]) -> Sample:
    """At the size of `pixels`."""
    positions = np.zeros(256, np.uint8)
    positions[[value for value, _ in classes]] = range(1, len(classes) + 1)
    positions[IGNORED] = IGNORED
    layers = label.mask * np.uint8(255), cv2.LUT(label.values, positions)
    return Sample(pixels, *layers).resized(Size.of(pixels.shape))


def _contacts(instances: np.ndarray, size: Size) -> np.ndarray:
    """Where two instances touch. Training takes each connected region for one."""
    small = cv2.resize(instances.astype(np.float32), size, interpolation=cv2.INTER_NEAREST_EXACT)
    return cv2.dilate(small, _GAP) > cv2.erode(np.where(small > 0, small, np.inf), _GAP)


def _from_boxes(
    item: Labelled, image: RgbImage, size: Size, outline: _Outline, classes: Sequence[LesionClass]
) -> LabelMap:
    """Smaller boxes lie on top."""
    shrunk, values = RgbImage.from_array(image.resized(size)), np.zeros(size[::-1], np.uint8)
    for value, box in sorted(item.class_boxes(), key=lambda pair: -pair[1].area):
        mask = outline(shrunk, box.mapped(image.size.frame, size.frame))
        values[mask] = value if len(classes) > 1 else classes[0].value
    return LabelMap(values)


def _as_ellipse(image: RgbImage, box: Box) -> np.ndarray:
    return draw_ellipses([box], image.size)


def _by_weak_branch(image: RgbImage, box: Box) -> np.ndarray:
    """GrabCut and ConvCRF, which are not trained."""
    refined = refine(image, Detection(box.snapped().clipped(image.size)), Refinement(), _crf())
    return painted([refined.region("crf")], image.size.frame)


def _by_prompt_model(image: RgbImage, box: Box) -> np.ndarray:
    return _prompt_pipeline()(image, Prompt([box])).mask


@cache
def _prompt_pipeline() -> Pipeline:
    folder = model_folder("prompt", installed_models())
    return torch_pipeline(load_network(folder), ModelSpec.read(folder))
