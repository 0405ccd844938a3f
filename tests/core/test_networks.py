"""The contract that every method's network keeps."""

import numpy as np
import pytest
import torch

from lesion_core.nets.base import Batch, Targets
from lesion_core.synthetic import dermoscopy, oral
from lesion_core.training.methods import METHODS
from lesion_core.training.weights import read_weights, save_weights
from lesion_core.types.geometry import Size
from lesion_core.types.label_map import IGNORED

SIZE = Size(160, 96)
DRAWINGS = {
    "one": dermoscopy(0, SIZE),
    "several": oral(0, SIZE),
    "none": dermoscopy(1, SIZE, shape=None),
}


def batch_of(*names):
    images, masks = zip(*(DRAWINGS[name] for name in names), strict=True)
    layers = np.stack(images), np.stack(masks) * np.uint8(255), np.stack(masks).view(np.uint8)
    tensors, boxes = [*map(torch.tensor, layers)], torch.tensor([[40.0, 20, 80, 56]] * len(names))
    return Batch(tensors[0], Targets(*tensors[1:]), boxes=boxes)


@pytest.fixture(params=METHODS)
def network(request):
    torch.manual_seed(0)
    method = METHODS[request.param]
    return method.build(**method.presets["edge"].network)


@pytest.mark.parametrize("names", [("one", "several", "none"), ("none", "none")])
@pytest.mark.parametrize("mixed_precision", [False, True])
def test_every_trained_weight_gets_a_gradient(network, names, mixed_precision):
    """Distributed training stalls if one does not."""
    with torch.autocast("cpu", torch.bfloat16, enabled=mixed_precision):
        loss = network.train().loss(batch_of(*names))
    loss.backward()
    assert loss.isfinite()
    trained = {name: p for name, p in network.named_parameters() if p.requires_grad}
    assert [n for n, p in trained.items() if p.grad is None or not p.grad.isfinite().all()] == []


@pytest.mark.parametrize("name", ["fast", "dsca", "unet", "full"])
def test_several_classes_get_a_plane_each_and_a_gradient(name):
    torch.manual_seed(0)
    method, batch = METHODS[name], batch_of("one", "several")
    network = method.build(**method.presets["edge"].network | {"classes": 3})
    batch.targets.classes[1] *= 3
    network.train().loss(batch).backward()
    assert all(p.grad is not None for p in network.parameters() if p.requires_grad)
    (graph,) = (g for g in network.eval().graphs(SIZE).values() if "classes" in g.output_names)
    outputs = graph(**{name: tensor.numpy() for name, tensor in graph.example_inputs.items()})
    assert outputs["classes"].shape == (1, 3, *outputs["logits"].shape[2:])


@pytest.mark.parametrize("name", ["fast", "dsca", "unet"])
def test_ignored_pixels_are_not_in_the_loss(name):
    method, batch = METHODS[name], batch_of("one", "several")
    network = method.build(**method.presets["edge"].network).eval()
    outputs = network.predict(batch.images)
    outputs.logits.retain_grad()
    batch.targets.masks[:, :, 80:], batch.targets.classes[:, :, 80:] = 0, IGNORED
    network.mask_loss(outputs, batch).backward()
    left, right = outputs.logits.grad.chunk(2, dim=3)
    assert (bool(left.any()), bool(right[..., 1:].any())) == (True, False)


def test_a_few_steps_lower_the_loss(network):
    optimizer, losses = torch.optim.Adam(network.train().parameters(), 5e-4), []
    for _ in range(8):
        losses.append(network.loss(batch_of("one", "none")))
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < 0.9 * losses[0]


def test_shapes_do_not_depend_on_the_image(network):
    graph = network.eval().graphs(SIZE)["network"]
    inputs = {name: tensor.numpy() for name, tensor in graph.example_inputs.items()}
    outputs = (graph(**inputs | {"image": i[None]}) for i, _ in DRAWINGS.values())
    shapes = [{name: output.shape for name, output in each.items()} for each in outputs]
    assert shapes[0] == shapes[1] == shapes[2]


def test_weights_survive_half_precision(network, tmp_path):
    save_weights(network.state_dict(), tmp_path)
    torch.testing.assert_close(
        read_weights(tmp_path), dict(network.state_dict()), check_dtype=False, rtol=1e-3, atol=1e-6
    )


@pytest.mark.parametrize("are_tiles", [False, True])
def test_only_empty_tiles_teach_the_mask(are_tiles):
    """A whole image without a lesion is left to the classifiers."""
    network = METHODS["fast"].build(**METHODS["fast"].presets["edge"].network)
    network.train().loss(batch_of("none", "none")._replace(are_tiles=are_tiles)).backward()
    assert bool(network.head.weight.grad.any()) == are_tiles


def test_fast_is_blind_to_a_tint_over_the_whole_image():
    network = METHODS["fast"].build(**METHODS["fast"].presets["edge"].network)
    image = torch.tensor(DRAWINGS["one"][0][None] // 2)
    tinted = image + torch.tensor([90, 10, 40], dtype=torch.uint8)
    features, mirrored = network.eval().stem(image), network.stem(image.flip(2))
    assert (network.stem(tinted) - features).abs().max() < 1e-3 * (mirrored - features).abs().max()
