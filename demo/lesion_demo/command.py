"""`lesion-demo`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from lesion_demo import GRACE_SECONDS
from lesion_edge.commands import command, needs_extra, note, report


@command
def app(
    host: Annotated[str, Option(help="0.0.0.0 lets other computers in.")] = "127.0.0.1",
    port: Annotated[
        int | None, Option(min=1, max=65535, show_default="7860, or the next free")
    ] = None,
    model: Annotated[list[Path] | None, Option(help="Add an exported model; may repeat.")] = None,
    examples: Annotated[
        Path | None, Option(help="Add this folder's images.", exists=True, file_okay=False)
    ] = None,
    browser: Annotated[bool, Option("--open", help="Open the page in a browser.")] = False,
    grace: Annotated[
        int, Option(min=1, metavar="SECONDS", help="Keep a silent page's files for this long.")
    ] = GRACE_SECONDS,
    stage_space: Annotated[
        Path | None, Option(help="Write a Hugging Face Space here, and do not serve.")
    ] = None,
    label: Annotated[
        Path | None, Option(help="Label this folder's photos.", exists=True, file_okay=False)
    ] = None,
    out: Annotated[
        Path | None, Option(help="The data set that --label writes or continues.", file_okay=False)
    ] = None,
    train_options: Annotated[
        str, Option(metavar="TEXT", help="For lesion-train, when --label trains: '--epochs 20'.")
    ] = "",
) -> None:
    """Show every method side by side in the browser, or label photos there."""
    if bool(label) != bool(out) or (train_options and not label) or (label and stage_space):
        raise BadParameter("to label, give --label PHOTOS --out DATASET, and no --stage-space")
    try:
        options = shlex.split(train_options)
    except ValueError as error:
        raise BadParameter(f"--train-options: {error}") from None
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    with needs_extra("demo"):
        from lesion_demo import server, staging
        from lesion_demo.labelling import LabelTask

    if stage_space:
        staging.stage_space(stage_space, model or [], examples)
        report(stage_space)
        note("Next: hf repos create USER/SPACE --repo-type space --space-sdk gradio")
        note(f"Then: hf upload USER/SPACE {shlex.quote(str(stage_space))} . --repo-type space")
    else:
        task = LabelTask(label, out, options) if label and out else None
        server.serve(host, port, model or [], examples, browser, grace, task)


if __name__ == "__main__":
    app()
