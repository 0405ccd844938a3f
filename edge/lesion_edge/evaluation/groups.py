"""`--group-by`: images sorted by a column of metadata, or by the size of their lesions."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from lesion_core.data import Dataset
from lesion_core.errors import UsageError, list_some
from lesion_core.io.files import fold_name
from lesion_core.io.labels.tables import Table, column_key, read_table
from lesion_core.metrics import Counts

Grouping = dict[str, list[Path]]  # by each group's name, in the order to show
_Key = tuple[str, ...]

SIZE = "size"
_METADATA_FILE = "metadata.csv"
_SIZE_STEPS = (0.01, 0.05, 0.2)
_SIZE_NAMES = ("under 1%", "1% to 5%", "5% to 20%", "20% or more")
_UNKNOWN = "unknown"
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", _UNKNOWN}
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")
_MOST_NUMBERS = 8  # a column with more is a measurement, and is cut at its quartiles


def by_size(counts: Mapping[Path, Counts]) -> Grouping:
    """The fraction of each image that its reference covers."""
    grouping: Grouping = {name: [] for name in ("no lesion", *_SIZE_NAMES)}
    for image, c in counts.items():
        fraction = (c.tp + c.fn) / max(1, c.tp + c.fn + c.fp + c.tn)
        name = _SIZE_NAMES[bisect_right(_SIZE_STEPS, fraction)] if fraction else "no lesion"
        grouping[name].append(image)
    return grouping


def by_column(
    column: str, metadata: Path | None, data: Dataset, images: Sequence[Path]
) -> Grouping | None:
    """None where `column` means the lesions' size, which scoring will tell."""
    key, is_size = column_key(column), column_key(column) == SIZE
    if is_size and not metadata:
        return None
    path = metadata or _metadata_beside(data.root, column)
    try:
        text = path.read_text("utf-8-sig")
        rows = read_table(text, lambda columns: key in columns, _rows)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {getattr(error, 'strerror', error)}") from None
    if rows is None and is_size:
        return None
    if rows is None:
        titles = read_table(text, lambda columns: len(set(columns) - {""}) > 1, lambda t: t.titles)
        raise UsageError(f"{path} has no column {column!r}; it has {list_some(titles or [], 20)}")
    return _grouped(_values_of(images, rows, key, path), images)


def _rows(table: Table) -> list[dict[str, str]]:
    return list(table.rows)


def _metadata_beside(root: Path, column: str) -> Path:
    places = (folder / _METADATA_FILE for folder in (root, root.resolve().parent))
    if not (found := next(filter(Path.is_file, places), None)):
        raise UsageError(f"--group-by {column} needs --metadata, a CSV file that has that column")
    return found


def _values_of(
    images: Sequence[Path], rows: list[dict[str, str]], key: str, path: Path
) -> dict[Path, str]:
    """The images are named by whichever column names most of them."""
    by_ending = defaultdict(list)
    for image in images:
        for ending in _endings(image.absolute().as_posix()):
            by_ending[ending].append(image)

    def claims(column: str) -> dict[Path, list[tuple[int, str]]]:
        found = defaultdict(list)
        for row in rows:
            ending = next((e for e in _endings(row[column]) if e in by_ending), ())
            for image in by_ending.get(ending, ()):
                found[image].append((len(ending), _tidied(row[key])))
        return found

    if not (best := max(map(claims, rows[0] if rows else ()), key=len, default=None)):
        raise UsageError(f"no column of {path} names the images, such as {images[0].name}")
    values = {}
    for image, found in best.items():
        longest = max(found)[0]
        fitting = {value.casefold(): value for length, value in found if length == longest}
        if len(fitting) > 1:
            raise UsageError(
                f"{path} gives {image} several values, {list_some(sorted(fitting.values()))}: "
                "remove a row, or name each image with its folder"
            )
        (values[image],) = fitting.values()
    return values


def _endings(path: str) -> list[_Key]:
    """Longest first. A table may drop the extension, and a spreadsheet drops leading zeros."""
    *folders, name = fold_name(path).replace("\\", "/").split("/")
    stem = re.sub(r"\.[a-z]{3,4}$", "", name)
    parts = (*folders, str(int(stem)) if stem.isdecimal() else stem)
    return [parts[start:] for start in range(len(parts))]


def _tidied(cell: str) -> str:
    if _NUMBER.fullmatch(cell):
        return f"{float(cell.replace(',', '.')):.15g}"
    return _UNKNOWN if cell.casefold() in _BLANKS else " ".join(cell.split())


def _grouped(values: Mapping[Path, str], images: Sequence[Path]) -> Grouping:
    known = {image: value for image, value in values.items() if value != _UNKNOWN}
    groups: dict[float | str, list[Path]] = defaultdict(list)
    if all(map(_NUMBER.fullmatch, known.values())):
        numbers = {image: float(value) for image, value in known.items()}
        steps = sorted(set(numbers.values()))
        if len(steps) > _MOST_NUMBERS:
            steps = np.quantile(list(numbers.values()), (0.25, 0.5, 0.75)).tolist()
        for image in sorted(numbers, key=numbers.__getitem__):
            groups[bisect_right(steps, numbers[image])].append(image)
        ranges = (dict.fromkeys((known[g[0]], known[g[-1]])) for g in groups.values())
        grouping = dict(zip(map(" to ".join, ranges), groups.values(), strict=True))
    else:
        for image in sorted(known, key=lambda image: known[image].casefold()):
            groups[known[image].casefold()].append(image)
        grouping = {known[group[0]]: group for group in groups.values()}
    return grouping | {_UNKNOWN: [image for image in images if image not in known]}
