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
from lesion_demo.protocol import BatchOrder, Id, NotUploaded, Refusal, Rendering, Scene
from lesion_demo.visitors import Visitor, VisitorStore
from lesion_edge import LesionError

STATIC = Path(__file__).with_name("static")
_MAX_WORKERS = 4  # each may hold a full-size photo
_Result = TypeVar("_Result")


def build_routes(catalogue: Catalogue, store: VisitorStore) -> FastAPI:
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

    async def analysed(
        visitor: Visitor, scene: Scene, use: Callable[[Analysis], _Result]
    ) -> _Result:
        photo = catalogue.examples.get(scene.photo.id) or visitor.paths([scene.photo])[0]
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
