"""What each operator makes of a sparse matrix: another one, a dense result, or None."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from modelport.ir import Builder, Node, Val, traits
from modelport.ir.schemas import ML
from modelport.ir.traits import Trait
from modelport.passes.matching import const_axes, is_all, made_by
from modelport.passes.sparsity.blocks import Block, Entries, Matrix, is_uniform
from modelport.passes.sparsity.products import product
from modelport.tabular.numerics import row_max, row_sum, unchecked

MAX_TESTED_AT_ONCE = 1024  # columns; trees that test more are given the rows in chunks


def follow(b: Builder, node: Node, inputs: Sequence[Any]) -> Matrix | Val | None:
    """`inputs` are the node's, with a `Matrix` for each that has one."""
    if node.op_type == "Concat":
        return _joined(node, inputs)
    if traits.has(node.op_type, Trait.UNARY | Trait.BROADCASTING):
        return None if traits.has(node.op_type, Trait.RANDOM) else _elementwise(b, node, inputs)
    step = _OF_FIRST_INPUT.get(node.op_type)
    if step is None or not all(x is None or x.is_const for x in node.inputs[1:]):
        return None
    return step(b, node, inputs[0])


def _joined(node: Node, inputs: Sequence[Matrix | Val]) -> Matrix | None:
    if node.attrs["axis"] != 1 or not isinstance(node.outputs[0].dims[1], int):
        return None
    return Matrix([part for x in inputs for part in (x.blocks if isinstance(x, Matrix) else [x])])


def _elementwise(b: Builder, node: Node, inputs: Sequence[Any]) -> Matrix | None:
    """The other operands are matrices of one layout, and values for each column or each row."""
    first, *others = (x for x in inputs if isinstance(x, Matrix))
    if node.outputs[0].dims[1:] != (first.width,) or any(x.layout != first.layout for x in others):
        return None
    operands: list[Any] = []
    for x in inputs:
        if isinstance(x, Val) and x.const is not None and x.dims[:-1] in ((), (1,)):
            operands.append(np.broadcast_to(x.const.ravel(), first.width))
        elif isinstance(x, Val) and not (x.dims[1:] == (1,) and _spares_background(node, first)):
            return None
        else:
            operands.append(x)

    def apply(parts: Sequence[Any]) -> Val:
        return b.emit(node.op_type, parts, node.attrs)[0]

    blocks: list[Block] = []
    for index, (block, span) in enumerate(first.spans()):
        own = [x.blocks[index] if isinstance(x, Matrix) else x for x in operands]
        own = [x[span] if isinstance(x, np.ndarray) else x for x in own]
        if isinstance(block, Val):
            blocks.append(apply([_by_column(b, x) for x in own]))
            continue
        background = block.background
        if not any(isinstance(x, Val) for x in own):
            rest = [x.background if isinstance(x, Entries) else x for x in own]
            if (computed := apply([_by_column(b, x) for x in rest]).const) is None:
                return None
            background = np.broadcast_to(computed, background.shape)
        values = apply([_by_entry(b, block, x) for x in own])
        keeps_counts = node.op_type == "Cast" and values.dtype.bitwidth >= 32
        occurrences = block.occurrences if keeps_counts else None
        blocks.append(Entries(block.columns, values, background, block.is_wide, occurrences))
    return Matrix(blocks)


def _by_column(b: Builder, x: Any) -> Any:
    return b.const(x[0] if is_uniform(x) else x) if isinstance(x, np.ndarray) else x


def _by_entry(b: Builder, block: Entries, x: Any) -> Any:
    if isinstance(x, np.ndarray):
        return block.at_columns(b, x)
    return x.values if isinstance(x, Entries) else x


def _spares_background(node: Node, x: Matrix) -> bool:
    """Whether the node's operand for each row scales zeros, as a norm does, or is only a check."""
    if node.op_type == "Add":
        return unchecked(node.outputs[0]) != node.outputs[0]
    is_scaled = node.op_type == "Mul" or (node.op_type == "Div" and node.inputs[0].dims[1] != 1)
    return is_scaled and not any(block.background.any() for block in x.entries)


def _selected(b: Builder, node: Node, x: Matrix) -> Matrix | Val | None:
    chosen = node.inputs[1].const
    if node.attrs.get("axis") != 1 or chosen.ndim != 1 or not chosen.size:
        return None
    chosen = chosen % x.width
    if len(np.unique(chosen)) < len(chosen):
        return None
    part = x.select(b, chosen)
    return part if part.entries else part.dense(b)


def _widened(b: Builder, node: Node, x: Matrix) -> Matrix | None:
    """Columns of zeros at the end, as for the last terms of a vocabulary that never occur."""
    *others, after = node.inputs[1].ints("the amounts")
    fill, last = node.input(2), x.blocks[-1]
    if (
        any(others)
        or after < 0
        or node.input(3)
        or node.attrs.get("mode", "constant") != "constant"
    ):
        return None
    if isinstance(last, Val) or (fill and not is_all(fill, 0)):
        return None
    return Matrix([*x.blocks[:-1], replace(last, background=np.pad(last.background, (0, after)))])


def _is_along_rows(node: Node) -> bool:
    return const_axes(node, 1, 2) == [1] and bool(node.attrs.get("keepdims", 1))


def _has_finite_background(x: Matrix) -> bool:
    return all(np.isfinite(block.background).all() for block in x.entries)


def _summed(b: Builder, node: Node, x: Matrix) -> Val | None:
    if not _is_along_rows(node) or not _has_finite_background(x):
        return None
    parts = [row_sum(b, part if isinstance(part, Val) else part.excess(b)) for part in x.blocks]
    total: Val = reduce(b.Add, parts)
    rest = sum(block.background.sum() for block in x.entries)
    return total + b.const(rest, total.dtype) if rest else total


def _largest_magnitude(b: Builder, node: Node, x: Matrix) -> Val | None:
    if not _is_along_rows(node) or not made_by(node.inputs[0], "Abs"):
        return None
    if any(block.background.any() for block in x.entries):
        return None
    return row_max(b, b.concat([p if isinstance(p, Val) else p.excess(b) for p in x.blocks], 1))


def _multiplied(b: Builder, node: Node, x: Matrix) -> Val | None:
    weights, bias, attrs = node.inputs[1], node.input(2), node.attrs
    if set(attrs) - {"transB"} or weights.rank != 2 or (bias and bias.rank != 1):
        return None
    if not _has_finite_background(x):
        return None
    by_column = weights.const.T if attrs.get("transB") else weights.const
    return product(b, x, by_column, bias.const if bias else None)


def _through_trees(b: Builder, node: Node, x: Matrix) -> Val | None:
    """Trees need dense rows, but only of the columns that they test."""
    if not x.is_wide:
        return None
    attrs = node.attrs
    tested, attrs["nodes_featureids"] = np.unique(attrs["nodes_featureids"], return_inverse=True)

    def walk(rows: Matrix) -> Val:
        [y] = b.emit(node.op_type, [rows.dense(b)], attrs)
        return b.declare(y, node.outputs[0].dtype, (None, node.outputs[0].dims[1]))

    part = x.select(b, tested)
    return walk(part) if len(tested) <= MAX_TESTED_AT_ONCE else part.in_chunks(b, len(tested), walk)


_OF_FIRST_INPUT: dict[str, Callable[[Builder, Node, Matrix], Matrix | Val | None]] = {
    "Gather": _selected,
    "Pad": _widened,
    "ReduceSum": _summed,
    "ReduceMax": _largest_magnitude,
    "Gemm": _multiplied,
    "MatMul": _multiplied,
    f"{ML}::TreeEnsemble": _through_trees,
}
