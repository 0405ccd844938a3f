"""The rows of `results.csv` and `lesions.csv`."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple, get_args, get_type_hints

from lesion_core.types.lesion import LESION_COLUMNS
from lesion_core.types.scale import Scale
from lesion_core.types.segmentation import Segmentation

OUTLINED, EMPTY, FAILED = "outlined", "no lesion outlined", "failed"
BOXED, EDITED = "box", "edited"


class ResultRow(NamedTuple):
    """An image or frame. Areas are totals; the other measurements are the largest lesion's."""

    image: str
    status: str
    model: str
    mask: str
    overlay: str
    frame: int | None
    seconds: float | None  # into a video
    width: int | None
    height: int | None
    lesions: int | None
    confidence: float | None
    area_px: int | None
    score: float | None
    box_x: int | None
    box_y: int | None
    box_width: int | None
    box_height: int | None
    diameter_px: float | None
    perimeter_px: float | None
    asymmetry: float | None
    border_irregularity: float | None
    mm_per_px: float | None
    area_mm2: float | None
    diameter_mm: float | None
    perimeter_mm: float | None
    settings: str  # a fingerprint of the weights, the options and the input file
    checksum: str  # of the mask as the model made it, by which an edited one is known
    error: str
    mm_per_px_x: float | None
    mm_per_px_y: float | None
    scale_source: str  # or why there is no scale
    correction: str  # BOXED or EDITED


_COLUMN_TYPES = [(get_args(hint) or [hint])[0] for hint in get_type_hints(ResultRow).values()]


class Row(NamedTuple):
    """A `ResultRow` as the text of its cells."""

    image: str = ""
    status: str = ""
    model: str = ""
    mask: str = ""
    overlay: str = ""
    frame: str = ""
    seconds: str = ""
    width: str = ""
    height: str = ""
    lesions: str = ""
    confidence: str = ""
    area_px: str = ""
    score: str = ""
    box_x: str = ""
    box_y: str = ""
    box_width: str = ""
    box_height: str = ""
    diameter_px: str = ""
    perimeter_px: str = ""
    asymmetry: str = ""
    border_irregularity: str = ""
    mm_per_px: str = ""
    area_mm2: str = ""
    diameter_mm: str = ""
    perimeter_mm: str = ""
    settings: str = ""
    checksum: str = ""
    error: str = ""
    mm_per_px_x: str = ""
    mm_per_px_y: str = ""
    scale_source: str = ""
    correction: str = ""

    @property
    def key(self) -> tuple[str, str]:
        return self.image, self.frame

    def typed(self) -> ResultRow:
        return ResultRow(*map(_value, self, _COLUMN_TYPES))


def _value(cell: str, kind: type) -> Any:
    if kind is str:
        return cell
    with suppress(ValueError, OverflowError):
        return kind(float(cell))
    return None


# A lesion's row repeats these cells of its image's row, and goes on with its own.
SHARED_COLUMNS = ("image", "model", "mask", "frame", "seconds", "correction")


class Described(NamedTuple):
    row: Row
    # Each lesion's own cells. They are joined by tabs, since a slide has hundreds of lesions.
    lesions: list[str]

    def lesion_rows(self) -> list[list[str]]:
        shared = [getattr(self.row, column) for column in SHARED_COLUMNS]
        return [shared + lesion.split("\t") for lesion in self.lesions]


def describe(result: Segmentation, row: Row, is_rated: bool = True) -> Described:
    """`row`, with the cells that come from the result. Only a model's own result is rated."""
    lesions = [lesion.row(number) for number, lesion in enumerate(result.lesions, 1)]
    scales = [lesion.scale for lesion in result.lesions] or [result.scale]
    # An image with one lesion of unknown size has no total, and its row says why.
    scale = next((scale for scale in scales if not scale.spacing), scales[0])
    totals = {
        **result.size._asdict(),
        "status": OUTLINED if lesions else EMPTY,
        "lesions": len(lesions),
        "confidence": round(result.confidence, 3),
        "area_px": result.area_px,
        "area_mm2": result.area_mm2,
    }
    cells = (lesions[0] if lesions else {}) | totals | _cells_of_scale(scale)
    if not is_rated:
        cells.update(confidence=row.confidence, score=row.score)
        lesions = [lesion | {"confidence": None, "score": None} for lesion in lesions]
    return Described(
        row._replace(**{name: as_cell(cells[name]) for name in Row._fields if name in cells}),
        ["\t".join(as_cell(lesion[column]) for column in LESION_COLUMNS) for lesion in lesions],
    )


def _cells_of_scale(scale: Scale) -> dict[str, object]:
    x, y = scale.spacing or (None, None)
    spacing = {"mm_per_px": scale.mm_per_px, "mm_per_px_x": x, "mm_per_px_y": y}
    return {**spacing, "scale_source": scale.source}


def as_cell(value: object) -> str:
    if isinstance(value, str):
        text = " ".join(value.split())
        # A spreadsheet would run a class called =1+2.
        return f"'{text}" if text.startswith(tuple("=+-@")) else text
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
