"""The options that describe a data set, for every command that reads one."""

from typing import Annotated, Literal

from typer import Option

_PANEL = "Data set"

Images = Annotated[
    str | None,
    Option(metavar="PATTERN", help='Such as "scans/{name}.tif".', rich_help_panel=_PANEL),
]
Labels = Annotated[
    str | None,
    Option(metavar="PATTERN", help='Such as "{name}_gt.png" or "*.json".', rich_help_panel=_PANEL),
]
Classes = Annotated[
    list[str] | None,
    Option(
        "--class",
        metavar="CLASS",
        help="A class that is lesion: a name, value or colour, or all; may repeat. "
        "1=fibrin names it too.",
        rich_help_panel=_PANEL,
    ),
]
KeepClasses = Annotated[
    bool,
    Option("--keep-classes", help="Keep the classes apart, not merged.", rich_help_panel=_PANEL),
]
Unlabelled = Annotated[
    Literal["stop", "skip", "empty"],
    Option(help="What to do about an image with no label.", rich_help_panel=_PANEL),
]
Patient = Annotated[
    str | None,
    Option(metavar="PATTERN", help='Who an image is of: "{name}_*".', rich_help_panel=_PANEL),
]
