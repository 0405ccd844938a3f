"""ONNX graphs written as Python expressions.

A Python float becomes a float32 constant, and an int an int64. Nothing is cast implicitly.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


def _operator(op_type: str, reflected: bool = False) -> Callable[[Tensor, object], Tensor]:
    return lambda own, other: op(op_type, *((other, own) if reflected else (own, other)))


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in the graph that is being traced."""

    name: str

    __array_ufunc__ = None  # so that numpy leaves `array * tensor` to us
    __iter__ = None  # indexing never ends
    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __matmul__, __rmatmul__ = _operator("MatMul"), _operator("MatMul", reflected=True)
    __truediv__, __mod__ = _operator("Div"), _operator("Mod")  # integers divide to integers
    __lt__, __gt__, __ge__ = _operator("Less"), _operator("Greater"), _operator("GreaterOrEqual")
    __and__, __or__ = _operator("And"), _operator("Or")

    def __neg__(self) -> Tensor:
        return op("Neg", self)

    def __invert__(self) -> Tensor:
        return op("Not", self)

    def __getitem__(self, indices: object) -> Tensor:
        return self.take(indices, 0)

    def take(self, indices: object, axis: int) -> Tensor:
        return op("Gather", self, indices, axis=axis)

    def astype(self, dtype: type) -> Tensor:
        return op("Cast", self, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def reshape(self, *shape: object) -> Tensor:
        return op("Reshape", self, vector(*shape))

    def unsqueeze(self, *axes: int) -> Tensor:
        return op("Unsqueeze", self, axes)

    def transpose(self, *axes: int) -> Tensor:
        return op("Transpose", self, perm=axes)

    def clip(self, low: object, high: object) -> Tensor:
        return op("Min", op("Max", self, low), high)

    def sum(self, *axes: int) -> Tensor:
        return self._reduced("ReduceSum", axes)

    def mean(self, *axes: int) -> Tensor:
        return self._reduced("ReduceMean", axes)

    def min(self, *axes: int) -> Tensor:
        return self._reduced("ReduceMin", axes)

    def max(self, *axes: int) -> Tensor:
        return self._reduced("ReduceMax", axes)

    def any(self, *axes: int) -> Tensor:
        return self.astype(np.float32).sum(*axes) > 0.0

    @property
    def shape(self) -> Tensor:
        return op("Shape", self)

    def _reduced(self, op_type: str, axes: Sequence[int]) -> Tensor:
        return op(op_type, self, *([axes] if axes else []), keepdims=0)


@dataclass(frozen=True)
class _Scope:
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    numbers: count[int] = field(default_factory=count)

    def new_tensor(self) -> Tensor:
        return Tensor(f"t{next(self.numbers)}")


_scope: ContextVar[_Scope] = ContextVar("scope")


def op(op_type: str, *inputs: object, **attributes: Any) -> Tensor:
    return op_with_outputs(op_type, 1, *inputs, **attributes)[0]


def op_with_outputs(op_type: str, outputs: int, *inputs: object, **attributes: Any) -> list[Tensor]:
    """An input of None is left out."""
    scope, names = _scope.get(), ["" if each is None else tensor(each).name for each in inputs]
    results = [scope.new_tensor() for _ in range(outputs)]
    scope.nodes.append(helper.make_node(op_type, names, [r.name for r in results], **attributes))
    return results


def tensor(value: object) -> Tensor:
    if isinstance(value, Tensor):
        return value
    array = np.asarray(value)
    dtype = {"f": np.float32, "i": np.int64}.get(array.dtype.kind, array.dtype)
    return op("Constant", value=numpy_helper.from_array(array.astype(dtype)))


def vector(*parts: object) -> Tensor:
    """Scalars and vectors, end to end."""
    return op("Concat", *(op("Reshape", part, [-1]) for part in parts), axis=0)


def full(shape: object, value: object) -> Tensor:
    return op("Expand", value, shape)


def arange(stop: object) -> Tensor:
    return op("Range", 0, stop, 1)


def where(condition: Tensor, chosen: object, otherwise: object) -> Tensor:
    return op("Where", condition, chosen, otherwise)


def loop(
    body: Callable[..., Sequence[object]],
    *state: object,
    times: object = None,
    condition: object = True,
) -> list[Tensor]:
    """The final state, then each further output of `body`, stacked over the iterations.

    `body(iteration, *state)` returns whether to go on, the next state, and any further outputs.
    """
    scope = _scope.get()
    iteration, going_on, *carried = (scope.new_tensor() for _ in range(2 + len(state)))
    nodes, outputs = _traced(replace(scope, nodes=[]), lambda: body(iteration, *carried))
    inputs = [
        helper.make_tensor_value_info(iteration.name, onnx.TensorProto.INT64, []),
        helper.make_tensor_value_info(going_on.name, onnx.TensorProto.BOOL, []),
        *(onnx.ValueInfoProto(name=each.name) for each in carried),
    ]
    graph = helper.make_graph(nodes, "body", inputs, [onnx.ValueInfoProto(name=n) for n in outputs])
    return op_with_outputs("Loop", len(outputs) - 1, times, condition, *state, body=graph)


def inline(graph: onnx.GraphProto, **inputs: Tensor) -> dict[str, Tensor]:
    """Call another graph. Its initializers keep their names, and must be in the main graph."""
    scope, names = _scope.get(), {name: value.name for name, value in inputs.items()}
    for node in graph.node:
        names |= {name: scope.new_tensor().name for name in node.output if name}
        takes, gives = ([names.get(n, n) for n in side] for side in (node.input, node.output))
        scope.nodes.append(helper.make_node(node.op_type, takes, gives))
        scope.nodes[-1].attribute.extend(node.attribute)
    return {output.name: Tensor(names[output.name]) for output in graph.output}


def trace(
    function: Callable[[Tensor], Tensor], takes: onnx.ValueInfoProto, gives: onnx.ValueInfoProto
) -> onnx.GraphProto:
    nodes, _ = _traced(_Scope(), lambda: [function(Tensor(takes.name))])
    nodes[-1].output[0] = gives.name
    return helper.make_graph(nodes, gives.name, [takes], [gives])


def _traced(
    scope: _Scope, function: Callable[[], Sequence[object]]
) -> tuple[list[onnx.NodeProto], list[str]]:
    """The nodes that its results need, and the results' names. Runtimes warn of other nodes."""
    token = _scope.set(scope)
    try:
        # A graph's output must be made by one of its own nodes.
        outputs = [op("Identity", result).name for result in function()]
    finally:
        _scope.reset(token)
    needed, nodes = set(outputs), []
    for node in reversed(scope.nodes):
        if needed.intersection(node.output):
            needed.update(_inputs_of(node))
            nodes.append(node)
    return nodes[::-1], outputs


def _inputs_of(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _inputs_of(inner)
