"""`lesion-eval`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from lesion_core import console
from lesion_core.commands import options
from lesion_core.metrics.detection import MATCH_IOU
from lesion_edge.commands.options import BackendOption, PrecisionOption, Refine, parse_settings
from lesion_edge.evaluation.api import evaluate
from lesion_edge.evaluation.selection import Split


@console.command
def app(
    dataset: Annotated[Path, Argument(help="A folder of images, with masks or boxes.")],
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
    split: Annotated[
        Split | None, Option(help="Which to score.", show_default="test, or else val")
    ] = None,
    include_training: Annotated[
        bool, Option("--include-training", help="Also score images that a model was trained on.")
    ] = False,
    true_boxes: Annotated[
        bool, Option("--true-boxes", help="Give each model the references' boxes.")
    ] = False,
    clicks: Annotated[int, Option(help="Simulate this many clicks on each lesion.")] = 0,
    largest: Annotated[
        bool, Option("--largest", help="Score each image's largest lesion alone.")
    ] = False,
    threshold: Annotated[
        float | None, Option(help="The probability above which is lesion.", show_default="0.5")
    ] = None,
    match_iou: Annotated[float, Option(help="The IoU at which a lesion is found.")] = MATCH_IOU,
    mm_per_px: Annotated[
        float | None, Option(help="A pixel's side, for distances in millimetres.")
    ] = None,
    group_by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN|size", help="Also score each group of images; may repeat."),
    ] = None,
    metadata: Annotated[
        Path | None,
        Option(metavar="FILE.csv", help="For --group-by.", show_default="metadata.csv"),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with every image.")] = False,
    csv: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write a row for each model and image.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a page with charts and worst cases.")
    ] = None,
    refine: Refine = None,
    backend: BackendOption = "auto",
    precision: PrecisionOption = None,
    images: options.Images = None,
    labels: options.Labels = None,
    classes: options.Classes = None,
    keep_classes: options.KeepClasses = False,
    unlabelled: options.Unlabelled = "stop",
) -> None:
    """Score models, or saved masks, against references at the references' own size."""
    keywords = {
        name: value for name, value in locals().items() if name not in ("dataset", "as_json")
    }
    keywords["refine"] = parse_settings(refine)
    evaluation = evaluate(dataset, **keywords)
    console.report(json.dumps(evaluation.as_json(), indent=2) if as_json else evaluation)
    if report:
        console.note(f"Wrote {report}; it shows the images, so share it as you would share them")
    if any(scores.failures for scores in evaluation.results):
        raise Exit(1)


if __name__ == "__main__":
    app()
