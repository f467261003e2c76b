"""Changes of type, and with them the formulas of sizes that Python computes in float64."""

from __future__ import annotations

from modelport.core.errors import Refusal
from modelport.ir import BOOL, DOUBLE, FLOAT, INT64, Val
from modelport.ops.arithmetic import floor_divide
from modelport.passes.matching import made_by, number
from modelport.targets.tflite.selector import Selector, op
from modelport.targets.tflite.sizes import MAX_TERM

_IN_FORMULAS = {"Add", "Div", "Max", "Min", "Mul", "Neg", "Pow", "Sqrt", "Sub"}
_IN_FORMULAS |= {"Reshape", "Squeeze", "Unsqueeze"}


@op("Cast", harmless=["round_mode", "saturate", "to"])  # the first two are for float8
def cast(b: Selector, x: Val) -> Val:
    dtype = b.result.dtype
    if x.dtype == dtype:
        return x
    if x.dtype == DOUBLE and dtype.is_floating_point() and (y := _in_float32(b, x)):
        return b.cast(y, dtype)
    if x.dtype == DOUBLE and dtype.is_integer() and (y := _whole_quotient(b, x)):
        return b.cast(y, dtype)
    if dtype.is_string():
        raise Refusal("LiteRT does not write numbers as text")
    return b.builtin("CAST", x)


def _size_behind(b: Selector, x: Val) -> Val | None:
    """Other integers, such as timestamps, may need all the digits of float64."""
    widening = made_by(x, "Cast")
    return widening.inputs[0] if widening and b.sizes.holds(widening.inputs[0]) else None


def _in_float32(b: Selector, x: Val, depth: int = 10) -> Val | None:
    """A formula such as 1 / sqrt(size), which is rounded to float32 in the end."""
    if leaf := x if x.is_const else _size_behind(b, x):
        return b.cast(leaf, FLOAT)
    node = x.producer
    if node is None or node.op_type not in _IN_FORMULAS or not depth:
        return None
    inputs = [_in_float32(b, v, depth - 1) if v.dtype == DOUBLE else v for v in node.inputs]
    return b.again(node, *inputs)[0] if all(inputs) else None


def _whole_quotient(b: Selector, x: Val) -> Val | None:
    """`ceil(size / stride)` and its kin, in integers."""
    rounding = made_by(x, "Ceil", "Floor")
    division = made_by(rounding.inputs[0] if rounding else x, "Div")
    if division is None:
        return None
    size, stride = _size_behind(b, division.inputs[0]), number(division.inputs[1])
    if size is None or stride is None or stride % 1 or not 0 < stride < MAX_TERM:
        return None
    size = b.cast(size, INT64)
    if rounding is None:
        return size / int(stride)
    above = int(stride) - 1 if rounding.op_type == "Ceil" else 0
    return floor_divide(b, size + above, int(stride))


@op("BitCast", harmless=["to"])
def reinterpret(b: Selector, x: Val) -> Val:
    if BOOL in (x.dtype, b.result.dtype):
        return b.cast(x, b.result.dtype)
    return b.builtin("BITCAST", x)
