"""`evaluate`, which `lesion-eval` calls."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, get_args

from lesion_core.console import note, progress_bar
from lesion_core.data import Dataset, Labelled, Layout
from lesion_core.data.split_names import split_named
from lesion_core.errors import ImageError, LesionError, UsageError, check_choice, list_some
from lesion_core.metrics.detection import MATCH_IOU
from lesion_core.parallel import each_image
from lesion_core.training.known_images import KnownImages, Use
from lesion_core.types.scale import Scale
from lesion_edge.backends import Backend, RunPrecision
from lesion_edge.evaluation import groups, selection
from lesion_edge.evaluation.checks import doubts_about
from lesion_edge.evaluation.classes import ClassMatch
from lesion_edge.evaluation.csv_file import check_csv_path, write_csv
from lesion_edge.evaluation.evaluation import Evaluation
from lesion_edge.evaluation.predictors import MaskReading, folder_predictor, model_predictor
from lesion_edge.evaluation.prompts import Prompting
from lesion_edge.evaluation.report import check_report_path, write_report
from lesion_edge.evaluation.results import ModelScores
from lesion_edge.evaluation.scoring import Rules, Scorer
from lesion_edge.runs.folder import read_record
from lesion_edge.runs.known_images import known_image_folders
from lesion_edge.segmenter import Segmenter

Model = str | Path | Segmenter
Unlabelled = Literal["stop", "skip", "empty"]


def evaluate(
    data: str | Path,
    model: Model | Sequence[Model] | None = None,
    *,
    masks: str | Path | None = None,
    mask_names: str | None = None,
    split: selection.Split | None = None,
    include_training: bool = False,
    true_boxes: bool = False,
    clicks: int = 0,
    largest: bool = False,
    threshold: float | None = None,
    match_iou: float = MATCH_IOU,
    mm_per_px: float | None = None,
    group_by: str | Sequence[str] | None = None,
    metadata: str | Path | None = None,
    csv: str | Path | None = None,
    report: str | Path | None = None,
    refine: Mapping[str, object] | None = None,
    backend: Backend = "auto",
    precision: RunPrecision | None = None,
    images: str | None = None,
    labels: str | None = None,
    classes: str | Sequence[str] | None = None,
    keep_classes: bool = False,
    unlabelled: Unlabelled = "stop",
) -> Evaluation:
    """Score models, or saved masks, against a data set's labels.

    The keywords are the options of `lesion-eval`. Its notes go to stderr, and into the result.
    """
    options = dict(locals())
    _check(options)
    notes: list[str] = []

    def say(message: str) -> None:
        if message not in notes:
            notes.append(message)
            note(message)

    chosen = tuple(map(str, _listed(classes)))
    dataset = Dataset(Path(data), Layout(images, labels, chosen, unlabelled, None, keep_classes))
    split_name, candidates = selection.images_of(dataset, split, say)
    settings: dict[str, Any] = {"backend": backend, "precision": precision, "refine": refine}
    models: list[Model] = _listed(model) or ([] if masks else ["fast"])
    segmenters = [
        m if isinstance(m, Segmenter) else Segmenter(m, threads=1, **settings) for m in models
    ]
    names = [m.name if isinstance(m, Segmenter) else str(m) for m in models]
    prompting = Prompting(true_boxes, clicks)
    predictors = [
        model_predictor(*each, prompting, threshold) for each in zip(names, segmenters, strict=True)
    ]

    known = [_known_to(p.name, p.model_folder, dataset, say) for p in predictors if p.model_folder]
    if record := masks and read_record(Path(masks)):
        known.append([KnownImages.read(folder) for folder in known_image_folders(record)])
    elif masks:
        known.append([])
    uses, scored = selection.earlier_uses(candidates, known), candidates
    if not include_training:
        everyone = [*names, *[f"the model behind {masks}"] * bool(masks)]
        scored = selection.without_training_images(candidates, everyone, uses, say)

    if masks:
        reading = MaskReading(mask_names, keep_classes or bool(chosen), threshold or 0.5)
        predictors.append(folder_predictor(Path(masks), record or None, dataset, scored, reading))
    if any(len(predictor.classes) > 1 for predictor in predictors):
        dataset = dataset.with_classes_kept()
    items = _labelled(dataset, scored)
    table = Path(metadata) if metadata else None
    groupings = {c: groups.by_column(c, table, dataset, scored) for c in _listed(group_by)}
    scale = None if mm_per_px is None else Scale.given(mm_per_px)
    rules = Rules(
        _are_boxes(items, any(p.given for p in predictors), say), largest, match_iou, scale
    )
    are_chosen = bool(chosen) and "all" not in map(str.casefold, chosen)
    scorers = [
        Scorer(p, ClassMatch.of(p.classes, dataset.classes, are_chosen), rules) for p in predictors
    ]
    results = _score(scorers, items, uses, groupings, say)

    split_name = split_name or split_named(dataset.root.resolve().name)
    left_out = len(candidates) - len(scored)
    evaluation = Evaluation(dataset.root, split_name, results, left_out, _command(options), notes)
    if csv:
        write_csv(Path(csv), evaluation)
    if report:
        write_report(Path(report), evaluation, scorers, items)
    return evaluation


def _listed(value: object) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _check(options: Mapping[str, Any]) -> None:
    check_choice("split", options["split"] or "all", get_args(selection.Split))
    check_choice("unlabelled", options["unlabelled"], get_args(Unlabelled))
    if options["masks"] and (options["true_boxes"] or options["clicks"]):
        raise UsageError("--true-boxes and --clicks apply to models, not to --masks")
    for option, needed in (("mask_names", "masks"), ("metadata", "group_by")):
        if options[option] and not options[needed]:
            raise UsageError(f"{_flag(option)} needs {_flag(needed)}")
    for option in ("threshold", "match_iou"):
        if options[option] is not None and not 0 < options[option] < 1:
            raise UsageError(f"{_flag(option)} lies between 0 and 1, unlike {options[option]}")
    if options["clicks"] < 0:
        raise UsageError("--clicks cannot be negative")
    for option, check in (("csv", check_csv_path), ("report", check_report_path)):
        if options[option]:
            check(Path(options[option]))


def _known_to(name: str, folder: Path, data: Dataset, say: selection.Say) -> list[KnownImages]:
    if known := KnownImages.of_model(folder, [data.root, data.root.resolve().parent]):
        return [known]
    say(f"{name} has no record of its training images: be sure that none of them is scored here")
    return []


def _labelled(data: Dataset, images: Sequence[Path]) -> list[Labelled]:
    labels = {image: data.label_of(image, "masks") for image in images}
    if missing := [image for image, label in labels.items() if not label]:
        raise UsageError(data.explain_unlabelled(missing))
    return [Labelled(image, label) for image, label in labels.items() if label]


def _are_boxes(items: Sequence[Labelled], is_prompted: bool, say: selection.Say) -> bool:
    if not (boxed := [item.image.name for item in items if not item.label.has_outlines]):
        return False
    if is_prompted:
        raise UsageError(
            f"{list_some(boxed, 3)}: labelled with boxes, but prompts are scored on outlines"
        )
    say(f"{len(boxed)} of {len(items)} images have boxes alone, so boxes are scored")
    return True


def _score(
    scorers: Sequence[Scorer],
    items: Sequence[Labelled],
    uses: Sequence[dict[Path, Use]],
    groupings: Mapping[str, groups.Grouping | None],
    say: selection.Say,
) -> list[ModelScores]:
    results = []
    with progress_bar("Scoring", len(items) * len(scorers)) as advance:
        for scorer, seen in zip(scorers, uses, strict=True):
            scores = _score_one(scorer, items, seen, advance, say)
            sizes = groups.by_size({image: each.counts for image, each in scores.images.items()})
            results.append(replace(scores, groupings={c: g or sizes for c, g in groupings.items()}))
    return results


def _score_one(
    scorer: Scorer,
    items: Sequence[Labelled],
    seen: dict[Path, Use],
    advance: Callable[[], None],
    say: selection.Say,
) -> ModelScores:
    predictor = scorer.predictor
    for remark in (*predictor.remarks, *scorer.match.remarks):
        say(f"{predictor.name}: {remark}")
    scores = ModelScores(predictor.name, predictor.description, predictor.given, {}, [], seen)
    for item, outcome in each_image(scorer, items):
        if isinstance(outcome, ImageError):
            scores.failures.append(str(outcome))
            say(f"not scored: {outcome}")
        else:
            scores.images[item.image] = outcome
        advance()
    if not scores.images:
        raise LesionError("no image could be scored")
    for doubt in doubts_about(scores, bool(predictor.model_folder)):
        say(f"warning: {doubt}")
    return scores


def _command(options: Mapping[str, Any]) -> str:
    defaults = {"model": None, **(evaluate.__kwdefaults__ or {})}
    changed = (name for name, default in defaults.items() if options[name] != default)
    words = (word for name in changed for word in _words(_flag(name), options[name]))
    return shlex.join(["lesion-eval", str(options["data"]), *words])


def _words(flag: str, value: Any) -> Iterator[str]:
    values = (
        [f"{k}={v}" for k, v in value.items()] if isinstance(value, Mapping) else _listed(value)
    )
    for each in values:
        yield flag
        if each is not True:
            yield str(each.folder if isinstance(each, Segmenter) else each)


def _flag(keyword: str) -> str:
    return "--class" if keyword == "classes" else f"--{keyword.replace('_', '-')}"
