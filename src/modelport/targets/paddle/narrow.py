"""A narrow type is held in a wider one, and its results round or overflow as in the source."""

from __future__ import annotations

from modelport.ir import Val
from modelport.ir import graph as ir
from modelport.ir.types import type_name
from modelport.ops.cumulative import CUMPROD
from modelport.targets.paddle.spelling import call, is_narrow, literal

_OVERFLOWING = {
    *("Abs", "Add", "BitShift", "BitwiseNot", "Cast", "CumProd", "CumSum", "Div", "MatMul", "Mul"),
    *("Neg", "Pow", "ReduceProd", "ReduceSum", "ScatterElements", "ScatterND", "Sub"),
    CUMPROD.op_type,
}
# Each of their results is a value of the narrow type already.
_EXACT = {
    *("Abs", "Cast", "CastLike", "Ceil", "Clip", "Concat", "ConstantOfShape", "Expand", "Flatten"),
    *("Floor", "Gather", "GatherElements", "GatherND", "Identity", "If", "Loop", "Max", "MaxPool"),
    *("Min", "Neg", "Pad", "ReduceMax", "ReduceMin", "Relu", "Reshape", "Round", "Scan", "Sign"),
    *("Slice", "Split", "Squeeze", "Tile", "TopK", "Transpose", "Trilu", "Unsqueeze", "Where"),
}


def wrapped_around(op_type: str, y: Val, expression: str) -> str:
    dtype = y.value.dtype
    if op_type not in _OVERFLOWING or dtype is None or not dtype.is_integer():
        return expression
    if not is_narrow(dtype):
        return expression
    return call("wrap_around", expression, bits=dtype.bitwidth, signed=dtype.is_signed())


def rounded(op_type: str, y: Val, expression: str) -> str:
    name = type_name(y.dtype) if isinstance(y.value.type, ir.TensorType) else None
    if op_type in _EXACT or name not in ("float16", "bfloat16"):
        return expression
    return call("round_to", expression, literal(name))
