"""`lesion-export`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from lesion_core.console import command, note
from lesion_core.spec.model import Precision
from lesion_edge.bundled import bundled_models
from lesion_export.api import export


@command
def app(
    model: Annotated[
        str | None,
        Argument(
            help="A training run, a model folder or a bundled model.",
            show_default="with --trt or --precision, every bundled model",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            help="Write a folder with the model alone.", show_default="in place", file_okay=False
        ),
    ] = None,
    precision: Annotated[
        Precision | None, Option(help="Add this one.", show_default="fp32; with --trt, fp16")
    ] = None,
    trt: Annotated[bool, Option("--trt", help="Build TensorRT engines for this GPU.")] = False,
    images: Annotated[
        Path | None,
        Option(
            help="Images with lesions, to check on and to calibrate INT8 on.",
            show_default="the run's validation images, and the examples",
            exists=True,
            file_okay=False,
        ),
    ] = None,
    standalone: Annotated[
        Path | None,
        Option(help="Write one ONNX file, from an image of any size to its mask.", dir_okay=False),
    ] = None,
    web: Annotated[
        Path | None,
        Option(help="Write a static page that runs on the visitor's own device.", file_okay=False),
    ] = None,
) -> None:
    """Compile a model to static ONNX, or to TensorRT. What fails its check is not kept."""
    if not model and (out or standalone or web or (precision in (None, "fp32") and not trt)):
        raise BadParameter("name the model to export")
    for name in [model] if model else bundled_models():
        export(
            name, out, precision=precision, trt=trt, images=images, standalone=standalone, web=web
        )
    chosen = f" --model {shlex.quote(str(out or model))}" if model else ""
    if web:
        note(f"Next: python -m http.server --bind 127.0.0.1 --directory {shlex.quote(str(web))}")
    elif not standalone:
        note(f"Next: lesion-segment IMAGES{chosen}")


if __name__ == "__main__":
    app()
