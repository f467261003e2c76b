"""The composites that Paddle has a function for. The others are written as they decompose."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.ir import Val
from modelport.ir.functions import decompose
from modelport.ops import arithmetic, bits, special, training
from modelport.ops.attention import ATTENTION, causal_penalty
from modelport.ops.axes import fixed_count
from modelport.ops.cumulative import CUMPROD
from modelport.ops.normalization import RMS_NORMALIZATION
from modelport.ops.searching import SEARCH_SORTED
from modelport.ops.sorting import ARGSORT, SORT
from modelport.passes.matching import has_one_reader, made_by, perm_of
from modelport.targets.paddle.code import Code, Operand, op
from modelport.targets.paddle.spelling import call, literal, single

_FUNCTIONS = {
    arithmetic.TRUNC.op_type: "paddle.trunc",
    special.arctan2.op_type: "paddle.atan2",
    special.expm1.op_type: "paddle.expm1",
    special.gammaln.op_type: "paddle.lgamma",
    special.log1p.op_type: "paddle.log1p",
}
_SWAP_HEADS_AND_STEPS = [0, 2, 1, 3]


@op(*_FUNCTIONS)
def function(c: Code, *inputs: Operand, op_type: str) -> str:
    return call(_FUNCTIONS[op_type], *inputs)


@op(arithmetic.FLOOR_DIVIDE.op_type)
def floor_divide(c: Code, x: Operand, y: Operand) -> str | Val | None:
    return decompose(c.b, c.node) if x.is_float else f"{x} // {y}"


@op(arithmetic.REMAINDER.op_type)
def remainder(c: Code, x: Operand, y: Operand) -> str:
    return f"{x} % {y}"


@op(bits.LEFT_SHIFT.op_type, bits.RIGHT_SHIFT.op_type)
def shift(c: Code, x: Operand, y: Operand, *, op_type: str) -> str:
    is_left = op_type == bits.LEFT_SHIFT.op_type
    return call("shift_bits", x, y, bits=x.dtype.bitwidth, left=is_left)


@op(CUMPROD.op_type)
def cumprod(c: Code, x: Operand, *, axis: int, exclusive: int, reverse: int) -> str:
    flags = {"exclusive": bool(exclusive), "reverse": bool(reverse)}
    if not any(flags.values()):
        return call("paddle.cumprod", x, axis)
    return call("accumulate", x, axis, product=True, **flags)


@op(SORT.op_type, ARGSORT.op_type, harmless=["orders_nan"])
def sort(c: Code, x: Operand, *, op_type: str, axis: int, descending: int) -> str:
    name = "paddle.sort" if op_type == SORT.op_type else "paddle.argsort"
    return call(name, x, axis, descending=bool(descending) or None, stable=True)


@op(SEARCH_SORTED.op_type)
def searchsorted(
    c: Code, x: Operand, edges: Operand, *, right: int, nan_first: int
) -> str | Val | None:
    if edges.rank > 1 or not fixed_count(edges.dims):
        return decompose(c.b, c.node)
    if not x.is_float:
        return call("paddle.searchsorted", edges, x, right=bool(right) or None)
    if nan_first or edges.const is None or not np.isfinite(edges.const).all():
        return decompose(c.b, c.node)
    return call("search_floats", edges, x, right=bool(right))


@op(RMS_NORMALIZATION.op_type)
def rms_normalization(c: Code, x: Operand, scale: Operand, *, axis: int, epsilon: float) -> str:
    return call("rms_norm", x, scale, list(range(axis, 0)), epsilon)


@op(training.STOP_GRADIENT.op_type)
def stop_gradient(c: Code, x: Operand) -> str:
    return f"{x}.detach()"


@op(training.PADDING_ROWS.op_type)
def padding_rows(c: Code, rows: Operand, indices: Operand, *, index: int) -> str:
    # The `padding_idx` of Paddle's embedding would also set these rows to zero.
    return f"paddle.where(({indices} == {index}).unsqueeze(-1), {rows}.detach(), {rows})"


@op(training.SHARED_DROPOUT.op_type)
def shared_dropout(c: Code, x: Operand, *, rate: float, axes: list[int]) -> str:
    return f"{c.sublayer(call('nn.Dropout', single(rate), axis=list(axes)))}({x})"


@op(ATTENTION.op_type)
def attention(
    c: Code,
    query: Operand,
    key: Operand,
    value: Operand,
    bias: Operand | None = None,
    *,
    scale: float | None = None,
    is_causal: int = 0,
    dropout: float = 0.0,
) -> Any:
    """Paddle's function takes the steps before the heads, as most sources have them at first."""
    if query.dims[1] != key.dims[1]:
        return decompose(c.b, c.node)
    if is_causal:  # Paddle's own causal mask is only -10,000
        penalty = causal_penalty(c.b, query, key)
        return ATTENTION(
            c.b,
            query,
            key,
            value,
            penalty + bias if bias else penalty,
            scale=scale,
            dropout=dropout,
        )
    inputs = [_steps_first(c, x) for x in (query, key, value)]
    settings: dict[str, Any] = {"attn_mask": bias, "scale": scale}
    if dropout:
        settings |= {"dropout_p": dropout, "training": "self.training"}
    text = call("F.scaled_dot_product_attention", *inputs, **settings)
    reader = c.result.consumers[0] if has_one_reader(c.result) else None
    if reader and reader.op_type == "Transpose" and perm_of(reader) == _SWAP_HEADS_AND_STEPS:
        c.give(reader.outputs[0], text)
        return None
    return f"{text}.transpose({literal(_SWAP_HEADS_AND_STEPS)})"


def _steps_first(c: Code, x: Operand) -> str:
    source = made_by(x, "Transpose")
    if source and perm_of(source) == _SWAP_HEADS_AND_STEPS:
        return str(c.operand(source.inputs[0]))
    return f"{x}.transpose({literal(_SWAP_HEADS_AND_STEPS)})"
