"""Polygon simplification with the fewest vertices, as a shortest path (Imai and Iri)."""

import numpy as np

_FIRST_REACH = 64  # points, doubled until no longer shortcut can be within the tolerance


def simplify_ring(points: np.ndarray, tolerance: float) -> np.ndarray:
    """The fewest of a closed line's points whose edges pass within `tolerance` of all the others.

    The point farthest from their centre is always kept. Of equally few, those that lose or gain
    the least area are chosen.
    """
    start = np.square(points - points.mean(0)).sum(1).argmax()
    ring = np.roll(points, -start, axis=0)
    line = np.append(ring @ [1, 1j], complex(*ring[0]))
    swept = np.append(0, np.cumsum((line[:-1].conj() * line[1:]).imag))
    previous, errors = np.full(len(line), -1), np.zeros(len(line))
    frontier = np.array([0])
    while previous[-1] < 0:
        starts, ends = _shortcuts(line, frontier, tolerance)
        starts, ends = starts[is_new := previous[ends] < 0], ends[is_new]
        chords = (line[starts].conj() * line[ends]).imag
        total = errors[starts] + np.abs(swept[ends] - swept[starts] - chords)
        order = np.lexsort((total, ends))
        frontier, best = np.unique(ends[order], return_index=True)
        previous[frontier], errors[frontier] = starts[order[best]], total[order[best]]
    kept = [previous[-1]]
    while kept[-1]:
        kept.append(previous[kept[-1]])
    return ring[kept[::-1]]


def _shortcuts(
    line: np.ndarray, starts: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The first and last points of each edge from `starts` that may replace those between."""
    reach = _FIRST_REACH
    while True:
        ends = starts[:, None] + np.arange(1, min(reach, len(line) - 1) + 1)
        offsets = line[np.minimum(ends, len(line) - 1)] - line[starts, None]
        lengths = np.abs(offsets)
        is_far = lengths > tolerance
        # Each far point leaves a wedge of directions in which an edge passes near enough to it.
        heading = offsets[np.arange(len(starts)), is_far.argmax(1), None]
        angles = np.angle(offsets * heading.conj())
        slack = np.where(is_far, np.arcsin(tolerance / np.maximum(lengths, tolerance)), np.inf)
        low = np.maximum.accumulate(angles - slack, axis=1)
        high = np.minimum.accumulate(angles + slack, axis=1)
        if not ((low <= high) & (ends < len(line) - 1))[:, -1].any():
            break
        reach *= 2
    # An edge that ends short of an earlier point would pass it only if it went on.
    is_farthest = lengths >= np.maximum.accumulate(lengths * is_far, axis=1)
    is_valid = (low <= angles) & (angles <= high) & is_farthest & (ends < len(line))
    return starts[is_valid.nonzero()[0]], ends[is_valid]
