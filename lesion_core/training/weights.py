"""Networks to and from a model folder."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from lesion_core.errors import LesionError, UsageError
from lesion_core.io.files import write_atomically
from lesion_core.nets.base import Network
from lesion_core.nets.region_scores import RegionScorer
from lesion_core.spec.migrations import weights_from_version_1
from lesion_core.spec.model import WEIGHTS_FILE, ModelSpec
from lesion_core.training.methods import find_method


def save_weights(state: Mapping[str, Tensor], folder: Path) -> None:
    halved = {
        name: (tensor.half() if tensor.is_floating_point() else tensor).cpu().contiguous()
        for name, tensor in state.items()
    }
    if broken := [name for name, tensor in halved.items() if not torch.isfinite(tensor).all()]:
        raise LesionError(f"{broken[0]} does not fit half precision: lower --learning-rate")
    write_atomically(folder / WEIGHTS_FILE, save(halved))


def read_weights(folder: Path) -> dict[str, Tensor]:
    try:
        return weights_from_version_1(load_file(folder / WEIGHTS_FILE))
    except (OSError, SafetensorError) as error:
        raise UsageError(f"{folder / WEIGHTS_FILE} cannot be read: {error}") from None


def start_from(folder: Path, network: Network) -> None:
    """Load what fits. Of a head with other classes that is its first planes, the lesion's too."""
    stored, own = read_weights(folder), network.state_dict()
    for name in stored.keys() & own.keys():
        source, target = torch.atleast_1d(stored[name], own[name])
        planes = min(len(source), len(target))
        target[:planes] = source[:planes]
    for name, module in network.named_children():
        if isinstance(module, RegionScorer) and not any(key.startswith(name) for key in stored):
            module.accept_every_region()


def load_network(folder: Path) -> Network:
    spec = ModelSpec.read(folder)
    network = find_method(spec.method).build(**spec.network)
    network.load_state_dict(read_weights(folder))
    return network.eval()
