"""Reads the input of a gate as a sum of products, however it is split and added."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from modelport.ir import Builder, Node, Val
from modelport.ops.recurrence import FACTORS, LINEAR, Activation
from modelport.passes.matching import const_axes, either_way, made_by

MAX_DEPTH = 12
_ACTIVATIONS = (
    "Elu",
    "HardSigmoid",
    "LeakyRelu",
    "Relu",
    "Sigmoid",
    "Softplus",
    "Softsign",
    "Tanh",
)


class MismatchError(Exception):
    """The loop does not compute what is being looked for."""


def require(found: Any) -> Any:
    if found is None or found is False:
        raise MismatchError
    return found


def width(x: Val) -> int:
    require(len(x.shape or ()) == 2 and isinstance(x.dims[1], int))
    return x.size(1)


def columns(x: Val) -> tuple[Val, int, int] | None:
    """The matrix that `x` is cut from, and the range of its columns."""
    node = x.producer
    if (
        node is None
        or node.op_type not in ("Split", "Slice")
        or len(node.inputs[0].shape or ()) != 2
    ):
        return None
    whole = node.inputs[0]
    if node.op_type == "Split":
        start = sum(map(width, node.outputs[: node.outputs.index(x)]))
        return (whole, start, start + width(x)) if node.attrs.get("axis", 0) in (1, -1) else None
    steps = node.input(4)
    if const_axes(node, 3, 2) != [1] or not node.inputs[1].is_const or (steps and steps.const != 1):
        return None
    start = slice(node.inputs[1].ints("")[0], None).indices(width(whole))[0]
    return whole, start, start + width(x)


def identity(x: Val) -> Hashable:
    """Equal for two cuts of the same columns."""
    return columns(x) or (x, 0, width(x))


@dataclass
class Sum:
    """`bias + x @ matrices[x] + x * diagonals[x] + gate * gated[gate]`, summed over the keys."""

    size: int
    bias: Val | None = None
    matrices: dict[Val, Val] = field(default_factory=dict)
    diagonals: dict[Val, Val] = field(default_factory=dict)
    gated: list[tuple[Val, Val]] = field(default_factory=list)

    def __add__(self, other: Sum) -> Sum:
        require(self.size == other.size)
        require(self.matrices.keys().isdisjoint(other.matrices))
        require(self.diagonals.keys().isdisjoint(other.diagonals))
        biases = [part.bias for part in (self, other) if part.bias is not None]
        bias = sum(biases[1:], biases[0]) if biases else None
        return Sum(
            self.size,
            bias,
            self.matrices | other.matrices,
            self.diagonals | other.diagonals,
            self.gated + other.gated,
        )

    def cut(self, start: int, stop: int) -> Sum:
        require(not self.diagonals and not self.gated)
        matrices = {x: matrix[:, start:stop] for x, matrix in self.matrices.items()}
        return Sum(stop - start, None if self.bias is None else self.bias[start:stop], matrices)


def _row(b: Builder, constant: Val, size: int) -> Val:
    require(constant.dims in ((), (1,), (size,), (1, size)))
    row = b.reshape(constant, -1)
    return row if row.dims == (size,) else b.Expand(row, [size])


def _product(x: Val, matrix: Val) -> Sum:
    joined, total, start = made_by(x, "Concat"), Sum(matrix.size(1)), 0
    if joined is None:
        return Sum(total.size, matrices={x: matrix})
    require(joined.attrs["axis"] in (1, -1))
    for part in joined.inputs:
        total += Sum(total.size, matrices={part: matrix[start : (start := start + width(part))]})
    return total


def sum_of(b: Builder, y: Val, size: int, depth: int = MAX_DEPTH) -> Sum:
    if y.is_const:
        return Sum(size, _row(b, y, size))
    require(depth > 0 and width(y) == size)
    if cut := columns(y):
        return sum_of(b, cut[0], width(cut[0]), depth - 1).cut(*cut[1:])
    node: Node = require(made_by(y, "Add", "MatMul", "Gemm", "Mul"))
    first, second, *rest = node.inputs
    if node.op_type == "Add":
        return sum_of(b, first, size, depth - 1) + sum_of(b, second, size, depth - 1)
    if node.op_type == "Mul":
        for x, constant in either_way(node):
            if constant.is_const:
                return Sum(size, diagonals={x: _row(b, constant, size)})
        return Sum(size, gated=[(first, second)])
    attrs = node.attrs
    require(second.is_const and second.rank == 2 and not attrs.get("transA"))
    require(attrs.get("alpha", 1) == attrs.get("beta", 1) == 1)
    total = _product(first, b.transpose(second, [1, 0]) if attrs.get("transB") else second)
    return total + sum_of(b, rest[0], size, depth - 1) if rest else total


def activated(y: Val) -> tuple[Activation, Val]:
    """The function that gives `y`, and its argument."""
    node = made_by(y, *_ACTIVATIONS)
    if node is None:
        return LINEAR, y
    alpha, beta = FACTORS[node.op_type]
    return Activation(
        node.op_type, node.attrs.get("alpha", alpha), node.attrs.get("beta", beta)
    ), node.inputs[0]


def gate(b: Builder, y: Val) -> tuple[Activation, Sum]:
    """A gate's function and sum. Several gates may be activated together and then split."""
    cut = columns(y)
    if cut and made_by(cut[0], *_ACTIVATIONS):
        function, total = activated(cut[0])
        return function, sum_of(b, total, width(total)).cut(*cut[1:])
    function, total = activated(y)
    return function, sum_of(b, total, width(y))
