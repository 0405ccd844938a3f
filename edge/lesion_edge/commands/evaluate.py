"""`lesion-eval`."""

import json
from pathlib import Path
from typing import Annotated

from rich import box
from rich.console import Console
from rich.table import Table
from typer import Argument, BadParameter, Exit, Option

from lesion_core.commands import options
from lesion_core.console import command, note, printable, progress_bar
from lesion_core.data import Dataset, Layout
from lesion_core.errors import LesionError, UsageError
from lesion_edge.commands.options import BackendOption, PrecisionOption, Refine, parse_settings
from lesion_edge.evaluation.classes import ClassMatch
from lesion_edge.evaluation.predictors import folder_predictor, model_predictor
from lesion_edge.evaluation.report import check_report_path, write_report
from lesion_edge.evaluation.scoring import (
    CLASS_METRICS,
    METRIC_LABELS,
    Evaluation,
    evaluate,
    format_score,
)
from lesion_edge.segmenter import Segmenter


@command
def app(
    dataset: Annotated[Path, Argument(help="A folder of images and reference masks.")],
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|DIR",
            help="A bundled model or model folder; may repeat.",
            show_default="fast",
        ),
    ] = None,
    masks: Annotated[
        Path | None, Option(metavar="DIR", help="Score this folder of predicted masks.")
    ] = None,
    mask_names: Annotated[
        str | None,
        Option(metavar="PATTERN", help='Which files in --masks, such as "{name}_pred.png".'),
    ] = None,
    true_boxes: Annotated[
        bool, Option("--true-boxes", help="Give each model the references' boxes.")
    ] = False,
    refine: Refine = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with every image.")] = False,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a page with the worst cases.")
    ] = None,
    backend: BackendOption = "auto",
    precision: PrecisionOption = None,
    images: options.Images = None,
    labels: options.Labels = None,
    classes: options.Classes = None,
    keep_classes: options.KeepClasses = False,
    unlabelled: options.Unlabelled = "stop",
) -> None:
    """Score models, or saved masks, against reference masks at the references' own size."""
    if true_boxes and masks:
        raise BadParameter("--true-boxes applies to models, not to --masks")
    if mask_names and not masks:
        raise BadParameter("--mask-names needs --masks")
    if report:
        check_report_path(report)
    layout = Layout(images, labels, tuple(classes or ()), unlabelled, keep_classes=keep_classes)
    data = Dataset(dataset, layout)
    split = _split_to_score(data)
    scored = _images_to_score(data, split)
    predictors = []
    for name in model or ([] if masks else ["fast"]):
        segmenter = Segmenter(
            name, backend=backend, precision=precision, threads=1, refine=parse_settings(refine)
        )
        predictors.append(model_predictor(name, segmenter, true_boxes))
    if masks:
        by_class, declared = keep_classes or bool(classes), data.declared_classes
        predictors.append(folder_predictor(masks, scored, mask_names, by_class, declared))
    if any(len(predictor.classes) > 1 for predictor in predictors):
        data = data.with_classes_kept()
    items = [item for item in data.labelled(split) if data.origin_of(item.image) == "reviewed"]
    are_chosen = bool(classes) and "all" not in map(str.casefold, layout.classes)
    matches = [ClassMatch.of(each.classes, data.classes, are_chosen) for each in predictors]
    for predictor, match in zip(predictors, matches, strict=True):
        for remark in match.remarks:
            note(f"{predictor.name}: {remark}")

    with progress_bar("Scoring", len(items) * len(predictors)) as advance:
        evaluations = [
            evaluate(*each, items, advance) for each in zip(predictors, matches, strict=True)
        ]
    failures = [failure for evaluation in evaluations for failure in evaluation.failures]
    for failure in dict.fromkeys(map(str, failures)):
        note(f"not scored: {failure}")
    if not all(evaluation.scores for evaluation in evaluations):
        raise LesionError("no image could be scored")
    if as_json:
        results = [evaluation.as_json() for evaluation in evaluations]
        print(json.dumps({"true_boxes": true_boxes, "results": results}, indent=2))
    else:
        for evaluation in evaluations:
            _print_table(evaluation, true_boxes)
    if report:
        write_report(report, evaluations, items, true_boxes)
        note(f"Wrote {report}; it shows the images, so share it as you would share them")
    if failures:
        raise Exit(1)


def _split_to_score(dataset: Dataset) -> str | None:
    if len(dataset.splits) == 1:
        return dataset.splits[0]
    for split in ("test", "val"):
        if split in dataset.splits:
            note(f"Scoring the {split} split of {dataset.root}")
            return split
    raise UsageError(f"{dataset.root} has no test or val split: name the folder to score")


def _images_to_score(dataset: Dataset, split: str | None) -> list[Path]:
    """Found without reading their labels, since the predictions decide if classes are kept."""
    for omission in dataset.omissions():
        note(omission)
    images = dataset.images[split]
    takes_all = dataset.layout.unlabelled == "empty" and dataset.has_labels
    if not (labelled := [i for i in images if takes_all or dataset.index.find(i, outlines=True)]):
        raise UsageError(dataset.explain_unlabelled(images))
    if not (reviewed := [image for image in labelled if dataset.origin_of(image) == "reviewed"]):
        raise UsageError(f"every label to score in {dataset.root} is model-labelled")
    if len(reviewed) < len(labelled):
        note(f"Leaving out {len(labelled) - len(reviewed)} model-labelled images")
    return reviewed


def _print_table(evaluation: Evaluation, true_boxes: bool) -> None:
    table = Table("", "Per-image mean", "95% interval", "Pooled pixels", box=box.SIMPLE_HEAD)
    means, pooled = evaluation.means, evaluation.pooled.ratios()
    for metric, label in METRIC_LABELS.items():
        mean, low, high = (format_score(metric, value) for value in means[metric])
        table.add_row(
            label, mean, f"{low} to {high}", f"{pooled[metric]:.3f}" if metric in pooled else ""
        )
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(
        f"{printable(evaluation.name)}{', given the true boxes' if true_boxes else ''}: "
        f"{len(evaluation.scores)} images, {evaluation.empty_predictions} with no lesion outlined",
        style="bold",
        soft_wrap=True,
    )
    console.print(table)
    if evaluation.per_class:
        console.print(_class_table(evaluation))


def _class_table(evaluation: Evaluation) -> Table:
    means = (f"Mean {METRIC_LABELS[metric]}" for metric in CLASS_METRICS)
    table = Table("Class", "Images", *means, "Pooled Dice", box=box.SIMPLE_HEAD)
    for each, scores in evaluation.per_class.items():
        cells = (f"{scores.means[metric].mean:.3f}" for metric in CLASS_METRICS)
        table.add_row(
            printable(each.name), str(scores.images), *cells, f"{scores.pooled['dice']:.3f}"
        )
    table.add_row("Mean", "", *("" for _ in CLASS_METRICS), f"{evaluation.mean_class_dice:.3f}")
    return table


if __name__ == "__main__":
    app()
