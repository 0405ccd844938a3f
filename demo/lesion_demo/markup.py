"""Pieces of HTML. Pictures travel inside the page, so no address ever points at one."""

import html
import re
from collections.abc import Iterable
from functools import cached_property
from uuid import uuid4

import cv2
import numpy as np

from lesion_edge import Box, Image, Segmentation, data_url, trace_outlines

_PREVIEW_SIDE = 560


def text(value: object) -> str:
    """Braces, dollars and at signs too, which Gradio's templates would read."""
    return re.sub("[{}$@]", lambda sign: f"&#{ord(sign[0])};", html.escape(str(value)))


def message(content: object, kind: str = "note") -> str:
    role = "alert" if kind == "error" else "status"
    return f'<p class="message {kind}" role="{role}">{text(content)}</p>'


def card(title: str, picture: str, body: str = "", badge: str = "") -> str:
    heading = f"<h3>{text(title)}<small>{text(badge)}</small></h3>"
    return f'<article class="card" data-name="{text(title)}">{heading}{picture}{body}</article>'


def grid(cards: Iterable[str]) -> str:
    return f'<div class="cards">{"".join(cards)}</div>'


def facts(rows: dict[str, str]) -> str:
    return f"<dl>{''.join(f'<dt>{text(k)}</dt><dd>{text(v)}</dd>' for k, v in rows.items())}</dl>"


def legend(colours: dict[str, tuple[int, int, int]]) -> str:
    keys = (
        f'<span><i style="background:rgb{rgb}"></i>{name}</span>' for name, rgb in colours.items()
    )
    return f'<p class="legend">{"".join(keys)}</p>'


def image(pixels: np.ndarray, description: str) -> str:
    return f'<img class="picture" alt="{text(description)}" src="{data_url(pixels)}">'


class Preview:
    """A small copy of a photo, sent once however many outlines are drawn over it."""

    def __init__(self, decoded: Image, side: int = _PREVIEW_SIDE) -> None:
        self.original, self.size = decoded.size, decoded.size.scaled(side / max(decoded.size))
        self.pixels = decoded.rgb().resized(self.size)
        self._id = f"photo-{uuid4().hex}"

    @cached_property
    def definition(self) -> str:
        width, height = self.size
        return (
            f'<svg class="defined"><defs><image id="{self._id}" width="{width}" height="{height}" '
            f'href="{data_url(self.pixels)}"/></defs></svg>'
        )

    def outlined(self, result: Segmentation | None, box: Box | None = None) -> str:
        outlines = trace_outlines(result, self.size) if result else []
        path = "".join(
            f"M{' '.join(f'{x:.1f},{y:.1f}' for x, y in points)}Z" for points in outlines
        )
        x, y, width, height = box.mapped(self.original.frame, self.size.frame) if box else (0,) * 4
        return (
            f'<svg class="picture" viewBox="0 0 {self.size.width} {self.size.height}" role="img" '
            f'aria-label="The photo with its outline"><use href="#{self._id}"/>'
            f'<path class="shadow" d="{path}"/><path class="outline" d="{path}"/>'
            f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"/></svg>'
        )

    def mask(self, result: Segmentation) -> np.ndarray:
        outlines = [
            (16 * (points - 0.5)).astype(np.int32) for points in trace_outlines(result, self.size)
        ]
        mask = np.zeros(self.size[::-1], np.uint8)
        return cv2.fillPoly(mask, outlines, (1,), shift=4).view(bool)
