"""Negative samples, made from images that all show a lesion."""

import cv2
import numpy as np
from numpy.random import Generator

from lesion_core.training.augment.geometric import whole_view
from lesion_core.training.augment.sample import Sample, jittered, random_flips
from lesion_core.types.geometry import Box, Size
from lesion_core.types.masks import mask_box

_ATTEMPTS = 12
_UNCHANGED_FRACTION, _TILED_FRACTION = 0.3, 0.15


def background_view(sample: Sample, size: Size, random: Generator) -> Sample:
    """A crop that is clear of the lesions, if there is room for one."""
    if not (window := _background_window(sample, random)):
        return whole_view(sample, size, random)
    patch = sample.cropped(window)
    frame = patch.size.frame
    enlarged = patch.warped(frame, size, flips=random_flips(random))
    if (draw := random.random()) < _UNCHANGED_FRACTION or frame.area > size.frame.area / 2:
        return enlarged
    # An enlarged crop is blurred, and blur must never mean empty: mirrored copies lend it grain.
    wide = jittered(frame, random.uniform(1.5, 3.5), 0.3, random)
    tiled = patch.warped(wide, size, random.uniform(-180, 180), random_flips(random))
    if draw > 1 - _TILED_FRACTION:
        return tiled
    smooth = cv2.blur(tiled.image, (9, 9))
    grain = cv2.subtract(tiled.image, smooth, dtype=cv2.CV_16S).clip(-25, 25)
    sharp = cv2.addWeighted(enlarged.image, 1, grain, random.uniform(0.7, 2), 0, dtype=cv2.CV_8U)
    return enlarged._replace(image=sharp)


def inpainted_view(sample: Sample, size: Size, random: Generator) -> Sample:
    """The whole image with background cloned over its lesions, if there is enough of it."""
    return whole_view(_without_lesions(sample, random), size, random)


def _background_window(sample: Sample, random: Generator) -> Box | None:
    """Often the most mottled of several, because even skin is too easy to teach much."""
    size, windows = np.array(sample.size), []
    wanted = 1 if random.random() < 0.4 else 5
    for attempt in range(2 * _ATTEMPTS):
        # Strips come first: they keep more of the image's own sharpness than a corner does.
        length = random.uniform(1, 1.9) if attempt < _ATTEMPTS else random.uniform(0.8, 1)
        elongation = random.permutation([1, length])
        extent = np.ceil(size * random.uniform(0.25, 0.5) * elongation)
        # Clipping puts many windows on the image's rim, among the rulers and dark corners.
        corner = np.floor((size - extent) * random.uniform(-0.4, 1.4, 2).clip(0, 1))
        window = Box(*corner.tolist(), *extent.tolist())
        if not (sample.mask[window.slices].any() or sample.classes[window.slices].any()):
            windows.append(window)
        if len(windows) == wanted:
            break
    return max(windows, key=lambda window: _mottling(sample.image[window.slices]), default=None)


def _mottling(pixels: np.ndarray) -> float:
    """How much the hue varies. Shadows and rulers change the brightness alone."""
    coarse = cv2.resize(pixels, (8, 6), interpolation=cv2.INTER_AREA) + np.float32(30)
    return float((coarse[..., 2] / coarse[..., 0]).std())


def _without_lesions(sample: Sample, random: Generator) -> Sample:
    lesions = mask_box(sample.mask)
    if lesions.is_empty:
        return sample
    margin = 3 + 0.25 * min(lesions.width, lesions.height)
    site = lesions.padded(margin, margin).snapped().clipped(sample.size)
    for _ in range(_ATTEMPTS):
        shift = np.round(random.uniform(-1.3, 1.3, 2) * (site.width, site.height))
        corner = np.clip(site[:2] + shift, 0, np.subtract(sample.size, site[2:]))
        donor = Box(corner[0], corner[1], site.width, site.height).slices
        if not sample.mask[donor].any():
            image, graft = sample.image.copy(), np.ascontiguousarray(sample.image[donor])
            whole = np.full(graft.shape[:2], 255, np.uint8)
            centre = (graft.shape[1] // 2, graft.shape[0] // 2)
            old = np.ascontiguousarray(image[site.slices])
            image[site.slices] = cv2.seamlessClone(graft, old, whole, centre, cv2.NORMAL_CLONE)
            return Sample(image, np.zeros_like(sample.mask), sample.classes * (sample.mask == 0))
    return sample
