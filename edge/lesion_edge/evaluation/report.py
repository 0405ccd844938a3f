"""`lesion-eval --report`: one HTML page that needs no other file and runs no script."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import combinations
from pathlib import Path

from lesion_core.data import Labelled
from lesion_core.errors import UsageError
from lesion_core.io.files import write_atomically
from lesion_core.io.images import decode
from lesion_core.metrics import Estimate
from lesion_core.types.geometry import Size
from lesion_core.types.image import resize
from lesion_edge.evaluation.scoring import (
    CLASS_METRICS,
    METRIC_LABELS,
    Evaluation,
    format_score,
    paired_difference,
)
from lesion_edge.overlay import CONFUSED_COLOUR, EXTRA_COLOUR, MISSED_COLOUR, data_url, draw_errors

_WORST, _FIGURE_SIDE = 8, 360
_COMPARED = ("dice", "jaccard", "hd95")
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="generator" content="lesion-eval">
"""
_STYLE = """<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Segmentation scores</title>
<style>
:root { color-scheme: light dark; font-family: system-ui, sans-serif }
body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
table { border-collapse: collapse; display: block; overflow-x: auto }
th, td { padding: .4rem .9rem; border-bottom: 1px solid #8884; text-align: left }
small { opacity: .7 }
.cases { display: grid; grid-template-columns: repeat(auto-fill, minmax(15rem, 1fr)); gap: 1rem }
figure { margin: 0 } img { width: 100%; border-radius: 6px }
</style>
"""


def check_report_path(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError("--report takes a name that ends in .html")
    if path.exists() and not path.read_bytes().startswith(_HEAD.encode()):
        raise UsageError(f"{path} is not an earlier report, so it will not be replaced")


def write_report(
    path: Path, evaluations: Sequence[Evaluation], items: Sequence[Labelled], true_boxes: bool
) -> None:
    by_image = {item.image: item for item in items}
    parts = [
        f"<h1>Segmentation scores</h1><p>{len(items)} images"
        f"{', given the true boxes' if true_boxes else ''}.</p>",
        "<h2>Per-image means</h2><p>With 95% bootstrap intervals.</p>",
        _means(evaluations),
        *_differences(evaluations),
        *(_per_class(evaluation) for evaluation in evaluations if evaluation.per_class),
    ]
    for evaluation in evaluations:
        worst = sorted(evaluation.scores, key=evaluation.jaccard)
        figures = "".join(_figure(evaluation, by_image[image]) for image in worst[:_WORST])
        pink = f' <b style="color:rgb{CONFUSED_COLOUR}">Pink</b> has the wrong class.'
        confused = pink if evaluation.per_class else ""
        parts += [
            f"<h2>Worst cases: {escape(evaluation.name)}</h2>",
            f'<p><b style="color:rgb{MISSED_COLOUR}">Blue</b> was missed, and '
            f'<b style="color:rgb{EXTRA_COLOUR}">orange</b> is extra.{confused}</p>',
            f'<div class="cases">{figures}</div>',
            *(f"<p>Not scored: {escape(str(failure))}</p>" for failure in evaluation.failures),
        ]
    write_atomically(path, (_HEAD + _STYLE + "\n".join(parts)).encode(errors="replace"))


def _means(evaluations: Sequence[Evaluation]) -> str:
    means = [evaluation.means for evaluation in evaluations]
    rows = [[label, *(_estimate(m, of[m]) for of in means)] for m, label in METRIC_LABELS.items()]
    rows += [
        ["Dice of all pixels, pooled", *(f"{e.pooled.ratios()['dice']:.3f}" for e in evaluations)],
        ["Images scored", *(str(len(e.scores)) for e in evaluations)],
        ["With no lesion outlined", *(str(e.empty_predictions) for e in evaluations)],
    ]
    return _table(["", *(escape(evaluation.name) for evaluation in evaluations)], rows)


def _per_class(evaluation: Evaluation) -> str:
    rows = [
        [
            escape(each.name),
            str(scores.images),
            *(_estimate(metric, scores.means[metric]) for metric in CLASS_METRICS),
            f"{scores.pooled['dice']:.3f}",
        ]
        for each, scores in evaluation.per_class.items()
    ]
    rows.append(["Mean", "", *("" for _ in CLASS_METRICS), f"{evaluation.mean_class_dice:.3f}"])
    header = ["Class", "Images", *(METRIC_LABELS[m] for m in CLASS_METRICS), "Pooled Dice"]
    return (
        f"<h2>By class: {escape(evaluation.name)}</h2><p>Per-image means are over the images "
        f"whose reference or prediction holds the class.</p>{_table(header, rows)}"
    )


def _differences(evaluations: Sequence[Evaluation]) -> list[str]:
    rows = [
        [
            f"{escape(second.name)} minus {escape(first.name)}",
            *(_estimate(m, paired_difference(first, second, m), "+") for m in _COMPARED),
        ]
        for first, second in combinations(evaluations, 2)
        if first.scores.keys() & second.scores.keys()
    ]
    heading = (
        "<h2>Paired differences</h2><p>Image by image. "
        "Where an interval holds 0, these images do not show a difference.</p>"
    )
    return [heading, _table(["", *(METRIC_LABELS[m] for m in _COMPARED)], rows)] if rows else []


def _estimate(metric: str, estimate: Estimate, sign: str = "") -> str:
    mean, low, high = (format_score(metric, value, sign) for value in estimate)
    return f"{mean} <small>({low} to {high})</small>"


def _table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f"<table><tr>{''.join(f'<th>{cell}</th>' for cell in header)}</tr>{body}</table>"


def _figure(evaluation: Evaluation, item: Labelled) -> str:
    reference, image = item.label_map(), decode(item.image, Size(_FIGURE_SIDE, _FIGURE_SIDE))
    pixels = resize(image.rgb().pixels, image.scale.undistorted(image.size).within(_FIGURE_SIDE))
    predicted = evaluation.predict(item.image, reference)
    mask = predicted.mask if reference.ignored is None else predicted.mask & ~reference.ignored
    confused = mask & reference.mask & (predicted.classes != reference.classes)
    drawn = draw_errors(pixels, mask, reference.mask, confused if evaluation.per_class else None)
    caption = f"{escape(item.image.name)}: Jaccard {evaluation.jaccard(item.image):.3f}"
    return (
        f'<figure><img alt="" src="{data_url(drawn)}"><figcaption>{caption}</figcaption></figure>'
    )
