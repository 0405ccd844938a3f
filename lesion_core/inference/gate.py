"""Reading the presence gate: does what was outlined count as a lesion?"""

import math

import numpy as np

from lesion_core.spec.model import PostProcessing
from lesion_core.types.geometry import Box, Size

# The logit that is needed, at two distances from the middle. Chosen on ISIC 2017's validation set.
_OFF_CENTRE, _NEEDED = (0.08, 0.33), (-1.5, 3)


def off_centre(box: Box, size: Size) -> float:
    """In shares of the image's sides."""
    return math.dist(np.divide(box.centre, size), (0.5, 0.5))


def is_present(presence: float, box: Box, size: Size, rules: PostProcessing) -> bool:
    """Where photos are aimed at their lesion, a faint mark counts in the middle, not at the rim."""
    needed = np.interp(off_centre(box, size), _OFF_CENTRE, _NEEDED) if rules.centred else 0
    return bool(presence > needed)
