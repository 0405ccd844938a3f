"""Boolean masks: their boxes and their connected regions."""

import cv2
import numpy as np

from lesion_core.types.geometry import Box

# Specks and pinholes under this fraction of a mask's largest region are slips in labelling.
SLIP = 0.01


def mask_box(mask: np.ndarray) -> Box:
    """The box around all of a mask; empty if the mask is."""
    return Box(*cv2.boundingRect(mask.view(np.uint8)))


def label_lesions(mask: np.ndarray) -> tuple[np.ndarray, dict[int, Box]]:
    """Number the connected regions of a mask, and give the box of each that is not a speck."""
    count, numbers, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA]
    smallest = SLIP * areas[1:].max(initial=0)
    return numbers, {n: Box(*stats[n, :4].tolist()) for n in range(1, count) if areas[n] > smallest}


def lesion_boxes(mask: np.ndarray) -> list[Box]:
    return list(label_lesions(mask)[1].values())
