"""`lesion-bench`."""

import json
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from rich import box
from rich.console import Console
from rich.table import Table
from typer import Exit, Option

from lesion_core.console import command, note, printable, report
from lesion_core.errors import LesionError, UsageError
from lesion_edge.backends import (
    BACKENDS,
    Backend,
    BackendUnavailableError,
    RunPrecision,
    load_runtime,
)
from lesion_edge.bench import Case, measure
from lesion_edge.bundled import bundled_models
from lesion_edge.diagnosis import check_backend, describe_cameras, describe_machine
from lesion_edge.model_files import ModelFiles
from lesion_edge.runs.sources import find_sources
from lesion_edge.segmenter import example_images


@command
def app(
    model: Annotated[
        list[str] | None, Option(help="May repeat.", show_default="every bundled model")
    ] = None,
    backend: Annotated[Backend | None, Option(show_default="all that work")] = None,
    precision: Annotated[RunPrecision | None, Option(show_default="all that are exported")] = None,
    images: Annotated[
        Path | None, Option(help="An image or a folder.", exists=True, show_default="the examples")
    ] = None,
    runs: Annotated[int, Option(min=1, help="Timed images for each row.")] = 100,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    check: Annotated[
        bool,
        Option(
            "--check",
            help="Time nothing: describe this machine, and check each backend against the CPU.",
        ),
    ] = False,
) -> None:
    """Time each stage of each model on this machine, one image after another."""
    paths = [str(s.path) for s in find_sources([images] if images else example_images())]
    if check:
        _check(model or list(bundled_models()), backend, precision, paths, as_json)
        return
    cases = [
        (Case(name, *runtime, paths, runs), files)
        for name in model or bundled_models()
        for files in [ModelFiles.open(name)]
        for runtime in _runtimes(files, backend, precision)
    ]
    results = []
    for case, files in cases:
        about = {"model": case.model, "backend": case.backend, "precision": case.precision}
        try:
            results.append(about | dict(files.spec.cost or {}) | measure(case))
        except LesionError as error:
            note(f"not timed: {', '.join(about.values())}: {error}")
    hardware = describe_machine()
    if as_json:
        print(json.dumps({"hardware": hardware, "runs": runs, "results": results}, indent=2))
    elif results:
        _print_tables(hardware, results)
    if len(results) < len(cases):
        raise Exit(1)


def _runtimes(
    files: ModelFiles, backend: Backend | None, precision: RunPrecision | None
) -> Iterator[tuple[Backend, RunPrecision]]:
    if backend == "auto":
        yield load_runtime(files, backend, precision)[:2]
        return
    precisions: list[RunPrecision] = [precision] if precision else [*files.precisions, "bf16"]
    refusals, tried = [], list(product([backend] if backend else BACKENDS, precisions))
    for runtime in tried:
        try:
            load_runtime(files, *runtime)
            yield runtime
        except BackendUnavailableError as error:
            refusals.append(error)
    if len(refusals) == len(tried):
        raise UsageError(str(refusals[0] if backend else refusals[-1]))


def _check(
    models: list[str],
    backend: Backend | None,
    precision: RunPrecision | None,
    images: list[str],
    as_json: bool,
) -> None:
    for model in models:
        ModelFiles.open(model)  # a mistyped name is no backend's fault
    hardware, cameras = describe_machine(), describe_cameras()
    findings = [
        finding
        for name in ([backend] if backend else BACKENDS)
        for finding in check_backend(name, precision, models, images)
    ]
    if as_json:
        results = [finding._asdict() for finding in findings]
        print(json.dumps({"hardware": hardware | cameras, "results": results}, indent=2))
    else:
        for name, value in (hardware | cameras).items():
            report(f"{name:15} {value}")
        report("")
        for found in findings:
            report(f"{found.backend:9} {found.state:10} {', '.join(found.models)}: {found.detail}")
    if any(found.state == "failed" or (backend and found.state != "ok") for found in findings):
        raise Exit(1)


def _print_tables(hardware: dict[str, object], results: list[dict[str, Any]]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(", ".join(f"{name} {value}" for name, value in hardware.items()))
    stages = Table("ms: median (95%)", box=box.SIMPLE_HEAD, padding=(0, 1))
    whole = Table(
        "", "frames/s", "start-up", "peak memory", "parameters", "GFLOPs", box=box.SIMPLE_HEAD
    )
    for stage in results[0]["stages_ms"]:
        stages.add_column(stage, justify="right")
    for result in results:
        label = printable(f"{result['model']} {result['backend']} {result['precision']}")
        cells = (f"{ms['median']:.1f}\n({ms['p95']:.1f})" for ms in result["stages_ms"].values())
        stages.add_row(label, *cells)
        whole.add_row(
            label,
            f"{result['frames_per_second']:.0f}",
            f"{result['start_up_s']:.2f} s",
            f"{result['peak_memory_mb'] or '?'} MB",
            f"{result.get('parameters', 0) / 1e6:.2f} M",
            f"{result.get('gflops', 0):.2f}",
        )
    console.print(stages, whole)


if __name__ == "__main__":
    app()
