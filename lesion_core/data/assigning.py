"""`lesion-data split`: a manifest with duplicates dropped, and a split for every image."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from lesion_core.data.dataset import Dataset
from lesion_core.data.inspection import Inspection
from lesion_core.data.manifest import ManifestRow
from lesion_core.data.split_names import MOST_PROTECTED_FIRST, settle
from lesion_core.data.splits import Groups, by_patient, draw_groups, inseparable, relatives_of
from lesion_core.errors import UsageError, list_some

_Rows = dict[Path, ManifestRow]


def assign_splits(
    data: Dataset, test_fraction: float, seed: int, say: Callable[[str], None]
) -> list[ManifestRow]:
    """Splits that the data set has are kept. A test split is drawn only if it has none."""
    rows = {row.image: row for row in data.manifest_rows()}
    inspection = _inspect(data)

    def drop(relatives: Mapping[Path, Path], why: str) -> None:
        named = [f"{data.name_of(a)} ({why} {data.name_of(b)})" for a, b in relatives.items()]
        if named:
            say(f"Left out {len(named)}: {list_some(named, 20)}")
        for image in relatives:
            del rows[image]

    for group in inspection.contradictions:
        say(f"Copies whose labels disagree: {list_some([*map(data.name_of, group)])}")
    drop(_surplus_copies(inspection.duplicates, rows), "the same as")
    related = [*inspection.copies, *by_patient(data.patients)]
    splits: dict[Path, str] = {}
    groups = inseparable(rows.keys() & inspection.facts.keys(), related)
    for group in groups:
        splits |= dict.fromkeys(group, settle(rows[image].split for image in group) or "train")
    # An image that was given one split is not moved to another, which may be an official one.
    anchors = [image for image in splits if rows[image].split == splits[image]]
    leaks = relatives_of(anchors, groups)
    drop({image: leaks[image] for image in leaks if rows[image].split}, "a leak with")
    if test_fraction and "test" not in data.splits:
        trained = [group for group in groups if splits[group[0]] == "train"]
        splits |= dict.fromkeys(
            _draw_test(trained, rows, test_fraction * len(splits), seed), "test"
        )
    return [replace(row, split=splits.get(image, row.split)) for image, row in rows.items()]


def _inspect(data: Dataset) -> Inspection:
    """The labelled images, and any test images that a challenge gives without labels."""
    unlabelled = [i for i in data.images["test"] if not data.label_of(i, "masks")]
    splits = [s for s in data.splits if s != "test" or len(unlabelled) < len(data.images[s])]
    items = [item for split in splits for item in data.labelled(split, or_boxes=True)]
    inspection = Inspection.of(items, unlabelled)
    inspection.refuse_faults([items])
    return inspection


def _surplus_copies(duplicates: Iterable[Sequence[Path]], rows: _Rows) -> dict[Path, Path]:
    """Each with the copy that stays: one that is scored, or else one with a reviewed label."""

    def rank(image: Path) -> tuple[int, bool, bool]:
        row = rows[image]
        order = (*MOST_PROTECTED_FIRST, None).index(row.split)
        return min(order, 2), row.origin != "reviewed", not row.label

    surplus: dict[Path, Path] = {}
    for group in duplicates:
        kept = min(group, key=rank)
        surplus |= {image: kept for image in group if image != kept}
    return surplus


def _draw_test(trained: Groups, rows: _Rows, images: float, seed: int) -> Iterable[Path]:
    """A model's own labels would flatter it, so only reviewed ones are drawn."""
    reviewed = [g for g in trained if all(rows[image].origin == "reviewed" for image in g)]
    drawn = draw_groups(reviewed, images, seed) if reviewed else []
    if not 0 < len(drawn) < len(trained):
        raise UsageError(
            f"no test split can be drawn from {len(trained)} different images or patients, "
            f"{len(reviewed)} of them with reviewed labels: add more, or give --test-fraction 0"
        )
    return chain(*drawn)
