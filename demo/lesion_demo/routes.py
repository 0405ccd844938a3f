"""The routes that the page calls. Each answer follows from its own request alone.

Gradio's events, uploads and sessions are not used for images: its uploads are open to anyone
who has their link, and its sessions end whenever a connection drops.
"""

from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Annotated, TypeVar

import anyio.to_thread
from fastapi import Body, Depends, FastAPI, Header, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse
from starlette.requests import ClientDisconnect

from lesion_demo import compare_view, stages_view
from lesion_demo.analysis import Analysis
from lesion_demo.batch_view import Batch
from lesion_demo.catalogue import Catalogue
from lesion_demo.editing import Canvas, describe_label, describe_region
from lesion_demo.label_routes import build_label_routes
from lesion_demo.labelling import Labelling
from lesion_demo.protocol import (
    PHOTO,
    BatchOrder,
    EditedLabel,
    Id,
    NotUploaded,
    Prompting,
    Refusal,
    Rendering,
    Scene,
    Stroke,
    Upload,
)
from lesion_demo.visitors import Visitor, VisitorStore
from lesion_edge import LesionError, Segmentation, encode_segmentation

STATIC = Path(__file__).with_name("static")
_MAX_WORKERS = 4  # each may hold a full-size photo
_Result = TypeVar("_Result")


def build_routes(catalogue: Catalogue, store: VisitorStore, session: Labelling | None) -> FastAPI:
    failures = (NotUploaded, Refusal, LesionError, OSError, ClientDisconnect)
    api = FastAPI(openapi_url=None, exception_handlers=dict.fromkeys(failures, _failure))
    workers = anyio.CapacityLimiter(_MAX_WORKERS)
    scripts = {path.name: path for path in STATIC.glob("*.js")}

    async def visit(x_visitor: Annotated[Id, Header()]) -> AsyncIterator[Visitor]:
        with store.visit(x_visitor) as visitor:
            yield visitor

    Visiting = Annotated[Visitor, Depends(visit)]

    async def in_turn(visitor: Visitor, kind: type, step: Callable[[], _Result]) -> _Result:
        async with visitor.turns[kind]:
            visitor.check_present()
            return await anyio.to_thread.run_sync(step, limiter=workers)

    def path_of(visitor: Visitor, photo: Upload) -> Path:
        if session and photo.id.startswith(PHOTO):
            return session.queue.photo(photo.id).path
        return catalogue.examples.get(photo.id) or visitor.paths([photo])[0]

    async def edited(visitor: Visitor, photo: Upload, use: Callable[[Canvas], _Result]) -> _Result:
        arguments = path_of(visitor, photo), photo
        return await in_turn(visitor, Canvas, lambda: use(visitor.work(Canvas, *arguments)))

    async def analysed(
        visitor: Visitor, scene: Scene, use: Callable[[Analysis], _Result]
    ) -> _Result:
        photo = path_of(visitor, scene.photo)
        reference = visitor.paths([scene.reference])[0] if scene.reference else None
        arguments = scene, photo, reference, catalogue.models
        return await in_turn(visitor, Analysis, lambda: use(visitor.work(Analysis, *arguments)))

    async def batched(
        visitor: Visitor, order: BatchOrder, use: Callable[[Batch], _Result]
    ) -> _Result:
        arguments = (
            visitor,
            visitor.folder / order.id,
            catalogue.model(order.model),
            order.mm_per_px,
        )
        return await in_turn(visitor, Batch, lambda: use(visitor.work(Batch, *arguments)))

    @api.get("/static/{name}")
    async def script(name: str) -> Response:
        if name not in scripts:
            return Response(status_code=404)
        return FileResponse(scripts[name], headers={"Cache-Control": "no-cache"})

    @api.post("/upload/{upload_id}", status_code=204)
    async def upload(visitor: Visiting, upload_id: Id, request: Request) -> None:
        await visitor.receive(upload_id, request.stream())

    @api.post("/compare")
    async def compare(visitor: Visiting, scene: Scene, enlarged: str | None = None) -> Response:
        return _html(await analysed(visitor, scene, lambda a: compare_view.render(a, enlarged)))

    @api.post("/stages")
    async def stages(visitor: Visiting, scene: Scene, enlarged: str | None = None) -> Response:
        return _html(await analysed(visitor, scene, lambda a: stages_view.render(a, enlarged)))

    @api.post("/mask")
    async def mask(visitor: Visiting, scene: Scene, model: str) -> Response:
        content = await analysed(visitor, scene, lambda a: a.mask_file(catalogue.model(model)))
        return Response(content, media_type="image/png")

    @api.post("/edit/open")
    async def open_result(visitor: Visiting, scene: Scene, model: str) -> Response:
        def describe(analysis: Analysis) -> Response:
            result = analysis.result(catalogue.model(model))
            return JSONResponse(describe_label(result.regions, result.classes))

        return await analysed(visitor, scene, describe)

    @api.post("/edit/picture")
    async def picture(visitor: Visiting, photo: Upload) -> Response:
        return await edited(visitor, photo, lambda canvas: JSONResponse(canvas.picture()))

    @api.post("/edit/prompt")
    async def prompt(visitor: Visiting, asked: Prompting) -> Response:
        model = catalogue.prompt_models[-1].segmenter
        region = await edited(
            visitor, asked.photo, lambda c: describe_region(c.prompt(model, asked))
        )
        return JSONResponse(region)

    @api.post("/edit/paint")
    async def paint(visitor: Visiting, stroke: Stroke) -> Response:
        region = await edited(visitor, stroke.photo, lambda c: describe_region(c.paint(stroke)))
        return JSONResponse(region)

    @api.post("/edit/mask")
    async def edited_mask(visitor: Visiting, label: EditedLabel, model: str) -> Response:
        def encode(canvas: Canvas) -> bytes:
            classes = catalogue.model(model).segmenter.spec.classes
            regions = canvas.regions(label.lesions, classes)
            return encode_segmentation(Segmentation(canvas.image.size, regions, classes))

        return Response(await edited(visitor, label.photo, encode), media_type="image/png")

    if session:
        api.include_router(build_label_routes(session))

        @api.post("/label/accept")
        async def accept(visitor: Visiting, label: EditedLabel) -> None:
            await edited(visitor, label.photo, lambda canvas: session.accept(canvas, label))

    @api.post("/batch")
    async def batch(visitor: Visiting, order: BatchOrder) -> Response:
        return _html(await batched(visitor, order, lambda batch: batch.step(order.files)))

    @api.post("/archive")
    async def archive(visitor: Visiting, order: BatchOrder) -> Response:
        if (progress := await batch(visitor, order)).status_code != 200:
            return progress
        return Response(await batched(visitor, order, Batch.archive), media_type="application/zip")

    @api.post("/stay", status_code=204)
    async def stay(visitor: Visiting, withdrawn: Annotated[list[Id], Body()]) -> None:
        """The page is still open, and no longer needs these uploads or batches."""
        visitor.withdraw(withdrawn)

    @api.post("/leave", status_code=204)
    async def leave(request: Request) -> None:
        """A beacon, which can have no header, and so has the secret as its body."""
        with store.visit((await request.body()).decode(errors="replace")) as visitor:
            visitor.has_left = True

    return api


def _html(rendering: Rendering) -> Response:
    return HTMLResponse(rendering.html, 202 if rendering.is_partial else 200)


async def _failure(_: Request, error: Exception) -> Response:
    match error:
        case NotUploaded():
            return JSONResponse(error.ids, 409)
        case TimeoutError() | ClientDisconnect():
            return Response(status_code=408)
        case Refusal():
            return JSONResponse({"message": error.message, "upload": error.upload_id}, 400)
        case _:  # without the server's paths
            cause = getattr(error, "strerror", None) or getattr(error, "reason", error)
            return JSONResponse({"message": f"That could not be done: {cause}."}, 400)
