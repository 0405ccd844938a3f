"""The stages view, "Inside": the weak pipeline's stages, and CBAM's attention."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from lesion_demo import markup
from lesion_demo.analysis import Analysis, Answer
from lesion_demo.catalogue import Model
from lesion_demo.preview import Preview
from lesion_demo.protocol import Rendering
from lesion_edge import Segmentation, data_url

_STAGES = {
    "box": ("1. Box", "From the detector, or from you."),
    "grabcut": ("2. GrabCut", "Cuts the lesion's colours from the skin's."),
    "crf": ("3. ConvCRF", "Weighs that cut against the box, and follows edges."),
}
_ATTENTION = (
    "CBAM's spatial attention, from purple for the least to yellow for the most in each image. "
    "It may stress the skin as well as the lesion."
)


class _Card(NamedTuple):
    title: str
    about: str = ""
    result: Segmentation | None = None
    attention: np.ndarray | None = None


class _Section(NamedTuple):
    title: str
    about: str
    cards: list[_Card]


def render(analysis: Analysis, enlarged: str | None) -> Rendering:
    """With `enlarged`, only the card of that name."""
    preview, has_box = analysis.preview(bool(enlarged)), bool(analysis.scene.box)
    detectors = [model for model in analysis.models if model.segmenter.spec.pipeline != "dense"]
    answers = [(model, analysis.answer(model)) for model in detectors]
    sections = [_stages(model, a) for model, a in answers if model.segmenter.spec.refinement]
    sections += [section for model, a in answers for section in _attention(model, a, has_box)]
    html = markup.render(
        "stages_cards",
        preview=preview,
        sections=sections,
        enlarged=enlarged,
        heat_map=lambda weights: data_url(_heat_map(preview, weights)),
    )
    return Rendering(html)


def _stages(model: Model, answer: Answer) -> _Section:
    title = f"{model.name}, stage by stage"
    if not (result := answer.result):
        return _Section(title, f"Empty, because it is not for this image: {answer.refusal}.", [])
    cards = []
    for stage, (name, about) in _STAGES.items():
        if stage not in result.stages:
            about = "Empty, because this model is set to stop before this stage."
        elif not result.regions and stage == "box":
            about = "Empty, because the detector found no lesion. Drag a box under Compare."
        elif not result.regions:
            about = "Empty, because there is no box to work in."
        cards.append(_Card(name, about, result.stages.get(stage)))
    return _Section(title, "", cards)


def _attention(model: Model, answer: Answer, has_box: bool) -> Iterator[_Section]:
    title, result = f"Where {model.name} looks", answer.result
    if result and result.attention is not None:
        maps = enumerate(result.attention, 1)
        yield _Section(
            title, _ATTENTION, [_Card(f"ResNet stage {n}", attention=a) for n, a in maps]
        )
    elif result and has_box and model.segmenter.spec.refinement:
        yield _Section(title, "Empty, because your box takes the place of its detector.", [])


def _heat_map(preview: Preview, weights: np.ndarray) -> np.ndarray:
    enlarged = cv2.resize(weights, preview.size, interpolation=cv2.INTER_CUBIC)
    levels = 255 * (enlarged - enlarged.min()) / max(np.ptp(enlarged), 1e-6)
    colours = cv2.applyColorMap(levels.astype(np.uint8), cv2.COLORMAP_VIRIDIS)
    return cv2.addWeighted(preview.pixels, 0.4, cv2.cvtColor(colours, cv2.COLOR_BGR2RGB), 0.6, 0)
