"""What the page sends: with each request, the whole of the state that it wants to see."""

from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

MAX_FILE_MB = 100
MAX_BATCH_FILES = 200
EXAMPLE = "example-"  # with an example's number, in place of an upload's id
PHOTO = "photo-"  # begins the id of a photo that is being labelled

Id = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
_Millimetres = Annotated[float, Field(ge=1e-6, le=1e6)]
_FourNumbers = tuple[float, float, float, float]
_Count = Annotated[int, Field(ge=0)]
_Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]


class _State(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Upload(_State):
    """A file that the page holds, and sends when the server asks for it."""

    id: Annotated[str, Field(pattern=rf"^(({PHOTO})?[0-9a-f]{{32}}|{EXAMPLE}\d+)$")]
    name: Annotated[str, Field(max_length=1024)]


class Scene(_State):
    """One photo and all that the visitor has given for it. Coordinates are its own pixels."""

    photo: Upload
    box: _FourNumbers | None = None  # x, y, width, height
    reference: Upload | None = None
    mm_per_px: _Millimetres | None = None
    ruler: _FourNumbers | None = None  # x and y of each end
    ruler_mm: _Millimetres | None = None


class BatchFile(Upload):
    fault: Annotated[str, Field(max_length=2048)] = ""  # why it could not be sent


class BatchOrder(_State):
    id: Id
    model: str
    mm_per_px: _Millimetres | None = None
    files: Annotated[tuple[BatchFile, ...], Field(max_length=MAX_BATCH_FILES)]


class Mask(_State):
    """One lesion's pixels, as run lengths along the rows of its box. The first run is outside."""

    box: tuple[_Count, _Count, _Count, _Count]
    runs: list[_Count]


class Prompting(_State):
    """A lesion's box or its present mask, and all of its clicks: x, y, and 1 for inside."""

    photo: Upload
    box: _FourNumbers | None = None
    mask: Mask | None = None
    points: Annotated[list[tuple[float, float, Literal[0, 1]]], Field(max_length=100)] = []


class Stroke(_State):
    photo: Upload
    mask: Mask | None = None
    points: Annotated[list[tuple[_Coordinate, _Coordinate]], Field(min_length=1, max_length=10**4)]
    width: Annotated[float, Field(gt=0, le=10**4)]
    is_erasing: bool


class EditedLesion(_State):
    value: int  # of its class
    mask: Mask


class EditedLabel(_State):
    photo: Upload
    lesions: Annotated[list[EditedLesion], Field(max_length=5000)]


class QueueState(_State):
    current: str | None = None
    skipped: tuple[str, ...] = ()
    rows: _Count = 50  # that each list shows


class Rendering(NamedTuple):
    """A view's HTML. While it is partial, the page asks again, and each request does a step."""

    html: str
    is_partial: bool = False


class NotUploaded(Exception):
    """The page should send these files, and then ask again."""

    def __init__(self, ids: list[str]) -> None:
        self.ids = ids


class Refusal(Exception):
    """A sentence for the visitor, and the upload that is at fault, if one is."""

    def __init__(self, message: str, upload_id: str | None = None) -> None:
        self.message, self.upload_id = message, upload_id
