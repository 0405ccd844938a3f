"""Ways in which people frame a photo, applied to an image and its mask alike."""

import cv2
import numpy as np

from lesion_core.synthetic import dermoscopy
from lesion_core.types.geometry import Size
from lesion_core.types.masks import mask_box

Pair = tuple[np.ndarray, np.ndarray]


def is_compact(mask: np.ndarray) -> bool:
    """Whole, and with skin all around it."""
    size, box = Size.of(mask.shape), mask_box(mask)
    return box.within(size.frame.padded(-size.width / 10, -size.height / 10)) == box


def two_lesions(image: np.ndarray, mask: np.ndarray) -> Pair:
    return np.hstack([image, image[:, ::-1]]), np.hstack([mask, mask[:, ::-1]])


def four_lesions(image: np.ndarray, mask: np.ndarray) -> Pair:
    image, mask = two_lesions(image, mask)
    return np.vstack([image, image[::-1]]), np.vstack([mask, mask[::-1]])


def corner(image: np.ndarray, mask: np.ndarray) -> Pair:
    left, top = (max(0, int(side) - 8) for side in mask_box(mask)[:2])
    return image[top:, left:], mask[top:, left:]


def portrait(image: np.ndarray, mask: np.ndarray) -> Pair:
    return np.rot90(image), np.rot90(mask)


def white_margin(image: np.ndarray, mask: np.ndarray, fraction: float = 1 / 3) -> Pair:
    width = round(mask.shape[1] * fraction)
    return _padded(image, mask, (width, width), (width, width), 255)


def screenshot(image: np.ndarray, mask: np.ndarray) -> Pair:
    """On a phone: a dark status bar, a white page, and a caption."""
    height, width = mask.shape
    image, mask = _padded(image, mask, (height // 2, height), (width // 20,) * 2, 255)
    image[: height // 8] = 30, 32, 40
    for text, row, colour in (("9:41", height // 11, 255), ("Left arm, 3 May", 1.7 * height, 0)):
        font, thickness = cv2.FONT_HERSHEY_SIMPLEX, 1 + width // 400
        cv2.putText(
            image, text, (width // 10, int(row)), font, width / 600, (colour,) * 3, thickness
        )
    return image, mask


def round_view(image: np.ndarray, mask: np.ndarray) -> Pair:
    """A dermoscope on a phone: a disc in a tall black frame."""
    height, width = mask.shape
    y, x = np.ogrid[:height, :width]
    inside = np.hypot(x - width / 2, y - height / 2) < height / 2
    return _padded(image * inside[..., None], mask & inside, (height // 2,) * 2, (0, 0), 0)


def wide_photo(image: np.ndarray, mask: np.ndarray) -> Pair:
    """The lesion at a fourteenth of the width, off centre, on unevenly lit skin."""
    box = mask_box(mask)
    window = box.padded(box.width / 3, box.height / 3).clipped(Size.of(mask.shape)).slices
    image, mask, (height, width) = image[window], mask[window], mask[window].shape
    side = 14 * int(max(box[2:]))
    rows, columns = 3 * side // 4 - height, side - width
    margins = (rows // 3, rows - rows // 3), (columns - columns // 4, columns // 4)
    skin = np.median(image[~mask], axis=0)
    opacity = np.minimum.outer(*(np.hanning(n) * 5 for n in mask.shape)).clip(0, 1)[..., None]
    wide, mask = _padded(image, mask, *margins, 0)
    wide[:] = skin
    wide[margins[0][0] : -margins[0][1], margins[1][0] : -margins[1][1]] = (
        skin + (image - skin) * opacity
    )
    shading = np.random.default_rng(0).uniform(0.9, 1.05, (4, 5)).astype(np.float32)
    shading = cv2.resize(shading, mask.shape[::-1], interpolation=cv2.INTER_CUBIC)
    return cv2.multiply(wide, cv2.merge([shading] * 3), dtype=cv2.CV_8U), mask


def drawn_blob(seed: int) -> Pair:
    """A dark ellipse anywhere on one skin colour or, for odd seeds, on synthetic skin."""
    random = np.random.default_rng(seed)
    skin = np.array([230, 185, 160]) * random.uniform(0.7, 1.08)
    image, mask = np.full((480, 640, 3), skin, np.uint8), np.zeros((480, 640), np.uint8)
    if seed % 2:
        image = dermoscopy(seed, Size(640, 480), shape=None)[0]
    centre, radii = random.integers(140, (500, 340)).tolist(), random.integers(30, 120, 2).tolist()
    cv2.ellipse(mask, centre, radii, random.uniform(0, 180), 0, 360, 1, -1)
    image[mask > 0] = np.array([90, 55, 40]) * random.uniform(0, 1.1)
    return image, mask > 0


def _padded(image: np.ndarray, mask: np.ndarray, rows: tuple, columns: tuple, level: int) -> Pair:
    return np.pad(image, (rows, columns, (0, 0)), constant_values=level), np.pad(
        mask, (rows, columns)
    )


FRAMINGS = {
    "Untouched": lambda image, mask: (image, mask),
    "Two lesions": two_lesions,
    "Four lesions": four_lesions,
    "In a corner": corner,
    "White margin": white_margin,
    "Portrait": portrait,
    "Screenshot": screenshot,
    "Round view": round_view,
    "Small in a wide photo": wide_photo,
}
