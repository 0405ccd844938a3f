"""How far to trust an outline: is its edge decided, and is the picture of a kind that it knows?"""

from base64 import b64decode, b64encode
from collections.abc import Iterable

import cv2
import numpy as np

from lesion_core.inference.regions import Region, sigmoid
from lesion_core.types.geometry import Size
from lesion_core.types.image import RgbImage, resize

CHECK_BELOW = 0.7
_TEMPERATURE, _BOX_TEMPERATURE = 2, 3  # networks are surer than they are right

_PATCH, _RING = Size(48, 48), 0.25
# The step in colour from the skin around to the lesion, as a share of the skin's brightness.
_FAINT = (0.02, 0.12)

_THUMBNAIL, _BANDS = Size(96, 64), 3
_RIDGE = 0.003
# Familiarity falls from 1 to 0 between these distances. Nearly all training pictures are within 1.
_STRANGE = (1.1, 1.6)


def certainty(logits: np.ndarray) -> float:
    """The Jaccard to expect between the outline and one drawn from the network's own odds."""
    probability, inside = sigmoid(logits / _TEMPERATURE), logits > 0
    # The far tail is wide, and would count against small lesions.
    beyond = probability[~inside & (logits > -2 * _TEMPERATURE)].sum()
    return float(probability[inside].sum() / max(1, inside.sum() + beyond))


def certainty_of_boxes(scores: Iterable[float]) -> float:
    """The least sure box's. Scores crowd near 1, so their odds are tempered."""
    lowest = min(scores, default=0)
    yes, no = (share ** (1 / _BOX_TEMPERATURE) for share in (lowest, 1 - lowest))
    return yes / (yes + no)


def standing_out(picture: RgbImage, region: Region) -> float:
    """From 0 to 1. A given box is always outlined, even where it holds nothing but skin."""
    box = region.box
    pixels, covers = picture.crop(box.padded(box.width * _RING, box.height * _RING))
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


def look_of(pixels: np.ndarray) -> np.ndarray:
    """A picture's colours, and how much detail it has at three scales, wherever they lie."""
    fine: np.ndarray = cv2.cvtColor(resize(pixels, _THUMBNAIL), cv2.COLOR_RGB2YCrCb).astype(
        np.float32
    )
    parts = [_quantiles(cv2.pyrDown(fine), (0.1, 0.5, 0.9)) / 10]
    for _ in range(_BANDS):
        coarse = cv2.pyrDown(fine)
        parts.append(np.log(0.3 + _quantiles(abs(fine - cv2.pyrUp(coarse)), (0.4, 0.75, 0.95))))
        fine = coarse
    return np.concatenate(parts)


def learn_looks(training: np.ndarray, validation: np.ndarray) -> str:
    """An affine map, as text, that takes usual looks to within 1 of the origin."""
    spread = np.cov(training.T) + _RIDGE * np.eye(training.shape[1])
    axes, centre = np.linalg.inv(np.linalg.cholesky(spread)).T, training.mean(0)
    # Few pictures fit themselves too well, so the validation pictures may widen what is usual.
    usual = max(
        np.quantile(np.linalg.norm((looks - centre) @ axes, axis=1), share)
        for looks, share in ((training, 0.95), (validation, 0.9))
    )
    return b64encode(np.vstack([centre, axes / max(usual, 1)]).astype("<f2").tobytes()).decode()


def familiarity(pixels: np.ndarray, looks: str) -> float:
    look = look_of(pixels)
    stored = np.frombuffer(b64decode(looks), "<f2").reshape(-1, len(look))
    distance = np.linalg.norm((look - stored[0]) @ stored[1:])
    return float(np.interp(distance, _STRANGE, (1, 0)))


def _quantiles(planes: np.ndarray, shares: tuple[float, ...]) -> np.ndarray:
    """Several times faster than numpy's own."""
    ordered = np.sort(planes.reshape(-1, 3).T)
    return ordered[:, (np.array(shares) * ordered.shape[1]).astype(int)].ravel()
