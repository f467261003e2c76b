"""Operators that pad, cut or mask a tensor."""

from __future__ import annotations

from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import (
    BOOL,
    STRING,
    Builder,
    Node,
    Val,
)
from modelport.passes.definitions.rewriter import Rewriter


def padded_axis(
    b: Rewriter, x: Val, axis: int, before: Val, after: Val, mode: str, fill: Val | None
) -> Val:
    whole = b.scalar(b.dim(x, axis))
    places = b.arange(whole + before + after) - before
    if mode == "constant":
        blank: Any = b.const("" if x.dtype == STRING else 0, x.dtype) if fill is None else fill
        edge = b.Expand(b.scalar(blank), b.vector(b.shape(x, 0, axis), 1, b.shape(x, axis + 1)))
        places = b.Where((places < 0) | (places > whole), whole, places)
        return b.Gather(b.concat([x, edge], axis), places, axis=axis)
    # Negative amounts crop first, and the padding repeats what is left.
    first = b.Max(-before, 0)
    size, places = whole - first + b.Min(after, 0), places - first
    if mode == "edge":
        places = b.Min(b.Max(places, 0), size - 1)
    elif mode == "wrap":
        places = b.Mod(places, size)
    elif mode == "reflect":
        places = size - 1 - b.Abs(b.Mod(places, b.Max(size * 2 - 2, 1)) - (size - 1))
    else:
        raise Refusal(f"there is no mode '{mode}'")
    return b.Gather(x, places + first, axis=axis)


def _diagonals(b: Rewriter, x: Val) -> Val:
    """For each place of a matrix, how far it lies to the right of the main diagonal."""
    return b.arange(b.dim(x, -1)) - b.Unsqueeze(b.arange(b.dim(x, -2)), [1])


def triangle(b: Rewriter, node: Node) -> Val:
    x, k = node.inputs[0], b.scalar(node.input(1) or b.const(0))
    dropped = _diagonals(b, x) < k if node.attrs.get("upper", 1) else _diagonals(b, x) > k
    if x.dtype == BOOL:
        return b.And(x, ~dropped)
    return b.Where(dropped, b.const("" if x.dtype == STRING else 0, x.dtype), x)


def eye(b: Rewriter, node: Node) -> Val:
    on = b.Equal(_diagonals(b, node.inputs[0]), node.attrs.get("k", 0))
    return b.cast(on, node.outputs[0].dtype)


def equal_parts(b: Builder, x: Val, axis: int, count: int) -> Val:
    """The sizes that a Split takes if it is given none. The last part may be shorter."""
    part = (b.dim(x, axis) + (count - 1)) / count
    return b.vector([part] * (count - 1), b.dim(x, axis) - part * (count - 1))
