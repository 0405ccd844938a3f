"""Which image files are photos, and which are masks or the by-products of tools."""

import re
from collections.abc import Callable, Sequence
from os.path import commonpath
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lesion_core.data.file_names import case_and_channel, is_named_like_mask, without_mask_suffix
from lesion_core.data.layout import Layout, below, matches
from lesion_core.data.manifest import MANIFEST_FILE, is_manifest, read_manifest
from lesion_core.errors import ImageError, list_some
from lesion_core.io.files import find_images, fold_name, is_dicom, signature
from lesion_core.io.images import open_image

CONTACT_SHEET_MARK = "lesion-data check"
# ISIC's superpixels, PH2's regions of interest, VOC's instances and LabelMe's previews.
_BY_PRODUCT = re.compile(
    r"_superpixels\.\w+$|_roi/[^/]+_r\d+[^/]*$|segmentationobject/"
    r"|(segmentationclass|segmentationobject|annotations)visualization/"
)
_DERIVED = re.compile(r"(.+)_(overlay|instances)")  # a by-product only beside its namesake
_SAMPLED = 3
_SAMPLE_SIDE = 256


class SortedImages(NamedTuple):
    photos: list[Path]
    masks: list[Path]


def find_photos(
    folder: Path,
    on_unreadable: Callable[[Path], object] | None = None,
    say: Callable[[str], None] | None = None,
) -> list[Path]:
    """The photos below `folder`. `say` is told of the image files that are passed over."""
    files = find_images(folder, on_unreadable)
    photos = set(sort_images(folder, files).photos)
    if is_manifest(folder / MANIFEST_FILE):
        rows = read_manifest(folder / MANIFEST_FILE)
        photos = (photos | {row.image for row in rows}) - {row.label for row in rows}
    if say and (others := [below(folder, path) for path in files if path not in photos]):
        say(f"{folder}: passing over {len(others)} masks and overlays: {list_some(others, 3)}")
    return [path for path in files if path in photos]


def sort_images(root: Path, files: Sequence[Path], layout: Layout | None = None) -> SortedImages:
    """By the layout's patterns or else by name, though a photo with a mask's name stays one."""
    layout = layout or Layout()
    relatives = {path: below(root, path) for path in files}
    stems = {fold_name(without_mask_suffix(path.stem)) for path in files}
    wanted = [path for path in files if not _is_by_product(path, relatives[path], stems)]
    shared = len(Path(commonpath({r.parent for r in relatives.values()} or [Path()])).parts)
    masks = {path for path in wanted if is_named_like_mask(relatives[path], shared)}
    masks -= _photos_among(sorted(masks), [path for path in wanted if path not in masks])
    photos = set(wanted) - masks
    if layout.images:
        photos = {path for path in files if matches(layout.images, relatives[path])}
    if layout.labels:
        masks = {path for path in files if matches(layout.labels, relatives[path])}
    photos -= masks
    return SortedImages([p for p in files if p in photos], [p for p in files if p in masks])


def is_contact_sheet(path: Path) -> bool:
    return CONTACT_SHEET_MARK.encode() in signature(path)


def _is_by_product(path: Path, relative: Path, stems: set[str]) -> bool:
    if derived := _DERIVED.fullmatch(fold_name(path.stem)):
        return derived[1] in stems
    if path.name.casefold() == "sheet.png":
        return is_contact_sheet(path)
    return bool(_BY_PRODUCT.search(relative.as_posix().casefold()))


def _photos_among(masks: Sequence[Path], photos: Sequence[Path]) -> set[Path]:
    """Those with a photo of their name are not all opened, if a few show that they are masks."""
    cases = {fold_name(name) for p in photos for name in (p.name, case_and_channel(p)[0], p.stem)}
    paired = [mask for mask in masks if fold_name(without_mask_suffix(mask.stem)) in cases]
    sample = paired[:: max(1, len(paired) // _SAMPLED)]
    trusted = set() if any(map(_has_texture, sample)) else set(paired)
    return {mask for mask in masks if mask not in trusted and _has_texture(mask)}


def _has_texture(path: Path) -> bool:
    """A mask is flat but for its edges, or nearly all black and white."""
    try:
        with open_image(path) as image:
            if image.mode in ("1", "P"):
                return False
            image.draft("RGB", (_SAMPLE_SIDE, _SAMPLE_SIDE))
            step = max(1, max(image.size) // _SAMPLE_SIDE)
            pixels = np.atleast_3d(np.asarray(image))[::step, ::step, :3]
    except ImageError:
        return path.is_file() and is_dicom(path)  # else reading it as a mask names the cause
    is_flat = (pixels[1:, 1:] == pixels[:-1, :-1]).all(2)
    is_extreme = ((pixels < 16) | (pixels > 239)).all(2) & (pixels.dtype == np.uint8)
    return bool(is_flat.size and is_flat.mean() < 0.5 and is_extreme.mean() < 0.75)
