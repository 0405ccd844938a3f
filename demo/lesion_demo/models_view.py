"""The Models view: each model's record, and its speed on this machine."""

import time
from collections.abc import Sequence
from statistics import median

import numpy as np

from lesion_demo import markup
from lesion_demo.catalogue import Model
from lesion_edge import decode, example_images

_TIMED_RUNS = 9
_VALIDATION_SCORES = {"validation_jaccard": "Jaccard", "validation_box_jaccard": "box Jaccard"}


def render(models: Sequence[Model], is_timed: bool = False) -> str:
    cards = [(model, _facts(model, is_timed), _caveat(model)) for model in models]
    return markup.render("models", cards=cards, timed_at=time.strftime("%X %Z") if is_timed else "")


def _facts(model: Model, is_timed: bool) -> dict[str, str]:
    segmenter = model.segmenter
    spec, data = segmenter.spec, segmenter.spec.training_data
    score = spec.scores.get("test_jaccard")
    tested = "not tested" if score is None else f"{score:.3f}"
    return {
        "Test Jaccard (IoU)": "see its card" if spec.needs_prompt else tested,
        "Trained on": f"{data.training_images:,} of {data.name}",
        "Weights": f"{(segmenter.folder / 'weights.safetensors').stat().st_size / 1e6:.1f} MB",
        "Input": f"{spec.input_size}{' tiles' if spec.tile_scale else ''}",
        "Speed here": f"{_milliseconds(model):.0f} ms, {segmenter.backend}" if is_timed else "…",
    }


def _caveat(model: Model) -> str:
    """The validation score of a model that has no test score."""
    scores = model.segmenter.spec.scores
    if model.segmenter.spec.needs_prompt:
        return "Not comparable: it is told where the lesion is. It is timed with a box."
    if "test_jaccard" not in scores:
        for key, name in _VALIDATION_SCORES.items():
            if key in scores:
                return f"Not comparable: {name} {scores[key]:.3f} on its own validation images."
    return ""


def _milliseconds(model: Model) -> float:
    """From an example's pixels to its mask."""
    pixels, times = decode(example_images()[0]).values, []
    if model.segmenter.spec.window:
        pixels = np.interp(pixels[..., 1], (0, 255), model.segmenter.spec.window)
    height, width = pixels.shape[:2]
    middle = width / 4, height / 4, width / 2, height / 2
    for _ in range(_TIMED_RUNS):
        started = time.perf_counter()
        _ = model.segmenter(pixels, middle if model.segmenter.spec.needs_prompt else None).mask
        times.append(time.perf_counter() - started)
    return 1000 * median(times)
