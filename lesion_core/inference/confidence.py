"""Estimating a region's Jaccard without a reference."""

import math
from collections.abc import Mapping

import cv2
import numpy as np

from lesion_core.types.geometry import Size
from lesion_core.types.image import RgbImage, resize
from lesion_core.types.segmentation import Region

# Named numbers on the scale of logits. All pipelines give `certainty`, a first estimate.
Evidence = Mapping[str, float]

CHECK_BELOW = 0.7
_TEMPERATURE = 2  # networks are surer than they are right

_PATCH, _RING = Size(48, 48), 0.25
# The step in colour from the skin around to the lesion, as a fraction of the skin's brightness.
_FAINT = (0.02, 0.12)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def logit(probability: float) -> float:
    return math.log((probability + 1e-6) / (1 - probability + 1e-6))


def calibrated(evidence: Evidence, weights: Mapping[str, float] | None = None) -> float:
    """A logistic model of the Jaccard. With no `weights`, the pipeline's first estimate."""
    terms = {"bias": 1, **evidence}
    total = sum(
        weight * terms.get(name, 0) for name, weight in (weights or {"certainty": 1}).items()
    )
    return 0.5 + 0.5 * math.tanh(total / 2)


def expected_iou(logits: np.ndarray, inside: np.ndarray) -> float:
    """Between the region `inside` and a mask drawn from the network's own odds around it."""
    probability = sigmoid(logits / _TEMPERATURE)
    # The far tail is wide, and would count against small lesions.
    beyond = probability[~inside & (logits > -2 * _TEMPERATURE) & (logits <= 0)].sum()
    return float(probability[inside].sum() / max(1, np.count_nonzero(inside) + beyond))


def contrast_score(image: RgbImage, region: Region) -> float:
    """From 0 to 1: how far a region's colour is from that of the skin around it."""
    box = region.box
    pixels, covers = image.crop(box.padded(box.width * _RING, box.height * _RING))
    step = max(1, min(pixels.shape[:2]) // (2 * _PATCH.width))
    colours = resize(np.ascontiguousarray(pixels[::step, ::step]), _PATCH)
    window = box.mapped(covers, _PATCH.frame).snapped().clipped(_PATCH)
    inside = np.zeros(_PATCH[::-1], bool)
    part = inside[window.slices]
    part[:] = cv2.resize(
        region.mask.view(np.uint8), part.shape[::-1], interpolation=cv2.INTER_NEAREST
    )
    if inside.all() or not inside.any():
        return 1
    lesion, skin = colours[inside].mean(0), np.median(colours[~inside], axis=0)
    return float(np.interp(np.linalg.norm(lesion - skin) / (skin.mean() + 1), _FAINT, (0, 1)))
