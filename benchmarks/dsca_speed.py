"""The compiled `dsca` network against itself in eager torch, and against a ResNet-34 U-Net.

python benchmarks/dsca_speed.py
"""

from functools import partial

import torch
from common import example_inputs, peer_runner, race, report

from lesion_core.training.weights import load_network
from lesion_core.types.geometry import Size
from lesion_edge.backends import load_runtime
from lesion_edge.model_files import ModelFiles

files = ModelFiles.open("dsca")
size = files.spec.input_size
image, _ = example_inputs(size)
runners = {"dsca": partial(load_runtime(files, "cpu", "fp32").graphs["network"], image=image)}
for label, layout in {"": torch.contiguous_format, ", channels last": torch.channels_last}.items():
    eager = load_network(files.folder).to(memory_format=layout).graphs(size)["network"]
    runners[f"dsca in eager torch{label}"] = partial(eager, image=image)
for peer_size in (size, Size(256, 192)):
    runners[f"unet-resnet34 at {peer_size}"] = peer_runner("unet-resnet34", peer_size)
print(f"Input {size}")
report(race(runners, rounds=8, calls=25), "dsca")
