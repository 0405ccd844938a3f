"""Which file in a folder of predicted masks belongs to which image."""

from collections.abc import Sequence
from pathlib import Path

from lesion_core.data import Layout, MaskFile
from lesion_core.data.layout import matches
from lesion_core.data.matching import index_beside
from lesion_core.errors import UsageError, list_some
from lesion_core.io.files import find_images, fold_name
from lesion_edge.runs.names import OVERLAY_ENDING


def find_predictions(folder: Path, images: Sequence[Path], pattern: str | None) -> dict[Path, Path]:
    """By `pattern`, by the usual names of masks, or by the one way in which all are named."""
    if not folder.is_dir():
        raise UsageError(f"{folder}: no such folder")
    files = [path for path in find_images(folder) if not path.name.endswith(OVERLAY_ENDING)]

    def matched(pattern: str | None) -> dict[Path, Path]:
        named = (f for f in files if not pattern or matches(pattern, f.relative_to(folder)))
        layout = Layout(labels=pattern)
        index = index_beside(images, map(MaskFile, named), folder, layout, "--mask-names")
        return {image: label.source for image in images if (label := index.find(image, True))}

    masks = matched(pattern)
    if not (masks or pattern):
        fitting = {p: found for p in _patterns_in(files, images) if (found := matched(p))}
        if len(fitting) > 1:
            raise UsageError(
                f"{folder} has masks named {list_some(list(fitting))}: choose with --mask-names"
            )
        masks = next(iter(fitting.values()), {})
    if missing := [image for image in images if image not in masks]:
        advice = "" if masks else '; say how they are named, as in --mask-names "{name}_pred.png"'
        raise UsageError(
            f"no mask for {list_some(missing)}; "
            f"{folder} needs a mask for every image, or the means would flatter it{advice}"
        )
    return masks


def _patterns_in(files: Sequence[Path], images: Sequence[Path]) -> list[str]:
    """The longest name, since a short one may be part of others."""
    stem = fold_name(max((image.stem for image in images), key=len))
    names = (fold_name(path.name) for path in files)
    return sorted({name.replace(stem, "{name}", 1) for name in names if stem in name})
