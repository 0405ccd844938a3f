"""The Label view's routes, but for accepting, which needs the visitor's open photo."""

import time
from typing import Annotated

from fastapi import APIRouter, Body, Depends, Header
from fastapi.responses import HTMLResponse, JSONResponse

from lesion_demo import label_view
from lesion_demo.labelling import Labelling
from lesion_demo.protocol import Id, QueueState, Upload

_POLL_SECONDS = 0.05
_Name = Annotated[str, Body(embed=True, max_length=1024)]


def build_label_routes(session: Labelling) -> APIRouter:
    api = APIRouter(prefix="/label", dependencies=[Depends(_from_a_script)])

    @api.post("/panel")
    def panel(state: QueueState) -> HTMLResponse:
        return HTMLResponse(label_view.render(session, state).html)

    @api.post("/next")
    def next_photo(state: QueueState) -> dict[str, str] | None:
        while session.queue.is_worth_waiting:
            time.sleep(_POLL_SECONDS)
        waiting = session.queue.waiting(state.skipped)
        return next(({"id": photo.id, "name": photo.name} for photo in waiting), None)

    @api.post("/open")
    def open_photo(photo: Upload) -> JSONResponse:
        return JSONResponse(session.open(photo.id))

    @api.post("/class")
    def add_class(name: _Name) -> JSONResponse:
        return JSONResponse(session.add_class(name))

    @api.post("/model")
    def choose_model(name: _Name) -> None:
        session.choose_model(name)

    api.post("/train")(session.train)
    api.post("/stop")(session.stop_training)
    return api


async def _from_a_script(x_visitor: Annotated[Id, Header()]) -> None:
    """No form or link can send this header."""
