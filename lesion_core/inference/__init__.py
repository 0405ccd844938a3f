"""Image to mask, written once around a callable so that torch and ONNX Runtime share the code."""

from collections.abc import Mapping

from lesion_core.inference.base import Graph, Pipeline
from lesion_core.inference.boxes import BoxesPipeline
from lesion_core.inference.dense import DensePipeline
from lesion_core.inference.instances import InstancesPipeline
from lesion_core.inference.prompt import PromptPipeline
from lesion_core.spec.model import ModelSpec

__all__ = ["Graph", "Pipeline", "build_pipeline"]

_PIPELINES: dict[str, type[Pipeline]] = {
    "dense": DensePipeline,
    "instances": InstancesPipeline,
    "boxes": BoxesPipeline,
    "prompt": PromptPipeline,
}


def build_pipeline(spec: ModelSpec, graphs: Mapping[str, Graph]) -> Pipeline:
    return _PIPELINES[spec.pipeline](spec, graphs)
