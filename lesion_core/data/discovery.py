"""What a folder holds: as its manifest lists it or, without one, as its names suggest."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from lesion_core.data.file_names import case_and_channel, first_mask, instances_file
from lesion_core.data.labelled import Label, MaskFile
from lesion_core.data.layout import Layout, below, matches
from lesion_core.data.manifest import MANIFEST_FILE, ManifestRow, is_manifest, read_manifest
from lesion_core.data.matching import LabelIndex
from lesion_core.data.photos import sort_images
from lesion_core.data.split_names import listed_splits, settle, split_named
from lesion_core.data.unread_files import UnreadFiles
from lesion_core.errors import UsageError, list_some
from lesion_core.io.files import fold_name, is_image
from lesion_core.io.labels.class_files import is_class_file
from lesion_core.io.labels.formats import (
    LABEL_SUFFIXES,
    UnreadableFileError,
    explain_unread_type,
    read_annotations,
    unread_type,
)
from lesion_core.io.labels.shapes import Annotation
from lesion_core.io.provenance import is_model_table, model_labelled

LAYOUT_HINT = (
    "put images in images/ and masks of the same names in masks/, "
    'or give patterns, such as --images "scans/{name}.tif" --labels "truth/{name}_1.png"'
)


class NoImagesError(UsageError):
    """The folder holds no data set at all."""


@dataclass
class Contents:
    """`index` holds the labels. A row that was discovered has no label or patient yet."""

    rows: list[ManifestRow]
    index: LabelIndex
    guessed: set[Path]  # the images of which no manifest speaks
    remarks: list[str] = field(default_factory=list)
    unread: UnreadFiles = field(default_factory=UnreadFiles)
    unlisted: list[Path] = field(default_factory=list)  # photos that the manifest leaves out


def read_listed(root: Path, files: Sequence[Path], more: Contents | None = None) -> Contents:
    """What the manifest lists, as it lists it. `more` gives the images and labels it lacks."""
    rows = _located(read_manifest(root / MANIFEST_FILE), root, files)
    added = []
    if more:
        taken = {path for row in rows for path in (row.image, row.label)}
        added = [row for row in more.rows if row.image not in taken]
        rows = [with_label(row, more.index) for row in (*rows, *added)]
    if not rows:
        raise NoImagesError(f"{root / MANIFEST_FILE} lists no images")
    sources = dict.fromkeys(path for row in rows for path in (row.label, row.boxes) if path)
    others = [path for path in files if is_image(path) and path not in sources]
    masks = {m.source: m for m in _mask_files([*filter(is_image, sources)], others, files)}
    labels = {path: [masks[path]] if path in masks else _read_label(path) for path in sources}
    listed = {row.image for row in rows}
    unlisted = [path for path in sort_images(root, others).photos if path not in listed]
    entries = (label for found in labels.values() for label in found if label.is_entry)
    # An entry for an unlisted photo must not pass to a listed one of the same name.
    index = LabelIndex(root, [*(row.image for row in rows), *unlisted], entries, Layout())
    own = {path: [x for x in found if not x.is_entry] for path, found in labels.items()}
    for row in rows:
        named = dict.fromkeys(path for path in (row.label, row.boxes) if path)
        index.assign(row.image, [label for path in named for label in own[path]], named)
    return Contents(rows, index, {row.image for row in added}, unlisted=unlisted)


def discover(root: Path, files: Sequence[Path], layout: Layout) -> Contents:
    if layout.labels and not any(matches(layout.labels, below(root, path)) for path in files):
        raise UsageError(
            f'--labels "{layout.labels}" matches no file in {root}: '
            "give a folder that holds both the images and the labels"
        )
    unread, remarks = UnreadFiles(), []
    for path in files:
        if not layout.labels or matches(layout.labels, below(root, path)):
            unread.add_if_unread_type(path)
    images, masks = sort_images(root, list(filter(is_image, files)), layout)
    if not images:
        advice = next(iter(unread.causes.values()), LAYOUT_HINT)
        raise NoImagesError(f"{root}: no images found; {advice}")
    if channels := [image for image in images if case_and_channel(image)[1]]:
        raise UsageError(
            f"{channels[0]} is a further channel of its case, and an image is one grey or RGB "
            'file: join the channels, or take one with --images "{name}_0000.*"'
        )
    if not layout.labels and (passed_over := model_labelled(masks, files)):
        masks = [mask for mask in masks if mask not in passed_over]
        remarks.append(
            f"{len(passed_over)} masks that lesion-segment wrote are not taken as labels, "
            'unless you give --labels "*_segmentation.png"'
        )
    annotations = _annotations(root, files, images, layout, unread)
    index = LabelIndex(root, images, [*_mask_files(masks, masks, files), *annotations], layout)
    # A manifest further down, or one beside patterns, still decides for the images it lists.
    manifests = filter(_is_our_manifest, files)
    stated = {row.image: row for path in manifests for row in read_manifest(path)}
    splits = _splits(
        root, files, [image for image in images if image not in stated], index, remarks
    )
    rows = [
        _without_label(stated[image], index)
        if image in stated
        else ManifestRow(image, None, splits[image])
        for image in images
    ]
    return Contents(rows, index, set(splits), remarks, unread)


def with_label(row: ManifestRow, index: LabelIndex) -> ManifestRow:
    if row.label:
        return row
    found = (index.find(row.image, outlines) for outlines in (True, False))
    label, boxes = (one.source if one else None for one in found)
    return replace(row, label=label, boxes=boxes if boxes != label else None)


def _without_label(row: ManifestRow, index: LabelIndex) -> ManifestRow:
    """The origin is that of the row's own label, or its copy, and a pattern may choose another."""
    is_same = any(label.source == row.label for label in index.labels_of(row.image))
    origin = row.origin if is_same or row.model_checksum else "reviewed"
    return replace(row, label=None, boxes=None, origin=origin)


def _splits(
    root: Path, files: Sequence[Path], images: Sequence[Path], index: LabelIndex, remarks: list[str]
) -> dict[Path, str | None]:
    splits, listed, contested = {}, listed_splits(files, images), []
    for image in images:
        tables = (label for label in index.labels_of(image) if label.is_entry)
        claims = {split_named(label.source.stem) for label in tables} | listed.get(image, set())
        splits[image] = settle([*claims, split_named(*below(root, image).parts[:-1])])
        if len(claims - {None}) > 1:
            contested.append(f"{image} (counts as {splits[image]})")
    if contested:
        remarks.append(f"listed in several splits: {list_some(contested)}")
    return splits


def _is_our_manifest(path: Path) -> bool:
    return path.name == MANIFEST_FILE and is_manifest(path)


def _annotations(
    root: Path, files: Sequence[Path], images: Sequence[Path], layout: Layout, unread: UnreadFiles
) -> Iterator[Annotation]:
    stems = {fold_name(name) for image in images for name in (image.stem, image.name)}
    for path in (path for path in files if path.suffix.lower() in LABEL_SUFFIXES):
        if layout.labels:
            is_wanted = matches(layout.labels, below(root, path))
        else:
            is_wanted = path.suffix.lower() != ".txt" or fold_name(path.stem) in stems
        if is_wanted and not (is_model_table(path) or _is_our_manifest(path)):
            try:
                yield from read_annotations(path)
            except UnreadableFileError as error:
                if not is_class_file(path):
                    unread.add_unless_metadata(path, error)


def _mask_files(
    masks: Sequence[Path], neighbours: Iterable[Path], files: Sequence[Path]
) -> list[MaskFile]:
    """Each with the masks of its further lesions among `neighbours`, and its instances."""
    known, further = set(masks), defaultdict(list)
    for path in neighbours:
        if (first := first_mask(path)) != path and first in known:
            further[first].append(path)
    joined = {path for paths in further.values() for path in paths}
    numbering = {p for p in files if "_instances" in p.name or "SegmentationObject" in p.parts}
    return [
        MaskFile(mask, tuple(further[mask]), instances if instances in numbering else None)
        for mask in masks
        if mask not in joined
        for instances in [instances_file(mask) if numbering else None]
    ]


def _located(rows: Sequence[ManifestRow], root: Path, files: Sequence[Path]) -> list[ManifestRow]:
    """Names match in any letter case, as they did on the computer where they were typed."""
    present, by_name = set(files), {fold_name(str(path)): path for path in files}
    missing = []

    def locate(path: Path) -> Path:
        if path in present or (fold_name(str(path)) not in by_name and path.is_file()):
            return path
        if fold_name(str(path)) not in by_name:
            missing.append(below(root, path))
        return by_name.get(fold_name(str(path)), path)

    located = [
        replace(
            row,
            image=locate(row.image),
            label=row.label and locate(row.label),
            boxes=row.boxes and locate(row.boxes),
        )
        for row in rows
    ]
    if missing:
        raise UsageError(
            f"{root / MANIFEST_FILE} lists files that are not there: "
            f"{list_some(list(dict.fromkeys(missing)))}; correct or remove their rows"
        )
    if len({row.image for row in located}) < len(located):
        counts = Counter(row.image for row in located)
        raise UsageError(f"{root / MANIFEST_FILE} has two rows for {counts.most_common(1)[0][0]}")
    return located


def _read_label(path: Path) -> Sequence[Label]:
    if ending := unread_type(path):
        raise UsageError(explain_unread_type(path, ending))
    if path.suffix.lower() not in LABEL_SUFFIXES:
        raise UsageError(f"{path} is neither a mask image nor in a known label format")
    return read_annotations(path)
