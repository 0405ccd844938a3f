"""What tools add to the name of an image, for its masks, its channels or its copies."""

import re
from pathlib import Path, PurePath

from lesion_core.data.layout import words

INSTANCES_ENDING = "_instances.png"
_MASK_WORDS = "masks?|segmentations?|seg|gt|ground[-_ ]?truth|labels?|annotations?"
_MASK_SUFFIX = re.compile(rf"[-_. ]({_MASK_WORDS})(?P<serial>_\d\d?)?$", re.IGNORECASE)
_MASK_FOLDER = re.compile(rf"(^| )({_MASK_WORDS})($| )")
_IMAGE_FOLDER = re.compile(r"(images?( ?t[rs])?|(^| )(data|input))$")
_PH2_MASK = re.compile(r"(imd\d+)_lesion", re.IGNORECASE)
_NNUNET_IMAGE = re.compile(r"images(?:tr|ts)/(.+)_(\d{4})", re.IGNORECASE)
_ROBOFLOW_COPY = re.compile(r"(.+?)(?:_[a-z]{3,4})?\.rf\.[0-9a-z]+", re.IGNORECASE)


def is_named_like_mask(relative: PurePath, shared_folders: int = 0) -> bool:
    """The first `shared_folders` hold the whole data set, and so say nothing."""
    if without_mask_suffix(relative.stem) != relative.stem:
        return True
    # The nearest folder that says either decides: `skin_segmentation/images` holds images.
    for folder in reversed(relative.parts[shared_folders:-1]):
        if _MASK_FOLDER.search(spaced := " ".join(words(folder))):
            return True
        if _IMAGE_FOLDER.search(spaced):
            return False
    return False


def without_mask_suffix(stem: str) -> str:
    return ph2[1] if (ph2 := _PH2_MASK.fullmatch(stem)) else _MASK_SUFFIX.sub("", stem)


def first_mask(path: Path) -> Path:
    """`a_mask_1.png` holds a further lesion for `a_mask.png`, as in the BUSI set."""
    found = _MASK_SUFFIX.search(path.stem)
    return path.with_stem(path.stem[: found.start("serial")]) if found and found["serial"] else path


def instances_file(mask: Path) -> Path:
    """Where a mask's instances are numbered, if they are: Pascal VOC's way, or else ours."""
    parts = mask.parts
    if "SegmentationClass" in parts:
        return Path(*("SegmentationObject" if p == "SegmentationClass" else p for p in parts))
    return mask.with_name(without_mask_suffix(mask.stem) + INSTANCES_ENDING)


def case_and_channel(image: PurePath) -> tuple[str, int]:
    """nnU-Net's `imagesTr/a_0000.png` is channel 0 of `a`. Any other image is its own case."""
    found = _NNUNET_IMAGE.fullmatch("/".join([*image.parts[-2:-1], image.stem]))
    return (found[1], int(found[2])) if found else (image.stem, 0)


def roboflow_source(image: PurePath) -> str | None:
    """`a_jpg.rf.<hash>.jpg` is one of the augmented copies of `a`."""
    return found[1] if (found := _ROBOFLOW_COPY.fullmatch(image.stem)) else None
