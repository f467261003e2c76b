"""Loops in their old forms, and the operators that old opsets must compute with one."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import INT64, STRING, Node, Val
from modelport.ir import graph as ir
from modelport.passes.definitions import loops
from modelport.targets.onnx.lowering.table import (
    ALWAYS,
    OLD_RUNTIMES,
    Lowerer,
    Result,
    below,
    operands,
)


@below(11, "Range")
def _range(b: Lowerer, node: Node) -> Val:
    start, limit, delta = node.inputs
    if (known := node.outputs[0].const) is not None:
        return b.const(known)
    if start.dtype.is_floating_point():
        count = b.Ceil((limit - start) / delta)
    else:
        span, stride = b.cast(limit, INT64) - b.cast(start, INT64), b.cast(delta, INT64)
        count = span if stride.const == 1 else (span + stride - b.Sign(stride)) / stride
    return b.loop(lambda _, x: (None, [x + delta], [x]), [start], trips=count)[1]


below(11, "CumSum")(loops.running)
below(26, "CumProd")(loops.running)


@below(11, "Loop")
def _loop_without_state(b: Lowerer, node: Node) -> Result:
    """An old Loop needs at least one variable."""
    if len(node.inputs) > 2:
        return None

    def advance(step: Val, idle: Val) -> Any:
        go_on, *scanned = loops.inline(b, node.attrs["body"], [step, b.const(True)])
        return go_on, [idle], scanned

    return b.loop(advance, [0.0], trips=node.input(0), condition=node.input(1))[1:]


@below(OLD_RUNTIMES, "Loop")
def _loop_with_condition(b: Lowerer, node: Node) -> None:
    """ONNX Runtime 1.8 crashes on a Loop that omits it."""
    if node.input(1) is None:
        b.set_input(node.node, 1, b.const(True))


@below(ALWAYS, "Scan")
def _scan_as_loop(b: Lowerer, node: Node) -> Result:
    attrs = node.attrs
    axes = [*attrs.get("scan_input_axes", ()), *attrs.get("scan_output_axes", ())]
    # ONNX Runtime runs a Scan only if it knows the rank of each result.
    has_ranks = all(y.shape is not None for y in attrs["body"].outputs)
    if has_ranks and b.target >= (9 if min(axes, default=0) >= 0 else 11):
        return None
    return loops.scan(b, node)


@below(11, "If")
def _branches_of_one_shape(b: Lowerer, node: Node) -> None:
    attrs = node.attrs
    for pair in zip(attrs["then_branch"].outputs, attrs["else_branch"].outputs, strict=True):
        one, other = (value.shape for value in pair)
        if one is None or other is None:
            continue
        sizes = (dims for dims in zip(one, other, strict=False) if str not in map(type, dims))
        if len(one) != len(other) or any(a != z for a, z in sizes):
            raise Refusal("its branches must give the same shapes at this opset")


@below(14, "Identity")
def _copy_of_sequence(b: Lowerer, node: Node) -> Result:
    [x], [y] = operands(node), node.outputs
    if not isinstance(x.value.type, ir.SequenceType):
        return None
    if not y.value.is_graph_output():
        return x
    sizes = [d if isinstance(d, int) else 0 for d in x.shape or ()]
    filler = b.Expand(b.const("" if x.dtype == STRING else 0, x.dtype), np.array(sizes, np.int64))
    return b.SequenceErase(b.SequenceInsert(x, filler))
