from itertools import product

import numpy as np
import pytest

from lesion_core.nets.convcrf import ROUNDS, WINDOW, ConvCRF
from lesion_core.spec.model import Refinement


def run(image, unary, settings):
    outputs = ConvCRF().graph()(
        image=image[None],
        unary=unary[None, None].astype(np.float32),
        kernels=np.array(settings.kernels, np.float32),
    )
    return outputs["logits"][0, 0]


def slow_mean_field(image, unary, settings):
    """Two labels, a Potts model and a softmax, one pixel and one neighbour at a time."""

    def softmax(energy):
        return np.exp(-energy) / np.exp(-energy).sum(-1, keepdims=True)

    reach = WINDOW // 2
    colours = np.pad(image.astype(float), [(reach, reach), (reach, reach), (0, 0)])
    steps = [step for step in product(range(-reach, reach + 1), repeat=2) if any(step)]
    own_energy = np.dstack([np.zeros_like(unary), -unary])  # of skin, and of lesion
    belief = softmax(own_energy)
    for _ in range(ROUNDS):
        energy = own_energy.copy()
        for y, x in np.ndindex(unary.shape):
            alike, near = {}, {}
            for dy, dx in steps:
                gap = colours[y + reach, x + reach] - colours[y + dy + reach, x + dx + reach]
                alike[dy, dx] = np.exp(
                    -(dy**2 + dx**2) / (2 * settings.colour_reach**2)
                    - gap @ gap / (2 * settings.colour_tolerance**2)
                )
                near[dy, dx] = np.exp(-(dy**2 + dx**2) / (2 * settings.smoothness_reach**2))
            for weight, kernel in (
                (settings.colour_weight, alike),
                (settings.smoothness_weight, near),
            ):
                total = 1 + sum(kernel.values())
                for (dy, dx), strength in kernel.items():
                    if 0 <= y + dy < unary.shape[0] and 0 <= x + dx < unary.shape[1]:
                        # A label costs what the neighbour believes of the other label.
                        energy[y, x] += weight * strength / total * belief[y + dy, x + dx, ::-1]
        belief = softmax(energy)
    return np.log(belief[..., 1] / belief[..., 0])


@pytest.mark.parametrize(
    "settings", [Refinement(), Refinement(colour_weight=8, colour_reach=2, smoothness_reach=1)]
)
def test_it_matches_the_slow_reference(settings):
    random = np.random.default_rng(0)
    image, unary = random.integers(5, 40, (9, 12, 3), np.uint8), random.normal(0, 2, (9, 12))
    expected = slow_mean_field(image, unary, settings)
    np.testing.assert_allclose(run(image, unary, settings), expected, atol=1e-3)


def test_it_moves_an_outline_to_the_colour_edge():
    image = np.full((16, 32, 3), 200, np.uint8)
    image[:, :16] = 90
    two_pixels_short = np.tile((13.5 - np.arange(32)) / 4, (16, 1))
    assert (run(image, two_pixels_short, Refinement())[8] > 0).sum() == 16
