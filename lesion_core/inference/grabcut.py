"""OpenCV's GrabCut, seeded so that it never fails and never varies."""

import cv2
import numpy as np

from lesion_core.types.ellipses import ellipse_depth
from lesion_core.types.geometry import Box, Size

_PAPER_ROUNDS = 5


def cut_from_ellipse(image: np.ndarray, box: Box, core: float) -> np.ndarray:
    """Start from the inscribed ellipse. Its `core`, a fraction of its radius, must be lesion."""
    size = Size.of(image.shape)
    depth = ellipse_depth(box, size)
    seeds = _seeds(box, size, cv2.GC_PR_BGD)
    seeds[depth > 0] = cv2.GC_PR_FGD
    seeds[depth > 1 - core] = cv2.GC_FGD
    return _cut(image, seeds, rounds=1)


def cut_by_colour(image: np.ndarray, box: Box) -> np.ndarray:
    """Start from the part of the ellipse that is unlike the skin outside it, so holes can open."""
    size = Size.of(image.shape)
    seeds, inside = _seeds(box, size, cv2.GC_PR_BGD), ellipse_depth(box, size) > 0
    lesion, skin = (
        np.linalg.norm(image - image[side].mean(0), axis=2) for side in (inside, ~inside)
    )
    unlike_skin = inside & (lesion < skin)
    seeds[unlike_skin if unlike_skin.any() else inside] = cv2.GC_PR_FGD
    return _cut(image, seeds, rounds=1)


def cut_from_rectangle(image: np.ndarray, box: Box) -> np.ndarray:
    """The paper's start: all of the box is probably lesion."""
    size = Size.of(image.shape)
    # GrabCut needs some background to learn from, also when the box fills the frame.
    seeds = _seeds(box.within(size.frame.padded(-1, -1)), size, cv2.GC_PR_FGD)
    return _cut(image, seeds, _PAPER_ROUNDS)


def _seeds(box: Box, size: Size, inside: int) -> np.ndarray:
    seeds = np.full((size.height, size.width), cv2.GC_BGD, np.uint8)
    seeds[box.clipped(size).slices] = inside
    return seeds


def _cut(image: np.ndarray, seeds: np.ndarray, rounds: int) -> np.ndarray:
    cv2.setRNGSeed(0)  # for its k-means; each thread has a generator of its own
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(image, seeds, (0, 0, 0, 0), *models, rounds, cv2.GC_INIT_WITH_MASK)
    return (seeds == cv2.GC_FGD) | (seeds == cv2.GC_PR_FGD)
