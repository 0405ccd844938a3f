"""Timing a pipeline's graphs from the outside."""

import time
from collections.abc import Mapping
from functools import partial

import numpy as np

from lesion_core.inference import Graph


class TimedGraphs:
    """`graphs` run the ones that were given, and note when each call began and ended."""

    def __init__(self, graphs: Mapping[str, Graph]) -> None:
        self.calls: list[tuple[float, float]] = []
        self.graphs = {name: partial(self._run, graph) for name, graph in graphs.items()}

    def take_seconds(self) -> float:
        """Spent in the graphs since it was last asked."""
        calls, self.calls = self.calls, []
        return sum(ended - began for began, ended in calls)

    def _run(self, graph: Graph, /, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        began = time.perf_counter()
        outputs = graph(**inputs)
        self.calls.append((began, time.perf_counter()))
        return outputs
