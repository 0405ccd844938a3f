"""A training step and the compiled network of each `paper` preset, with random weights.

python benchmarks/paper_presets.py
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from common import hardware, race

from lesion_core.nets.base import Batch, Targets
from lesion_core.spec.model import WEIGHTS_FILE
from lesion_core.synthetic import dermoscopy
from lesion_core.training.methods import METHODS
from lesion_core.training.weights import save_weights
from lesion_edge.backends.onnx_runtime import OnnxGraph
from lesion_export.onnx_graph import to_onnx


def step(network, batch):
    with torch.autocast("cpu", torch.bfloat16):
        network.loss(batch).backward()


print(hardware())
for name in ("full", "dsca"):
    recipe = METHODS[name].presets["paper"]
    network = METHODS[name].build(**recipe.network)
    image, mask = dermoscopy(0, recipe.input_size)
    with TemporaryDirectory() as temporary:
        save_weights(network.state_dict(), Path(temporary))
        weights = Path(temporary, WEIGHTS_FILE)
        graph = to_onnx(network.eval().graphs(recipe.input_size)["network"], weights)
        compiled = OnnxGraph(graph.SerializeToString(), weights.read_bytes())
    layers = image, mask * np.uint8(255), mask.view(np.uint8)
    images, *labels = (torch.tensor(np.stack([layer] * recipe.batch_size)) for layer in layers)
    batch = Batch(images, Targets(*labels))
    network.train().to(memory_format=torch.channels_last)
    runners = {"step": partial(step, network, batch), "run": partial(compiled, image=image[None])}
    times = race(runners, rounds=2)
    training = times["step"] / recipe.batch_size
    print(f"{name}: {training:.0f} ms an image to train, {times['run']:.0f} ms to run")
