"""The Compare view: a card for each model, and one for where they disagree."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lesion_demo import markup
from lesion_demo.analysis import Analysis, Answer
from lesion_demo.catalogue import Model
from lesion_demo.preview import Preview, css_colour
from lesion_demo.protocol import Rendering
from lesion_edge import (
    CHECK_BELOW,
    EXTRA_COLOUR,
    MISSED_COLOUR,
    Lesion,
    Scale,
    data_url,
    draw_errors,
    tint,
)

_DISAGREEMENT = "Disagreement"
# An update costs the browser more than a model takes, so quick answers travel together.
_STEP_SECONDS = 0.3
_MEASUREMENTS: dict[str, Callable[[Lesion], str]] = {
    "Confidence": lambda lesion: f"{lesion.confidence:.2f}",
    "Area": lambda lesion: _size(lesion.area_mm2, lesion.area_px) + "²",
    "Diameter": lambda lesion: _size(lesion.diameter_mm, lesion.diameter_px),
    "Perimeter": lambda lesion: _size(lesion.perimeter_mm, lesion.perimeter_px),
    "Asymmetry": lambda lesion: f"{lesion.asymmetry:.2f}",
    "Irregularity": lambda lesion: f"{lesion.border_irregularity:.2f}",
}


class _Card(NamedTuple):
    model: Model
    answer: Answer | None  # None until its turn has come
    verdict: str
    is_doubtful: bool
    errors_url: str | None


class _Disagreement(NamedTuple):
    url: str | None = None
    summary: str = ""
    name: str = _DISAGREEMENT


def render(analysis: Analysis, enlarged: str | None) -> Rendering:
    """With `enlarged`, only the card of that name. Cards have the same size while they wait."""
    preview, scale = analysis.preview(bool(enlarged)), analysis.scale
    is_compared = enlarged in (None, _DISAGREEMENT)
    shown = [model for model in analysis.models if enlarged in (None, model.name)]
    waiting = [
        m for m in (analysis.models if is_compared else shown) if m.name not in analysis.answers
    ]
    deadline = time.monotonic() + _STEP_SECONDS
    while waiting and time.monotonic() < deadline:
        analysis.answer(waiting.pop(0))
    disagreement = _Disagreement() if waiting else _disagreement(analysis, preview)
    html = markup.render(
        "compare_cards",
        scene=analysis.scene,
        preview=preview,
        scale=_describe(scale),
        cards=[_card(analysis, model, preview) for model in shown],
        disagreement=disagreement if is_compared else None,
        measurements=_MEASUREMENTS,
        missed=css_colour(MISSED_COLOUR),
        extra=css_colour(EXTRA_COLOUR),
    )
    return Rendering(html, bool(waiting))


def _card(analysis: Analysis, model: Model, preview: Preview) -> _Card:
    if not (answer := analysis.answers.get(model.name)):
        return _Card(model, None, "", False, None)
    if not (result := answer.result):
        return _Card(model, answer, f"Not for this image: {answer.refusal}.", True, None)
    is_doubtful, count = result.confidence < CHECK_BELOW, len(result.lesions)
    verdict = f"{count} {'lesion' if count == 1 else 'lesions'}."
    if not count:
        verdict = "No lesion outlined. That says nothing about the skin"
        verdict += "." if analysis.scene.box else ": try a box."
    elif is_doubtful and result.familiarity < result.certainty:
        verdict += " Check by eye: the image is unlike those it was trained on."
    elif is_doubtful:
        verdict += " Check by eye: the model is unsure."
    errors = None
    if reference := analysis.reference:
        scored = result.mask if reference.ignored is None else result.mask & ~reference.ignored
        errors = data_url(draw_errors(preview.pixels, scored, reference.mask))
    return _Card(model, answer, verdict, is_doubtful, errors)


def _disagreement(analysis: Analysis, preview: Preview) -> _Disagreement:
    masks = [preview.mask(answer.result) for answer in analysis.answers.values() if answer.result]
    if len(masks) < 2:
        return _Disagreement(summary="Fewer than two models take this image.")
    every, some = np.logical_and.reduce(masks), np.logical_or.reduce(masks)
    if not some.any():
        return _Disagreement(summary="None of them outlines a lesion.")
    canvas = preview.pixels.copy()
    tint(canvas, every, MISSED_COLOUR, 0.35)
    tint(canvas, some & ~every, EXTRA_COLOUR)
    summary = f"They agree on {every.sum() / some.sum():.0%} of the outlined area."
    return _Disagreement(data_url(canvas), summary)


def _describe(scale: Scale) -> str:
    if scale.spacing:
        sides = [scale.mm_per_px] if scale.mm_per_px else scale.spacing
        return f"{' by '.join(f'{side:.4g}' for side in sides)} mm per pixel, {scale.source}"
    if scale.regions:
        return f"Each lesion's scale is that of its {scale.source}"
    return f"Sizes are in pixels: {scale.source}"


def _size(millimetres: float | None, pixels: float) -> str:
    if millimetres is None:
        return f"{pixels:,.0f} px"
    return f"{millimetres:,.1f} mm" if millimetres >= 1 else f"{millimetres:.2g} mm"
