import math

import numpy as np
import pytest

from lesion_core.types.geometry import Box
from lesion_core.types.lesion import measure
from lesion_core.types.masks import mask_box
from lesion_core.types.scale import Scale, Spacing

Y, X = np.mgrid[-300:300, -300:300] + 0.5


def measured(mask, scale=None):
    box = mask_box(mask)
    return measure(mask[box.slices], box, 1, scale or Scale())


@pytest.mark.parametrize("radius", [20, 250])
def test_a_disc(radius):
    disc = measured(np.hypot(X, Y) < radius, Scale.given(0.1))
    assert disc.area_mm2 == pytest.approx(math.pi * radius**2 / 100, rel=0.01)
    assert disc.diameter_mm == pytest.approx(2 * radius / 10, rel=0.03)
    assert disc.perimeter_mm == pytest.approx(2 * math.pi * radius / 10, rel=0.015)
    assert disc.asymmetry < 0.02
    assert disc.border_irregularity < 0.04


@pytest.mark.parametrize("angle", [0, 0.4, math.pi / 4])
def test_a_rectangle_at_any_angle(angle):
    turned = (X + 1j * Y) * np.exp(1j * angle)
    rectangle = measured((abs(turned.real) < 200) & (abs(turned.imag) < 100))
    assert rectangle.diameter_px == pytest.approx(math.hypot(400, 200), rel=0.01)
    assert rectangle.perimeter_px == pytest.approx(1200, rel=0.01)
    assert rectangle.border_irregularity == pytest.approx(
        1 - 4 * math.pi * 80000 / 1200**2, abs=0.01
    )
    assert rectangle.asymmetry < 0.02
    assert rectangle.area_mm2 is None


def test_a_triangle_folds_one_way_only():
    # Folded across its axis at the centroid, an isosceles triangle leaves a third unpartnered.
    triangle = measured((abs(X) < 250) & (abs(Y) < (X + 250) / 5))
    assert triangle.asymmetry == pytest.approx(1 / 6, abs=0.01)


@pytest.mark.parametrize(("across", "down"), [(2, 1), (1, 3)])
def test_pixels_that_are_not_square_measure_the_same_shape(across, down):
    turned = (X + 1j * Y) * np.exp(0.5j)
    egg = np.hypot(turned.real / np.where(turned.real > 0, 260, 150), turned.imag / 110) < 1
    true = measured(egg, Scale.given(0.02))
    scale = Scale(Spacing(0.02 * across, 0.02 * down), pixel_aspect=across / down)
    coarse = measured(egg[::down, ::across], scale)
    for name in ("area_mm2", "diameter_mm", "perimeter_mm"):
        assert getattr(coarse, name) == pytest.approx(getattr(true, name), rel=0.01)
    for name in ("asymmetry", "border_irregularity"):
        assert getattr(coarse, name) == pytest.approx(getattr(true, name), abs=0.012)


def test_a_single_pixel():
    pixel = measure(np.ones((1, 1), bool), Box(3, 4, 1, 1), 1, Scale())
    assert (pixel.area_px, pixel.diameter_px, pixel.asymmetry) == (1, 1, 0)
