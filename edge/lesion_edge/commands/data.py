"""`lesion-data`."""

from collections import Counter
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Exit, Option

from lesion_core.commands import options
from lesion_core.console import commands, note, progress_bar, report
from lesion_core.data import Dataset, Layout, converting, downloading
from lesion_core.data.assigning import assign_splits
from lesion_core.data.checking import check_dataset
from lesion_core.data.contact_sheet import contact_sheet
from lesion_core.data.discovery import NoImagesError
from lesion_core.data.manifest import MANIFEST_FILE, is_manifest, write_manifest
from lesion_core.data.outlining import has_plain_boxes
from lesion_core.data.photos import is_contact_sheet
from lesion_core.errors import ImageError, UsageError
from lesion_core.io.files import write_atomically
from lesion_core.io.labels.formats import BOX_FORMATS
from lesion_core.types.label_map import LESION
from lesion_edge.runs.folder import read_record
from lesion_edge.runs.labels import labels_of
from lesion_edge.segmenter import Segmenter


def check(
    dataset: Annotated[Path, Argument(help="A folder of images and labels.")],
    sheet: Annotated[
        Path | None, Option(metavar="FILE.png", help="Draw the labels on a contact sheet.")
    ] = None,
    images: options.Images = None,
    labels: options.Labels = None,
    classes: options.Classes = None,
    keep_classes: options.KeepClasses = False,
    unlabelled: options.Unlabelled = "stop",
    patient: options.Patient = None,
) -> None:
    """Read every image and label, and say what is there and what is wrong."""
    if sheet and (
        sheet.suffix.lower() != ".png" or (sheet.exists() and not is_contact_sheet(sheet))
    ):
        raise UsageError(
            "--sheet takes a name that ends in .png, and replaces only an earlier sheet"
        )
    if sheet and dataset.resolve() in sheet.resolve().parents and sheet.name != "sheet.png":
        raise UsageError("in the data set's own folder, call it sheet.png, or it counts as a photo")
    layout = Layout(images, labels, tuple(classes or ()), unlabelled, patient, keep_classes)
    findings = check_dataset(data := Dataset(dataset, layout))
    for prefix, lines in (
        ("", findings.summary),
        ("note: ", findings.remarks),
        ("fault: ", findings.faults),
    ):
        for line in lines:
            report(prefix + line)
    if sheet and findings.items:
        write_atomically(sheet, contact_sheet(findings.items, data.classes))
    note(f"Wrote {sheet}" if sheet and findings.items else "To see the labels: --sheet sheet.png")
    if findings.faults:
        raise Exit(1)


def split(
    dataset: Annotated[Path, Argument(help="A folder of images and labels.")],
    test_fraction: Annotated[
        float, Option(min=0, max=0.9, help="Of the images, if the data set has no test split.")
    ] = 0.2,
    seed: Annotated[int, Option(min=0, help="Fixes the draw.")] = 0,
    add: Annotated[
        bool, Option("--add", help="Add the images that an existing manifest does not list.")
    ] = False,
    images: options.Images = None,
    labels: options.Labels = None,
    classes: options.Classes = None,
    unlabelled: options.Unlabelled = "stop",
    patient: options.Patient = None,
) -> None:
    """Write manifest.csv: each image's label, split and patient, with duplicates dropped."""
    path = dataset / MANIFEST_FILE
    if path.exists() and not is_manifest(path):
        raise UsageError(f"{path} is a table of another kind, and would be replaced: rename it")
    if path.exists() and (images or labels) and not add:
        raise UsageError(f"{path} already says which files there are: give --add, or delete it")
    layout = Layout(images, labels, tuple(classes or ["all"]), unlabelled, patient)
    data = Dataset(dataset, layout, add_unlisted=add)
    write_manifest(path, rows := assign_splits(data, test_fraction, seed, note))
    counts = Counter(row.split or "unlabelled" for row in rows)
    report(f"{path}: {', '.join(f'{count} {name}' for name, count in counts.items())}")


def convert(
    source: Annotated[Path, Argument(help="A data set, or the results of lesion-segment.")],
    to: Annotated[
        Literal["masks", "coco", "labelme", "via", "yolo", "voc", "csv"],
        Option(help="voc and csv hold boxes only.", case_sensitive=False),
    ],
    out: Annotated[Path, Option(help="A new folder, for the labels and copies of the images.")],
    boxes: Annotated[bool, Option("--boxes", help="Write boxes in place of outlines.")] = False,
    tolerance: Annotated[
        float | None,
        Option(
            min=0,
            max=5,
            metavar="PERCENT",
            help="How far a polygon may stray, of its lesion's diagonal.",
            show_default="0.1, or 0.5 for a model's masks",
        ),
    ] = None,
    images: options.Images = None,
    labels: options.Labels = None,
    classes: options.Classes = None,
    keep_classes: options.KeepClasses = False,
    unlabelled: options.Unlabelled = "stop",
) -> None:
    """Write a data set's labels, or a model's outlines, in another format.

    With --to masks, the prompt model outlines each box.
    """
    if tolerance is not None and not tolerance >= 0:
        raise BadParameter("--tolerance is a number from 0 to 5")
    if boxes and to == "masks":
        raise BadParameter("masks hold outlines: with --boxes, choose another format")
    boxes, data = boxes or to in BOX_FORMATS, None
    record = read_record(source)
    with suppress(NoImagesError) if record else nullcontext():
        layout = Layout(images, labels, tuple(classes or ()), unlabelled, None, keep_classes)
        data = Dataset(source, layout)
    if record and not (data and data.has_labels):
        note("Converting a model's masks")
        results, kept, unusable = labels_of(record)
        placed = converting.items_of_results(results)
        kept = kept if len(kept) > 1 else (LESION,)
    else:
        assert data, "a folder with no results and no images was refused"
        placed, kept = converting.items_of_dataset(data, boxes), data.classes
        unusable = [ImageError("it cannot be read", folder) for folder in data.unreadable_folders]
    outliner = None
    if to == "masks" and (boxed := sum(has_plain_boxes(entry.item) for entry in placed)):
        note(f"Outlining the boxes of {boxed} images with prompt: their masks are model-labelled")
        outliner = Segmenter("prompt", threads=1)
    fraction = None if tolerance is None else tolerance / 100
    target = converting.Target(to, boxes, kept, fraction, bool(data and data.has_manifest))
    with progress_bar("Converting", len(placed)) as advance:
        failures = converting.convert(placed, target, out, advance, outliner)
    for failure in unusable + failures:
        note(f"skipped {failure}")
    report(f"{out}: {len(placed) - len(failures)} images, with labels as {to}")
    if unusable or failures:
        raise Exit(1)


def download(
    name: Annotated[Literal["isic2016", "isic2017", "isic2018"], Argument(case_sensitive=False)],
    out: Annotated[Path | None, Option(show_default="its name", file_okay=False)] = None,
    split: Annotated[
        list[str] | None, Option(help="train, val or test; may repeat.", show_default="all")
    ] = None,
    base_url: Annotated[str, Option(help="For a mirror.")] = downloading.BASE_URL,
) -> None:
    """Fetch an official ISIC challenge's images and masks. It continues where it was stopped."""
    for folder in downloading.download(int(name[-4:]), split or [], out or Path(name), base_url):
        report(folder)
    note("The archives' own files give their licence, and whom to credit.")


app = commands(
    check, split, convert, download, help="Check, split, convert and download data sets."
)

if __name__ == "__main__":
    app()
