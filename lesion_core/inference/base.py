"""What every pipeline does: trim margins, find lesions, look closer at small ones, rate them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np

from lesion_core.errors import UsageError
from lesion_core.inference.confidence import Evidence, calibrated, contrast_score, logit
from lesion_core.inference.ood import familiarity
from lesion_core.inference.probabilities import probabilities
from lesion_core.inference.regions import ClassLogits, split_by_class
from lesion_core.inference.views import Sharper, View, Viewer
from lesion_core.spec.model import ModelSpec, Role
from lesion_core.types.image import RgbImage
from lesion_core.types.prompt import Prompt
from lesion_core.types.segmentation import LogitMap, Region, Segmentation

MAX_ZOOMS = 8  # each is another run of the network
ZOOMED_SIDE = 0.25  # of the closer view


class Graph(Protocol):
    """Named arrays in, named arrays out: a torch module or an ONNX Runtime session."""

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]: ...


class Candidate(NamedTuple):
    """A region, with what its certainty will be estimated from."""

    region: Region
    evidence: Evidence
    class_logits: ClassLogits | None = None


class Findings(NamedTuple):
    view: View
    candidates: list[Candidate]
    attention: np.ndarray | None = None
    logits: LogitMap | None = None


@dataclass(frozen=True)
class Pipeline(ABC):
    spec: ModelSpec
    graphs: Mapping[str, Graph]
    threshold: float = 0.5  # the probability above which a pixel is lesion

    def __call__(
        self, image: RgbImage, prompt: Prompt | None = None, sharper: Sharper | None = None
    ) -> Segmentation:
        """Find and segment the lesions or, given a `prompt`, segment what it shows."""
        if prompt is None:
            findings = self.find(image, sharper)
            weights = self.spec.calibration
            regions = [
                replace(r, certainty=calibrated(e, weights)) for r, e in self.lesions(findings)
            ]
        else:
            if not (prompt.is_boxes_alone or self.spec.needs_prompt):
                raise UsageError(f"{self.spec.method} takes boxes only: for points, use prompt")
            findings = self._prompted(Viewer(image, self.spec.input_size), prompt.on(image.size))
            # A given box is always segmented, even where it holds nothing but skin.
            regions = [
                replace(region, certainty=min(calibrated(evidence), contrast_score(image, region)))
                for region, evidence in self.lesions(findings)
            ]
        return Segmentation(
            image.size,
            regions,
            self.spec.classes,
            attention=findings.attention,
            stage_names=self.stage_names,
            make_familiarity=partial(familiarity, findings.view.pixels, self.spec.ood_statistics),
            logits=findings.logits,
            make_probabilities=partial(probabilities, self.threshold),
        )

    def as_own(self, result: Segmentation, image: RgbImage) -> Segmentation:
        """A prompt model's result, with this model's class and its familiarity with the image."""
        view, classes = self._first_view(Viewer(image, self.spec.input_size)), self.spec.classes
        return replace(
            result,
            regions=[replace(region, lesion_class=classes[0]) for region in result.regions],
            classes=classes,
            make_familiarity=partial(familiarity, view.pixels, self.spec.ood_statistics),
        )

    def find(self, image: RgbImage, sharper: Sharper | None = None) -> Findings:
        viewer = Viewer(image, self.spec.input_size, sharper)
        findings = self._find(viewer, self._first_view(viewer))
        return findings._replace(candidates=self._zoomed(viewer, findings))

    def lesions(self, findings: Findings) -> list[tuple[Region, Evidence]]:
        """The candidates, each divided into its classes."""
        return [
            (part, evidence)
            for region, evidence, logits in findings.candidates
            for part in split_by_class(region, logits, self.spec.classes)
        ]

    @property
    def stage_names(self) -> tuple[str, ...]:
        return ()

    @abstractmethod
    def _find(self, viewer: Viewer, view: View) -> Findings: ...

    @abstractmethod
    def _prompted(self, viewer: Viewer, prompt: Prompt) -> Findings: ...

    @cached_property
    def _by_role(self) -> dict[Role, Graph]:
        return {graph.role: partial(self._call, name) for name, graph in self.spec.graphs.items()}

    def _call(self, name: str, /, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        """With the threshold taken from its logits, so that every later step cuts at 0."""
        outputs = self.graphs[name](**inputs)
        if self._cut and "logits" in outputs:
            return outputs | {"logits": outputs["logits"] - np.float32(self._cut)}
        return outputs

    @property
    def _cut(self) -> float:
        return logit(self.threshold)

    def _first_view(self, viewer: Viewer) -> View:
        return (
            viewer.without_margins() if self.spec.post_processing.trim_margins else viewer.whole()
        )

    def _zoomed(self, viewer: Viewer, findings: Findings) -> list[Candidate]:
        """A lesion that was a few pixels wide to the network is segmented again from a crop."""
        if not (zoom_below := self.spec.post_processing.zoom_below):
            return findings.candidates
        covers, kept, zooms = findings.view.covers, list[Candidate](), 0
        for candidate in sorted(findings.candidates, key=lambda c: -c.region.area):
            box, closer = candidate.region.box, [candidate]
            if max(box[2:]) < zoom_below * max(covers[2:]) and zooms < MAX_ZOOMS:
                window, zooms = viewer.image.square_around(box, 1 / ZOOMED_SIDE), zooms + 1
                view = viewer.of(window.within(covers))
                found = self._find(viewer, view).candidates
                closer = [c for c in found if _overlap(c.region, candidate.region)] or closer
                # Two fragments may turn out to be one lesion.
                closer = [c for c in closer if not any(_overlap(c.region, k.region) for k in kept)]
            kept += closer
        return kept


def _overlap(first: Region, second: Region) -> bool:
    if (shared := first.box.within(second.box)).is_empty:
        return False
    ours, theirs = (r.mask[shared.relative_to(r.box).slices] for r in (first, second))
    return bool((ours & theirs).any())
