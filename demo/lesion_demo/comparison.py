"""The Compare view: a card for each method, and one for where they disagree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lesion_demo import markup
from lesion_demo.catalogue import Answer, Model
from lesion_demo.markup import Preview, text
from lesion_edge import (
    CHECK_BELOW,
    EXTRA_COLOUR,
    MISSED_COLOUR,
    Box,
    ImageError,
    Segmentation,
    draw_errors,
    score_image,
    tint,
)


@dataclass(frozen=True)
class Comparison:
    name: str
    preview: Preview
    box: Box | None
    reference: np.ndarray | None

    def page(self, cards: Sequence[str], waiting: Sequence[Model] = (), warning: str = "") -> str:
        pending = (
            markup.card(model.name, self.preview.outlined(None, self.box), badge="working…")
            for model in waiting
        )
        clear = '<button data-action="unbox">Remove the box</button>' if self.box else ""
        toolbar = (
            f'<div class="toolbar"><h2>{text(self.name)}<small>{self.preview.original}</small></h2>'
            f'<button data-action="draw">Draw a box</button>{clear}'
            '<p class="hint">Drag a tight box around the lesion, in any picture.</p></div>'
        )
        warned = markup.message(warning, "error") if warning else ""
        return self.preview.definition + toolbar + warned + markup.grid([*cards, *pending])

    def card(self, answer: Answer) -> str:
        model, result, milliseconds = answer
        about = f'<p class="about">{text(model.description)}</p>'
        if isinstance(result, ImageError):
            failure = markup.message(f"Not for this image: {result.reason}", "error")
            return markup.card(model.name, self.preview.outlined(None), about + failure)
        download = (
            f'<button data-action="download" data-model="{text(model.name)}">Download mask</button>'
        )
        body = about + _measurements(result, self.box) + self._scores(result) + download
        picture = self.preview.outlined(result, self.box)
        return markup.card(model.name, picture, body, f"{milliseconds:.0f} ms")

    def disagreement(self, answers: Sequence[Answer]) -> str:
        masks = [self.preview.mask(a.result) for a in answers if isinstance(a.result, Segmentation)]
        if len(masks) < 2:
            return ""
        every, some = np.logical_and.reduce(masks), np.logical_or.reduce(masks)
        canvas = self.preview.pixels.copy()
        tint(canvas, every, MISSED_COLOUR, 0.35)
        tint(canvas, some & ~every, EXTRA_COLOUR)
        share = (
            f"{every.sum() / some.sum():.0%} of the outlined area" if some.any() else "no outline"
        )
        body = markup.legend({"all outline": MISSED_COLOUR, "only some do": EXTRA_COLOUR})
        body += f'<p class="about">They agree on {share}.</p>'
        return markup.card("Where they disagree", markup.image(canvas, "Disagreement"), body)

    def _scores(self, result: Segmentation) -> str:
        if self.reference is None:
            return ""
        _, scores = score_image(result.mask, self.reference)
        errors = draw_errors(self.preview.pixels, result.mask, self.reference)
        names = ("dice", "jaccard", "sensitivity", "specificity")
        rows = {name.capitalize(): f"{scores[name]:.3f}" for name in names}
        return (
            "<h4>Against the reference</h4>"
            + markup.image(errors, "Missed and extra area")
            + markup.legend({"missed": MISSED_COLOUR, "extra": EXTRA_COLOUR})
            + markup.facts(rows | {"HD95": f"{scores['hd95']:.1f} px"})
        )


def _doubt(result: Segmentation) -> str:
    if result.confidence >= CHECK_BELOW:
        return ""
    is_strange = result.familiarity < result.certainty
    cause = "the picture is unlike those it learnt from" if is_strange else "the model is unsure"
    return markup.message(f"Check this outline by eye: {cause}.")


def _measurements(result: Segmentation, box: Box | None) -> str:
    if not result.lesions:
        advice = "" if box else ": try a box"
        return markup.message(f"No lesion outlined. That says nothing about the skin{advice}.")
    lesion, count = result.lesions[0], len(result.lesions)
    if result.mm_per_px:
        unit, digits, sizes = "mm", 1, (lesion.area_mm2, lesion.diameter_mm, lesion.perimeter_mm)
    else:
        unit, digits, sizes = "px", 0, (lesion.area_px, lesion.diameter_px, lesion.perimeter_px)
    area, diameter, perimeter = (f"{size:,.{digits}f} {unit}" for size in sizes)
    return _doubt(result) + markup.facts(
        {"Confidence": f"{result.confidence:.2f}"}
        | ({"Lesions": f"{count}; the largest:"} if count > 1 else {})
        | {
            "Area": f"{area}²",
            "Longest diameter": diameter,
            "Perimeter": perimeter,
            "Asymmetry": f"{lesion.asymmetry:.2f}",
            "Border irregularity": f"{lesion.border_irregularity:.2f}",
        }
    )
