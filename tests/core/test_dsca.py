import pytest
import torch
from torch.nn import functional

from lesion_core.nets.dsca import DscaNet
from lesion_core.nets.dsca_modules import ContextAttention, DenseConvolution, PoolingAttention
from lesion_core.training.methods import METHODS

FEATURES = torch.randn(2, 32, 8, 10, generator=torch.Generator().manual_seed(0))


def parameters(**settings):
    return sum(weight.numel() for weight in DscaNet(**settings).parameters())


def channel_weights(kernel, features):
    """The paper's two branches, one after the other."""
    pooled = (features.mean((2, 3)), features.amax((2, 3)))
    return (
        sum(functional.conv1d(p[:, None], kernel, padding=2) for p in pooled)
        .sigmoid()
        .view(2, -1, 1, 1)
    )


@pytest.mark.parametrize("preset", ["edge", "paper"])
def test_it_is_about_the_papers_size(preset):
    assert parameters(**METHODS["dsca"].presets[preset].network) == pytest.approx(2.2e6, rel=0.15)


def test_each_rung_of_the_ladder_adds_its_module():
    ladder = [("dc", "pa", "ca", "mea")[rung:] for rung in range(5)]
    sizes = [parameters(without=without) for without in ladder]
    assert sizes == sorted(set(sizes))
    for without in ladder:
        (logits,) = DscaNet(without=without)(torch.zeros(1, 32, 48, 3, dtype=torch.uint8))
        assert logits.shape == (1, 1, 32, 48)


def test_dc_sums_every_earlier_layer():
    module = DenseConvolution(32, 64)
    x0 = module.project(FEATURES)
    x1 = module.layers[0](x0)
    torch.testing.assert_close(module(FEATURES), x0 + x1 + module.layers[1](x0 + x1))


def test_pa_weighs_the_pooled_channels():
    module = PoolingAttention()
    expected = functional.max_pool2d(FEATURES, 2) * channel_weights(
        module.what.slide.weight, FEATURES
    )
    torch.testing.assert_close(module(FEATURES), expected)


def test_ca_equals_concatenating_its_branches():
    module = ContextAttention(32, 16)
    convolved = module.convolve(FEATURES)
    where = module.where(torch.stack([FEATURES.mean(1), FEATURES.amax(1)], 1)).sigmoid()
    branches = [convolved * where, convolved * channel_weights(module.what.slide.weight, FEATURES)]
    mixing = torch.cat([module.by_place.weight, module.by_channel.weight], 1)
    expected = functional.conv2d(torch.cat(branches, 1), mixing, module.by_channel.bias)
    torch.testing.assert_close(module(FEATURES), expected)
