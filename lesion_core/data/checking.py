"""`lesion-data check`: what a data set holds, and what is wrong with it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from lesion_core.data.dataset import Dataset
from lesion_core.data.faults import group_faults
from lesion_core.data.inspection import Inspection
from lesion_core.data.labelled import Labelled
from lesion_core.data.manifest import MANIFEST_FILE
from lesion_core.data.matching import SeveralImagesError, SeveralLabelsError, describe
from lesion_core.data.splits import Groups, by_patient
from lesion_core.errors import LesionError, list_some
from lesion_core.io.labels.shapes import Annotation

_MOST_NAMED = 20


@dataclass
class Findings:
    """`faults` stop training or spoil a score. `remarks` are worth a look."""

    items: list[Labelled] = field(default_factory=list)  # those that can be read
    summary: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def check_dataset(data: Dataset) -> Findings:
    findings = Findings(remarks=[*data.remarks, *data.omissions()])
    items = _pair_up(data, findings)
    labelled = [item for found in items.values() for item in found]
    images = {image for split in data.splits for image in data.images[split]}
    inspection = Inspection.of(labelled, sorted(images - {item.image for item in labelled}))
    findings.items = [item for item in labelled if item.image in inspection.facts]
    findings.summary += _summary(data, items, inspection)
    findings.remarks += _remarks(data, findings.items, inspection)
    findings.faults += [*inspection.faults(labelled), *_leaks(data, inspection)]
    return findings


def _pair_up(data: Dataset, findings: Findings) -> dict[str | None, list[Labelled]]:
    items: dict[str | None, list[Labelled]] = {split: [] for split in data.splits}
    ambiguous: dict[Path, LesionError] = {}
    for split, found in items.items():
        unlabelled = []
        for image in data.images[split]:
            try:
                if label := data.label_of(image, "masks"):
                    found.append(Labelled(image, label))
                else:
                    unlabelled.append(image)
            except (SeveralLabelsError, SeveralImagesError) as error:
                ambiguous[image] = error
        if unlabelled:
            is_unused = (split == "test" and not found) or (not split and "train" in items)
            is_harmless = is_unused or data.may_skip(unlabelled)
            lines = findings.remarks if is_harmless else findings.faults
            lines.append(data.explain_unlabelled(unlabelled))
    findings.faults += group_faults(ambiguous)
    return items


def _summary(
    data: Dataset, items: dict[str | None, list[Labelled]], inspection: Inspection
) -> Iterator[str]:
    for split, found in items.items():
        kinds = Counter(map(_kind, found))
        counts = "".join(f", {count} with {kind}" for kind, count in kinds.items())
        by_model = sum(data.origin_of(item.image) == "model-labelled" for item in found)
        counts += f", {by_model} model-labelled" if by_model else ""
        yield f"{split or 'no split'}: {len(data.images[split])} images{counts}"
    if data.layout.keep_classes:
        holding = Counter(value for facts in inspection.facts.values() for value in facts.values)
        for value, name in data.classes:
            title = value if name == str(value) else f"{value}, {name}"
            yield f"class {title}: in {holding[value]} images"
    if groups := by_patient(data.patients):
        others = sum(map(len, data.images.values())) - len(data.patients)
        largest = max(groups, key=len)
        example = _names(data, largest, 3)
        yield f"{len(groups) + others} patients or cases, such as {example}"


def _remarks(data: Dataset, items: list[Labelled], inspection: Inspection) -> Iterator[str]:
    facts = {item.image: inspection.facts[item.image] for item in items}
    labels = {i: data.index.labels_of(i) for images in data.images.values() for i in images}
    marked = [i for i in labels if any(isinstance(x, Annotation) and x.marks for x in labels[i])]
    for text, images in {
        "with no lesion": [image for image in facts if not facts[image].lesions],
        "with ignored pixels": [image for image in facts if facts[image].has_ignored],
        "whose masks are bright all around their rims, as inverted ones are": [
            image for image in facts if facts[image].fills_rim
        ],
        "with points, lines or shapes of no area, which are passed over": marked,
    }.items():
        if images:
            yield f"{len(images)} {text}: {_names(data, images)}"
    if unused := [describe(label) for label in data.index.unused]:
        outside = f" in {MANIFEST_FILE}" if data.has_manifest else ""
        yield f"labels with no image{outside}: {list_some(unused, _MOST_NAMED)}"
    if causes := list(data.unread.causes.values()):
        yield causes[0] + (f"; {len(causes) - 1} more files were not read" if causes[1:] else "")
    if groups := inspection.contradictions:
        yield f"copies of one image whose labels disagree: {_group_names(data, groups)}"
    groups = [group for group in inspection.duplicates if len(_splits(data, group)) < 2]
    yield from (f"duplicates: {_names(data, group)}" for group in groups[:_MOST_NAMED])
    if groups[_MOST_NAMED:]:
        yield f"{len(groups) - _MOST_NAMED} more groups of duplicates"


def _leaks(data: Dataset, inspection: Inspection) -> Iterator[str]:
    if groups := [group for group in inspection.copies if len(_splits(data, group)) > 1]:
        yield f"leak between splits: {_group_names(data, groups)}"
    one_a_split = [list(_splits(data, group).values()) for group in by_patient(data.patients)]
    if groups := [group for group in one_a_split if len(group) > 1]:
        yield (
            f"leak of {len(groups)} patients between splits: {_group_names(data, groups)}; "
            f"if these are different people, say who is who with --patient or in {MANIFEST_FILE}"
        )


def _splits(data: Dataset, images: Iterable[Path]) -> dict[str | None, Path]:
    """Each with one of its images. Beside `train`, the images in no split are not used."""
    splits = {data.split_of(image): image for image in images}
    return {split: image for split, image in splits.items() if split or not data.images["train"]}


def _names(data: Dataset, images: Iterable[Path], most: int = _MOST_NAMED) -> str:
    return list_some([data.name_of(image).as_posix() for image in images], most)


def _group_names(data: Dataset, groups: Groups) -> str:
    more = f"; and {len(groups) - _MOST_NAMED} more" if len(groups) > _MOST_NAMED else ""
    return "; ".join(_names(data, group) for group in groups[:_MOST_NAMED]) + more


def _kind(item: Labelled) -> str:
    return f"{'outlines' if item.label.has_outlines else 'boxes'} ({item.label.format})"
