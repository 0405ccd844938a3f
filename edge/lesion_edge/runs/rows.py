"""The rows of `results.csv` and `lesions.csv`."""

from typing import NamedTuple

from lesion_core.types.lesion import Lesion
from lesion_core.types.scale import Scale
from lesion_core.types.segmentation import Segmentation

OUTLINED, EMPTY, FAILED = "outlined", "no lesion outlined", "failed"
BOXED, EDITED = "box", "edited"


class Row(NamedTuple):
    """An image or frame. Areas are totals; the other measurements are the largest lesion's."""

    image: str = ""
    status: str = ""
    model: str = ""
    mask: str = ""
    overlay: str = ""
    frame: str = ""
    seconds: str = ""  # into a video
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
    settings: str = ""  # a fingerprint of the weights, the options and the input file
    checksum: str = ""  # of the mask as the model made it, by which an edited one is known
    error: str = ""
    mm_per_px_x: str = ""
    mm_per_px_y: str = ""
    scale_source: str = ""  # or why there is no scale
    correction: str = ""  # BOXED or EDITED

    @property
    def key(self) -> tuple[str, str]:
        return self.image, self.frame


# A lesion's row repeats these cells of its image's row, and goes on with its own.
SHARED_COLUMNS = ("image", "model", "mask", "frame", "seconds", "correction")
LESION_COLUMNS = (
    *("lesion", "class", "class_value", "confidence", "score"),
    *("box_x", "box_y", "box_width", "box_height"),
    *("area_px", "diameter_px", "perimeter_px", "asymmetry", "border_irregularity"),
    *("area_mm2", "diameter_mm", "perimeter_mm", "scale_source"),
)


class Described(NamedTuple):
    row: Row
    # Each lesion's own cells. They are joined by tabs, since a slide has hundreds of lesions.
    lesions: list[str]

    def lesion_rows(self) -> list[list[str]]:
        shared = [getattr(self.row, column) for column in SHARED_COLUMNS]
        return [shared + lesion.split("\t") for lesion in self.lesions]


def describe(result: Segmentation, row: Row, is_rated: bool = True) -> Described:
    """`row`, with the cells that come from the result. Only a model's own result is rated."""
    lesions = [_cells_of(lesion, number) for number, lesion in enumerate(result.lesions, 1)]
    areas = [lesion.area_mm2 for lesion in result.lesions]
    scales = [lesion.scale for lesion in result.lesions] or [result.scale]
    # An image with one lesion of unknown size has no total, and its row says why.
    scale = next((scale for scale in scales if not scale.spacing), scales[0])
    totals = {
        **result.size._asdict(),
        "status": OUTLINED if lesions else EMPTY,
        "lesions": len(lesions),
        "confidence": round(result.confidence, 3),
        "area_px": sum(lesion.area_px for lesion in result.lesions),
        "area_mm2": sum(filter(None, areas)) if scale.spacing else None,
    }
    cells = (lesions[0] if lesions else {}) | totals | _cells_of_scale(scale)
    if not is_rated:
        cells.update(confidence=row.confidence, score=row.score)
        lesions = [lesion | {"confidence": None, "score": None} for lesion in lesions]
    return Described(
        row._replace(**{name: _cell(cells[name]) for name in Row._fields if name in cells}),
        ["\t".join(_cell(lesion[column]) for column in LESION_COLUMNS) for lesion in lesions],
    )


def _cells_of(lesion: Lesion, number: int) -> dict[str, object]:
    return {
        **vars(lesion),
        **{f"box_{side}": value for side, value in lesion.box._asdict().items()},
        "lesion": number,
        "class": lesion.lesion_class.name,
        "class_value": lesion.lesion_class.value,
        "confidence": round(lesion.confidence, 3),
        "scale_source": lesion.scale.source,
    }


def _cells_of_scale(scale: Scale) -> dict[str, object]:
    x, y = scale.spacing or (None, None)
    spacing = {"mm_per_px": scale.mm_per_px, "mm_per_px_x": x, "mm_per_px_y": y}
    return {**spacing, "scale_source": scale.source}


def _cell(value: object) -> str:
    if isinstance(value, str):
        text = " ".join(value.split())
        # A spreadsheet would run a class called =1+2.
        return f"'{text}" if text.startswith(tuple("=+-@")) else text
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
