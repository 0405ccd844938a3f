"""Out-of-distribution detection, by the Mahalanobis distance of colour and texture features."""

from base64 import b64decode, b64encode

import cv2
import numpy as np

from lesion_core.types.geometry import Size
from lesion_core.types.image import resize

_THUMBNAIL, _BANDS = Size(96, 64), 3
_RIDGE = 0.003
# Familiarity falls from 1 to 0 between these distances. Nearly all training images are within 1.
_STRANGE = (1.1, 1.6)
# Among the features, the median Cr and Cb, in tens of levels. Swapping red and blue swaps them.
_CR, _CB = 4, 7
_COLOURED = 0.5  # the least difference between the two that counts as a hue
_SWAPPED = (-0.05, 0.05)  # that difference, over the training images' own


def ood_features(pixels: np.ndarray) -> np.ndarray:
    """An image's colours, and how much detail it has at three scales, wherever they lie."""
    fine: np.ndarray = cv2.cvtColor(resize(pixels, _THUMBNAIL), cv2.COLOR_RGB2YCrCb)
    fine = fine.astype(np.float32)
    parts = [_quantiles(cv2.pyrDown(fine), (0.1, 0.5, 0.9)) / 10]
    for _ in range(_BANDS):
        coarse = cv2.pyrDown(fine)
        parts.append(np.log(0.3 + _quantiles(abs(fine - cv2.pyrUp(coarse)), (0.4, 0.75, 0.95))))
        fine = coarse
    return np.concatenate(parts)


def fit_ood_statistics(training: np.ndarray, validation: np.ndarray) -> str:
    """The features' mean and whitening matrix, as text. Usual images lie within 1."""
    covariance = np.cov(training.T) + _RIDGE * np.eye(training.shape[1])
    whitening, mean = np.linalg.inv(np.linalg.cholesky(covariance)).T, training.mean(0)
    # Few images fit themselves too well, so the validation images may widen what is usual.
    usual = max(
        np.quantile(np.linalg.norm((features - mean) @ whitening, axis=1), fraction)
        for features, fraction in ((training, 0.95), (validation, 0.9))
    )
    return b64encode(np.vstack([mean, whitening / max(usual, 1)]).astype("<f2").tobytes()).decode()


def familiarity(pixels: np.ndarray, statistics: str | None) -> float:
    """From 0 to 1. It is 0 for BGR pixels too, which are blue where the training images are red."""
    if not statistics:
        return 1
    features = ood_features(pixels)
    stored = np.frombuffer(b64decode(statistics), "<f2").reshape(-1, len(features))
    mean, whitening = stored[0], stored[1:]
    own, usual = (float(f[_CR] - f[_CB]) for f in (features, mean))
    right_hue = np.interp(own / usual, _SWAPPED, (0, 1)) if abs(usual) > _COLOURED else 1
    return float(
        right_hue * np.interp(np.linalg.norm((features - mean) @ whitening), _STRANGE, (1, 0))
    )


def _quantiles(planes: np.ndarray, fractions: tuple[float, ...]) -> np.ndarray:
    """Several times faster than numpy's own."""
    ordered = np.sort(planes.reshape(-1, 3).T)
    return ordered[:, (np.array(fractions) * ordered.shape[1]).astype(int)].ravel()
