"""From torch to ONNX: build aside, verify, and only then put in place."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch.utils.flop_counter import FlopCounterMode

from lesion_core.nets.base import Network, TorchGraph
from lesion_core.spec.folder import copy_model
from lesion_core.spec.model import WEIGHTS_FILE, Cost, ModelSpec
from lesion_core.training.weights import load_network
from lesion_edge.backends import load_runtime
from lesion_edge.model_files import ModelFiles
from lesion_export.onnx_graph import to_onnx
from lesion_export.verify import Agreement, compare


def export_model(source: Path, out: Path, images: Sequence[Path]) -> Agreement:
    """Write a runnable copy of the model in `source` to `out`, which may be `source` itself."""
    with TemporaryDirectory() as temporary:
        # Working on a copy keeps a run that is still training from changing the weights midway.
        staging = Path(temporary)
        spec = ModelSpec.read(source)
        spec.write(staging)
        shutil.copyfile(source / WEIGHTS_FILE, staging / WEIGHTS_FILE)
        network = load_network(staging)
        originals = network.graphs(spec.input_size)
        described = {}
        for name, graph in originals.items():
            onnx_model = to_onnx(graph, staging / WEIGHTS_FILE)
            (path := staging / f"{name}.fp32.onnx").write_bytes(onnx_model.SerializeToString())
            described[name] = graph.spec.model_copy(update={"files": {"fp32": path.name}})
        spec = spec.model_copy(update={"graphs": described, "cost": _cost(network, originals)})
        spec.write(staging)
        exported = load_runtime(ModelFiles(staging, spec), "cpu", "fp32").graphs
        agreement = compare(spec, originals, exported, images)
        copy_model(staging, out, with_weights=not (out.exists() and out.samefile(source)))
    return agreement


def _cost(network: Network, graphs: Mapping[str, TorchGraph]) -> Cost:
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        for graph in graphs.values():
            graph.module(*graph.example_inputs.values())
    parameters = sum(parameter.numel() for parameter in network.parameters())
    return Cost(parameters=parameters, gflops=round(counter.get_total_flops() / 1e9, 3))
