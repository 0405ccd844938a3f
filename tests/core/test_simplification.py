from itertools import combinations

import numpy as np
import pytest

from lesion_core.io.labels.polygons import fill_polygon, trace_polygon
from lesion_core.io.labels.simplification import simplify_ring
from lesion_core.types.geometry import Box


def ragged_ring(seed, count):
    random, angles = np.random.default_rng(seed), np.linspace(0, 2 * np.pi, count, endpoint=False)
    radii = 100 + 30 * np.sin(3 * angles + seed) + random.uniform(-4, 4, count)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])


def deviation(points, polygon):
    """How far the farthest point is from the polygon's edges."""
    edges, offsets = np.roll(polygon, -1, axis=0) - polygon, points[:, None] - polygon
    along = ((offsets * edges).sum(2) / (edges**2).sum(1)).clip(0, 1)
    return np.linalg.norm(offsets - along[..., None] * edges, axis=2).min(1).max()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("tolerance", [0.5, 5, 25])
def test_no_point_is_farther_than_the_tolerance(seed, tolerance):
    points = ragged_ring(seed, 700)
    assert deviation(points, simplify_ring(points, tolerance)) <= tolerance + 1e-9


@pytest.mark.parametrize("seed", range(5))
def test_no_polygon_with_fewer_vertices_is_within_it(seed):
    points = ragged_ring(seed, 14)
    simple = simplify_ring(points, 20)
    points = np.roll(points, -(points == simple[0]).all(1).argmax(), axis=0)
    fewer = (points[[0, *chosen]] for chosen in combinations(range(1, 14), len(simple) - 2))
    assert min(deviation(points, polygon) for polygon in fewer) > 20


def test_a_wide_tolerance_keeps_a_pinhole_and_a_thin_line():
    square, line = np.ones((200, 200), bool), np.ones((1, 300), bool)
    square[90:93, 90:93] = False
    for region in (square, line):
        window = Box(0, 0, *region.shape[::-1])
        assert np.array_equal(fill_polygon(trace_polygon(region, 0.05), window), region)
