"""Refuses a model whose results depend on the signs of eigenvectors or singular vectors.

A library's choice of those signs follows from its rounding, so no other can repeat it. In most uses
they cancel, as in `v @ diag(f(w)) @ v.T`. This follows them through the graph to see if they do.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modelport.ir import Builder, Node, Val
from modelport.ir.attributes import subgraphs

_REASON = (
    "the result depends on their signs, which LAPACK chooses by its rounding. Use them so that the "
    "signs cancel, as in v @ diag(w) @ v.T or v * sign(v[0]), or compute them outside the model"
)


@dataclass(frozen=True)
class Signs:
    """Each place on an axis of a tensor has the sign of one vector."""

    axis: int | None  # from the end; None if the whole tensor has one sign
    vectors: tuple[int, ...] | None  # None for all, if their number is open
    is_basis: bool = False  # whether some are any basis of a space, and differ by more than a sign


_MIXED = Signs(None, (), True)  # a dependence that nothing undoes
_Rule = Callable[[Node, Sequence[Any]], Signs | None]


def must_cancel(b: Builder, name: str, axes: Mapping[Val, int], count: int | None = None) -> None:
    """These tensors hold vectors with shared signs. Any after the first `count` are arbitrary."""
    layer = b.scoped("")[:-1]

    def picked(axis: int | None, vectors: Sequence[int]) -> Signs:
        is_basis = count is not None and any(vector >= count for vector in vectors)
        return Signs(None if len(vectors) == 1 else axis, tuple(vectors), is_basis)

    known = {
        x: picked(axis, range(size))
        if isinstance(size := x.dims[axis], int)
        else Signs(axis, None, count is not None)
        for x, axis in axes.items()
    }

    def check(graph: Any) -> None:
        if _Walk(b, known, picked).reaches_results(graph):
            with b.layer(layer):
                b.refuse(name, _REASON)

    b.check_when_finished(check)


@dataclass
class _Walk:
    b: Builder
    known: dict[Val, Signs]
    picked: Callable[[int | None, Sequence[int]], Signs]

    def reaches_results(self, graph: Any) -> bool:
        for node in (Node(self.b, each) for each in graph):
            given = [self.known.get(x) for x in node.inputs]
            found: Signs | None = None
            if any([self.reaches_results(inner) for inner in subgraphs(node.node)]):  # noqa: C419
                found = _MIXED
            elif any(given) and node.op_type not in ("Shape", "Size"):
                found = self._after(node, given)
            self.known |= dict.fromkeys(node.outputs, found) if found else {}
        return any(Val(self.b, y) in self.known for y in graph.outputs)

    def _after(self, node: Node, given: Sequence[Any]) -> Signs | None:
        if _MIXED in given or any(x and x.shape is None for x in (*node.inputs, *node.outputs)):
            return _MIXED
        if node.op_type in ("Gather", "Slice") and not any(given[1:]):
            return self._part(node, given[0])
        rule, is_basis = _RULES.get(node.op_type), any(signs and signs.is_basis for signs in given)
        return _MIXED if rule is None or (is_basis and rule is not _moved) else rule(node, given)

    def _part(self, node: Node, signs: Signs) -> Signs:
        x, *others = node.inputs
        if signs.axis is None:
            return signs
        axis, key = signs.axis % x.rank, None
        if node.op_type == "Gather":
            along = node.attrs.get("axis", 0) % x.rank
            if along != axis:
                return replace(signs, axis=signs.axis - (others[0].rank - 1) * (along > axis))
            key = others[0].const if others[0].rank < 2 else None
        elif (axes := node.input(3)) and axes.is_const:
            listed = [each % x.rank for each in axes.ints("")]
            if axis not in listed:
                return signs
            bounds = [y for y in (others[0], others[1], node.input(4)) if y]
            if all(y.is_const for y in bounds):
                key = slice(*(y.ints("")[listed.index(axis)] for y in bounds))
        if key is None or signs.vectors is None:
            return _MIXED
        return self.picked(signs.axis, np.ravel(np.array(signs.vectors)[key]).tolist())


def _odd(node: Node, given: Sequence[Any]) -> Signs:
    is_float = node.outputs[0].dtype.is_floating_point()
    return given[0] if is_float and not any(given[1:]) else _MIXED


def _even(node: Node, given: Sequence[Any]) -> None:
    return None


def _power(node: Node, given: Sequence[Any]) -> Signs | None:
    exponent = node.inputs[1].const
    return None if exponent is not None and (exponent % 2 == 0).all() else _MIXED


def _product(node: Node, given: Sequence[Any]) -> Signs | None:
    one, other = given
    return (None if one == other else _MIXED) if one and other else one or other


def _sum(node: Node, given: Sequence[Any]) -> Signs:
    return given[0] if given[0] == given[1] else _MIXED


def _choice(node: Node, given: Sequence[Any]) -> Signs:
    pairs = zip(node.inputs[1:], given[1:], strict=True)
    found = {signs for x, signs in pairs if signs or not _holds_only(x, 0, np.nan)}
    return found.pop() if len(found) == 1 and not given[0] else _MIXED


def _holds_only(x: Val, *numbers: float) -> bool:
    source = x.producer
    if source and source.op_type == "Expand":
        return _holds_only(source.inputs[0], *numbers)
    is_filled = source is not None and source.op_type == "ConstantOfShape"
    values = source.attrs.get("value", 0) if source and is_filled else x.const
    return values is not None and any(
        np.allclose(values, number, 0, 0, equal_nan=True) for number in numbers
    )


def _moved(node: Node, given: Sequence[Any]) -> Signs:
    signs: Signs = given[0]
    x, y = node.inputs[0], node.outputs[0]
    if signs.axis is None:
        return signs
    if node.op_type == "Transpose":
        return replace(signs, axis=node.attrs["perm"].index(signs.axis % x.rank) - x.rank)
    before, after = ([i for i in range(-z.rank, 0) if z.dims[i] != 1] for z in (x, y))
    if [x.dims[i] for i in before] != [y.dims[i] for i in after] or signs.axis not in before:
        return _MIXED
    return replace(signs, axis=after[before.index(signs.axis)])


def _across(node: Node, given: Sequence[Any]) -> Signs:
    """A sum over other axes, or a choice on one."""
    signs: Signs = given[0]
    x, y, axes = node.inputs[0], node.outputs[0], node.input(1)
    if signs.axis is None or any(given[1:]):
        return _MIXED if any(given[1:]) else signs
    if node.op_type == "GatherElements":
        listed = [node.attrs.get("axis", 0)]
    else:
        listed = axes.ints("") if axes and axes.is_const else [signs.axis]
    listed = [axis % x.rank - x.rank for axis in listed]
    axis = signs.axis + sum(other > signs.axis for other in listed) * (y.rank < x.rank)
    is_kept = signs.axis not in listed and y.dims[axis] == x.dims[signs.axis]
    return replace(signs, axis=axis) if is_kept else _MIXED


def _matrix_product(node: Node, given: Sequence[Any]) -> Signs | None:
    (x, y), (left, right) = node.inputs, given
    if x.rank < 2 or y.rank < 2:
        return _MIXED
    if left and right:
        is_paired = (left.axis, right.axis) in ((-1, -2), (None, None))
        return None if is_paired and left.vectors == right.vectors else _MIXED
    signs, inner, factor = (left, -1, y) if left else (right, -2, x)
    return signs if signs.axis != inner or _is_diagonal(factor) else _MIXED


def _is_diagonal(x: Val) -> bool:
    size, source = x.dims[-1], x.producer
    if x.rank < 2 or x.dims[-2] != size:
        return False
    if (values := x.const) is not None:
        return not values[..., ~np.eye(x.size(-1), dtype=bool)].any()
    if source is None:
        return False
    if source.op_type == "Where":
        parts = source.inputs[:1] if _holds_only(source.inputs[2], 0) else []
    else:
        parts = source.inputs if source.op_type in ("Cast", "Expand", "Mul", "Unsqueeze") else []
    return any((part.shape or ())[-2:] == (size, size) and _is_diagonal(part) for part in parts)


_RULES: dict[str, _Rule] = {
    **dict.fromkeys(("Cast", "Expand", "Identity", "Neg", "Reciprocal", "Sign"), _odd),
    **dict.fromkeys(("Abs", "IsNaN"), _even),
    **dict.fromkeys(("Div", "Mul"), _product),
    **dict.fromkeys(("Add", "Sub"), _sum),
    **dict.fromkeys(("Reshape", "Squeeze", "Transpose", "Unsqueeze"), _moved),
    **dict.fromkeys(("GatherElements", "ReduceMean", "ReduceSum"), _across),
    "MatMul": _matrix_product,
    "Pow": _power,
    "Where": _choice,
}
