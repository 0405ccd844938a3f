"""`lesion-eval --report`: one HTML page that needs no other file and runs no script."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path

from lesion_core.data import Labelled
from lesion_core.errors import UsageError
from lesion_core.io.files import write_atomically
from lesion_core.io.labels.masks import class_colour
from lesion_edge.evaluation.charts import charts, legend
from lesion_edge.evaluation.evaluation import Evaluation
from lesion_edge.evaluation.figures import PREDICTION_COLOUR, REFERENCE_COLOUR, draw_case
from lesion_edge.evaluation.results import ModelScores
from lesion_edge.evaluation.scoring import Scorer
from lesion_edge.overlay import data_url

_WORST = 8
_SPLIT_NAMES = {"train": "training", "val": "validation", None: "the data has none"}
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="generator" content="lesion-eval">
"""
_STYLE = """<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Segmentation scores</title>
<style>
:root { color-scheme: light dark; font-family: system-ui, sans-serif }
body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
table { border-collapse: collapse; display: block; overflow-x: auto; margin-bottom: 1.5rem }
th, td { padding: .4rem .9rem; border-bottom: 1px solid #8884; text-align: left; white-space: pre }
dl { display: grid; grid-template-columns: fit-content(30%) 1fr; gap: .3rem 1.5rem }
dt { font-weight: bold } dd { margin: 0 }
.grid { display: grid; grid-template-columns: repeat(auto-fill, minmax(16rem, 1fr)); gap: 1rem }
.wide { grid-template-columns: repeat(auto-fill, minmax(21rem, 1fr)) }
figure { margin: 0 } img { width: 100%; border-radius: 6px }
</style>
"""


def check_report_path(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError("--report takes a name that ends in .html")
    if path.exists() and not path.read_bytes().startswith(_HEAD.encode()):
        raise UsageError(f"{path} is not an earlier report, so it will not be replaced")


def write_report(
    path: Path, evaluation: Evaluation, scorers: Sequence[Scorer], items: Sequence[Labelled]
) -> None:
    results, by_image = evaluation.results, {item.image: item for item in items}
    facts = [
        ("Data", f"{evaluation.data}, {len(items)} images"),
        ("Split", _SPLIT_NAMES.get(evaluation.split, evaluation.split)),
        *((each.name, each.description) for each in results),
        ("Version", f"lesion-toolkit {evaluation.version}"),
        ("Command", evaluation.command),
        *(("Note", note) for note in evaluation.notes),
    ]
    parts = [
        "<h1>Segmentation scores</h1><dl>",
        *(f"<dt>{escape(name)}</dt><dd>{escape(str(fact))}</dd>" for name, fact in facts),
        "</dl><h2>Scores</h2><p>Intervals are 95% bootstrap intervals over images. A lesion is "
        f"found at an IoU of {scorers[0].rules.match_iou:g} or more.</p>",
        evaluation._repr_html_(),
        f"<h2>Image by image</h2><p>{legend(results)}</p>",
        f'<div class="grid wide">{"".join(charts(results))}</div>',
    ]
    for scores, scorer in zip(results, scorers, strict=True):
        parts += _worst_cases(scores, scorer, by_image)
    write_atomically(path, (_HEAD + _STYLE + "\n".join(parts)).encode(errors="replace"))


def _worst_cases(
    scores: ModelScores, scorer: Scorer, items: Mapping[Path, Labelled]
) -> Iterator[str]:
    by_class = bool(scores.per_class)
    colours = {each.name: class_colour(each.value) for each in scores.per_class} or {
        "reference": REFERENCE_COLOUR,
        "prediction": PREDICTION_COLOUR,
    }
    key = " &nbsp; ".join(f'<b style="color:rgb{c}">━</b> {escape(n)}' for n, c in colours.items())
    sides = "The reference is on the left, and the prediction on the right. " * by_class
    yield f"<h2>Worst cases: {escape(scores.name)}</h2><p>{sides}{key}</p>"
    yield f'<div class="grid{" wide" * by_class}">'
    for image in sorted(scores.images, key=lambda image: scores.images[image].jaccard)[:_WORST]:
        drawn = draw_case(image, *scorer.sides(items[image])[:2], by_class)
        yield (
            f'<figure><img alt="" src="{data_url(drawn)}"><figcaption>{escape(image.name)}: '
            f"Jaccard {scores.images[image].jaccard:.3f}</figcaption></figure>"
        )
    yield "</div>"
