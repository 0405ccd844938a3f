"""Names for outputs that replace nothing of the user's."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count, islice
from pathlib import Path, PureWindowsPath

from lesion_core.io.files import fold_name, shortened

MASK_ENDING, OVERLAY_ENDING, VIDEO_ENDING = "_segmentation.png", "_overlay.jpg", "_overlay.mp4"
MASKS_ENDING = "_masks"  # of the folder that holds a video's
_ENDINGS = (MASK_ENDING, OVERLAY_ENDING, VIDEO_ENDING)

# An input's path below the folder that it was found in, and its frame.
Input = tuple[Path, int | None]


class OutputNames:
    """A name is a path below the output folder, without its ending."""

    def __init__(self, folder: Path, in_use: Iterable[str], inputs: Iterable[Input] = ()) -> None:
        self._folder = folder
        self._taken = {fold_name(Path(output).as_posix()) for output in in_use}
        self._namesakes = Counter(fold_name(next(_names(*each))) for each in inputs)

    def take(self, relative: Path, frame: int | None, *endings: str) -> str:
        """The first name that is free with each of these endings."""
        names = _names(relative, frame)
        if self._namesakes[fold_name(next(_names(relative, frame)))] > 1:
            next(names)  # neither a.jpg nor a.png has the better claim to `a`
        name = next(n for n in names if all(self.is_free(n + ending) for ending in endings))
        self._taken.update(fold_name(name + ending) for ending in endings)
        return name

    def is_free(self, output: str) -> bool:
        return fold_name(output) not in self._taken and not os.path.lexists(self._folder / output)


def frame_mask(frame: int) -> str:
    """The name of a frame's mask, in its video's folder of them."""
    return f"{frame:06}{MASK_ENDING}"


def name_of(output: str) -> str:
    return Path(output).as_posix().rpartition("_")[0]


def is_output(cell: str) -> bool:
    """Whether a run could have written it: it has one of our endings, and stays in the folder."""
    path = PureWindowsPath(cell)  # which knows both kinds of slash
    leaves = Path(cell).anchor or path.root or ".." in path.parts
    return cell.endswith(_ENDINGS) and not leaves


def fits(name: str, relative: Path, frame: int | None) -> bool:
    """Whether `name` is one of those that this input may be given."""
    by_stem, by_name = map(fold_name, islice(_names(relative, frame), 2))
    return bool(re.fullmatch(rf"{re.escape(by_stem)}|{re.escape(by_name)}(-\d+)?", fold_name(name)))


def _names(relative: Path, frame: int | None) -> Iterator[str]:
    def placed(name: str) -> str:
        numbered = f"{shortened(name)}_{frame:04}" if frame else shortened(name)
        return (relative.parent / numbered).as_posix()

    yield placed(relative.stem)
    yield (full := placed(relative.name))
    yield from (f"{full}-{number}" for number in count(2))
