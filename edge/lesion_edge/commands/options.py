"""Options that several commands share."""

from typing import Annotated

from typer import BadParameter, Option

from lesion_edge.backends import Backend, RunPrecision

BackendOption = Annotated[
    Backend, Option(help="auto takes the first that works of tensorrt, cuda and cpu.")
]
PrecisionOption = Annotated[
    RunPrecision | None,
    Option(help="One that was exported, or bf16 on openvino.", show_default="the fastest"),
]
Refine = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE", help="Change a weak model's refinement; may repeat."),
]


def parse_settings(assignments: list[str] | None) -> dict[str, str]:
    if any("=" not in assignment for assignment in assignments or []):
        raise BadParameter("--refine takes NAME=VALUE, such as start=rectangle")
    return dict(assignment.split("=", 1) for assignment in assignments or [])
