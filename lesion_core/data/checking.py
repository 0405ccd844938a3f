"""`lesion-data check`: what a data set holds, and what is wrong with it."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from lesion_core.data.dataset import Dataset
from lesion_core.data.inspection import Inspection
from lesion_core.data.labelled import Labelled
from lesion_core.data.matching import describe
from lesion_core.data.splits import patient_groups
from lesion_core.errors import UsageError, list_some

_MOST_NAMED = 20


@dataclass
class Findings:
    """`faults` stop training or spoil a score. `remarks` are worth a look."""

    items: list[Labelled] = field(default_factory=list)  # those that can be read
    summary: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def check_dataset(data: Dataset) -> Findings:
    findings = Findings(remarks=data.remarks[:_MOST_NAMED])
    names = ", ".join(f"{c.value} {c.name}" for c in data.classes)
    findings.summary += [f"classes: {names}"] if data.layout.keep_classes else []
    items = {split: _pair_up(data, split, findings) for split in data.splits}
    labelled = [item for found in items.values() for item in found]
    split_of = {image: split for split, images in data.images.items() for image in images}
    inspection = Inspection.of(labelled, sorted(split_of.keys() - {i.image for i in labelled}))
    findings.items = [item for item in labelled if item.image in inspection.facts]
    findings.faults += inspection.faults(labelled)

    def name(*images: Path) -> list[str]:
        return [image.relative_to(data.root).as_posix() for image in images]

    for split, found in items.items():
        kinds = Counter(_kind(item) for item in found)
        counts = "".join(f", {count} with {kind}" for kind, count in kinds.items())
        findings.summary.append(f"{split or 'no split'}: {len(data.images[split])} images{counts}")
    twins = [[Path(image) for image in name(*group)] for group in inspection.duplicates]
    groups = patient_groups([Path(image) for image in name(*split_of)], twins, data.layout.patient)
    if len(groups) < len(split_of):
        example = list_some(max(groups, key=len), 3)
        findings.summary.append(f"{len(groups)} patients or cases, such as {example}")

    if empty := name(*(i.image for i in findings.items if not inspection.facts[i.image].lesions)):
        findings.remarks.append(f"{len(empty)} with no lesion: {list_some(empty, _MOST_NAMED)}")
    if unused := [describe(label) for label in data.index.unused]:
        findings.remarks.append(f"labels with no image: {list_some(unused, _MOST_NAMED)}")
    for group in inspection.duplicates:
        is_leak = len({split_of[image] for image in group}) > 1
        text = f"{'leak between splits' if is_leak else 'duplicates'}: {', '.join(name(*group))}"
        (findings.faults if is_leak else findings.remarks).append(text)
    return findings


def _pair_up(data: Dataset, split: str | None, findings: Findings) -> list[Labelled]:
    items, unlabelled = [], []
    for image in data.images[split]:
        try:
            if label := data.label_of(image, "masks"):
                items.append(Labelled(image, label))
            else:
                unlabelled.append(image)
        except UsageError as error:
            findings.faults += [] if str(error) in findings.faults[-1:] else [str(error)]
    if unlabelled:
        is_harmless = data.may_skip(unlabelled) or (split == "test" and not items)
        (findings.remarks if is_harmless else findings.faults).append(
            data.explain_unlabelled(unlabelled)
        )
    return items


def _kind(item: Labelled) -> str:
    return f"{'outlines' if item.label.has_outlines else 'boxes'} ({item.label.format})"
