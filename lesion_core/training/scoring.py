"""Scoring a network through the pipeline that will be deployed."""

from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

from lesion_core.inference import Pipeline, build_pipeline
from lesion_core.metrics import Counts
from lesion_core.nets.base import Network
from lesion_core.spec.model import ModelSpec
from lesion_core.training.augment.sample import Sample
from lesion_core.types.image import RgbImage
from lesion_core.types.label_map import IGNORED
from lesion_core.types.masks import lesion_boxes
from lesion_core.types.prompt import Prompt


def torch_pipeline(network: Network, spec: ModelSpec) -> Pipeline:
    """A detector trained on boxes stops at their ellipses, since its targets are ellipses too."""
    spec = spec.refined(stop_after="ellipse") if spec.refinement else spec
    graphs = network.graphs(spec.input_size)
    described = {name: graph.spec for name, graph in graphs.items()}
    return build_pipeline(spec.model_copy(update={"graphs": described}), graphs)


def stored_pipeline(network: Network, spec: ModelSpec) -> Pipeline:
    """For a `SampleStore`, which holds tiled images at their scale already."""
    return torch_pipeline(network, spec.model_copy(update={"tile_scale": spec.tile_scale and 1}))


class Scores(NamedTuple):
    """Each image's or, with several classes, each class's over the pooled images."""

    jaccard: list[float]
    dice: list[float]

    @property
    def means(self) -> tuple[float, float]:
        return fmean(self.jaccard), fmean(self.dice)


def score(pipeline: Pipeline, samples: Iterable[tuple[RgbImage, Sample]]) -> Scores:
    classes, counts = pipeline.spec.classes, []
    for image, sample in samples:
        prompt = Prompt(lesion_boxes(sample.mask > 127)) if pipeline.spec.needs_prompt else None
        predicted, ignored = pipeline(image, prompt).label_map.classes, sample.classes == IGNORED
        true = (sample.classes if len(classes) > 1 else 1) * (sample.mask > 127)
        pairs = ((predicted == c.value, true == n) for n, c in enumerate(classes, 1))
        counts.append([Counts.of(*pair, ignored if ignored.any() else None) for pair in pairs])
    by_class = list(zip(*counts, strict=True))
    pooled = by_class[0] if len(classes) == 1 else [sum(column, Counts()) for column in by_class]
    ratios = [count.ratios() for count in pooled]
    return Scores([r["jaccard"] for r in ratios], [r["dice"] for r in ratios])


def name_scores(split: str, spec: ModelSpec, jaccard: float, dice: float) -> dict[str, float]:
    scores = {"jaccard": jaccard, "dice": dice}
    return {score_name(split, spec, metric): round(value, 4) for metric, value in scores.items()}


def score_name(split: str, spec: ModelSpec, metric: str) -> str:
    return f"{split}_box_{metric}" if spec.training_data.labels == "boxes" else f"{split}_{metric}"
