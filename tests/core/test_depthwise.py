import torch
from torch import nn

from lesion_core.training.depthwise import run_depthwise_in_floats


def test_a_wide_depthwise_layer_gets_its_float_gradient_under_mixed_precision():
    torch.manual_seed(0)
    layer, features = nn.Conv2d(8, 8, 5, groups=8), torch.randn(2, 8, 12, 12).bfloat16()
    (expected,) = torch.autograd.grad(layer(features.float()).sum(), layer.weight)
    run_depthwise_in_floats(layer)
    with torch.autocast("cpu", torch.bfloat16):
        output = layer(features)
    assert output.dtype == torch.bfloat16
    assert torch.equal(torch.autograd.grad(output.sum(), layer.weight)[0], expected)
