"""The tables of scores, which the terminal, a notebook and the report all show."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import NamedTuple

from rich.cells import cell_len

from lesion_core.metrics import Estimate
from lesion_edge.evaluation.results import Difference, ModelScores
from lesion_edge.evaluation.scoring import CLASS_METRICS

METRIC_LABELS = {
    "dice": "Dice (F1)",
    "jaccard": "Jaccard (IoU)",
    "box_dice": "Dice of boxes",
    "box_jaccard": "Jaccard of boxes",
    "thresholded_jaccard": "Thresholded Jaccard",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "accuracy": "Accuracy",
    "assd": "ASSD, pixels",
    "hd95": "HD95, pixels",
    "assd_mm": "ASSD, mm",
    "hd95_mm": "HD95, mm",
}
_DECIMALS = {"assd": 1, "hd95": 1, "assd_mm": 2, "hd95_mm": 2}
_COMPARED = ("dice", "jaccard", "box_dice", "box_jaccard", "hd95", "hd95_mm")


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str = ""


def of_model(scores: ModelScores, split: str | None) -> Iterator[Table]:
    yield _means(scores, split)
    lesions = scores.lesions
    counts = [str(count) for count in (lesions.found, lesions.missed, lesions.false)]
    yield Table(
        "",
        ["", "Found", "Missed", "False", "Precision", "Recall", "F1"],
        [["Lesions", *counts, *(f"{ratio:.3f}" for ratio in lesions.ratios().values())]],
    )
    if scores.per_class:
        yield _per_class(scores)
    for column, groups in scores.groups.items():
        yield _per_group(column, groups, main_metric(scores))


def of_comparison(
    results: Sequence[ModelScores], differences: Sequence[Difference]
) -> Iterator[Table]:
    if differences:
        metrics = [metric for metric in _shown(results[0]) if metric in _COMPARED]
        rows = [
            [f"{second} minus {first}", *(_estimate(m, means.get(m), "+") for m in metrics)]
            for first, second, means in differences
        ]
        caption = "Image by image. Where an interval holds 0, these images show no difference."
        yield Table(
            "Paired differences", ["", *map(METRIC_LABELS.__getitem__, metrics)], rows, caption
        )


def main_metric(scores: ModelScores) -> str:
    return "dice" if "dice" in scores.values else "box_dice"


def as_text(tables: Iterable[Table]) -> str:
    """Never wrapped, so that a row stays a line in a log."""
    blocks = []
    for title, header, rows, caption in tables:
        widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]
        lines = (
            "  ".join(
                c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True)
            ).rstrip()
            for row in (header, *rows)
        )
        blocks.append("\n".join(filter(None, [title, caption, *lines])))
    return "\n\n".join(blocks)


def as_html(tables: Iterable[Table]) -> str:
    def row_of(tag: str, cells: list[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    return "\n".join(
        f"{title and f'<h3>{escape(title)}</h3>'}{caption and f'<p>{escape(caption)}</p>'}"
        f"<table>{row_of('th', header)}{''.join(row_of('td', row) for row in rows)}</table>"
        for title, header, rows, caption in tables
    )


def _means(scores: ModelScores, split: str | None) -> Table:
    count, rows = len(scores.images), []
    pooled, medians, deviations = scores.pooled, scores.medians, scores.deviations
    for metric in _shown(scores):
        label, having = METRIC_LABELS[metric], len(scores.values[metric])
        mean, low, high = (_number(metric, value) for value in scores.means[metric])
        others = (_number(metric, of.get(metric)) for of in (pooled, medians, deviations))
        label += f" ({having} images)" if having < count else ""
        rows.append([label, mean, f"{low} to {high}", *others])
    title = (
        f"{scores.name}{scores.given and f', given {scores.given}'}: "
        f"{count} images, {scores.empty_predictions} with no lesion outlined"
    )
    header = ["", "Per-image mean", "95% interval", "Pooled pixels", "Median", "SD"]
    return Table(title, header, rows, _standing(scores, split))


def _standing(scores: ModelScores, split: str | None) -> str:
    """Says whenever the scores are not those of a test."""
    training, validation = scores.count_seen("training"), scores.count_seen("validation")
    if training:
        return f"Not a test: it was trained on {training} of these images."
    if validation == len(scores.images):
        return "Not a test: this is its validation set, on which it was chosen."
    if validation:
        return f"Not a clean test: {validation} of these are its validation images."
    kind = {"val": "validation", "train": "training"}.get(split or "")
    return f"This is the data's {kind} set." if kind else ""


def _shown(scores: ModelScores) -> list[str]:
    """Pixels give way to millimetres when every image has a scale."""
    values, count = scores.values, len(scores.images)
    return [m for m in METRIC_LABELS if m in values and len(values.get(f"{m}_mm", ())) < count]


def _per_class(scores: ModelScores) -> Table:
    rows = [
        [
            each.name,
            str(images),
            *(_estimate(metric, means[metric]) for metric in CLASS_METRICS),
            f"{pooled['dice']:.3f}",
        ]
        for each, (images, means, pooled) in scores.per_class.items()
    ]
    rows.append(["Mean", "", *("" for _ in CLASS_METRICS), f"{scores.mean_class_dice:.3f}"])
    prefix = main_metric(scores).removesuffix("dice")
    header = ["Class", "Images", *(METRIC_LABELS[prefix + m] for m in CLASS_METRICS), "Pooled Dice"]
    return Table("", header, rows)


def _per_group(column: str, groups: dict[str, ModelScores], metric: str) -> Table:
    rows = [
        [
            name,
            str(len(group.images)),
            _estimate(metric, group.means[metric]),
            *(_number(metric, of[metric]) for of in (group.medians, group.deviations)),
            *(f"{group.lesions.ratios()[ratio]:.3f}" for ratio in ("precision", "recall")),
        ]
        for name, group in groups.items()
    ]
    header = [column, "Images", METRIC_LABELS[metric], "Median", "SD", "Precision", "Recall"]
    return Table("", header, rows)


def _estimate(metric: str, estimate: Estimate | None, sign: str = "") -> str:
    if not estimate:
        return ""
    return "{} ({} to {})".format(*(_number(metric, value, sign) for value in estimate))


def _number(metric: str, value: float | None, sign: str = "") -> str:
    return "" if value is None else f"{value:{sign}.{_DECIMALS.get(metric, 3)}f}"
