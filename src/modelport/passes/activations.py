"""Recognises activations that the source spelled out.

0.5 * x * (1 + Erf(x / sqrt(2)))         becomes        Gelu
0.5 * x * Erfc(-x / sqrt(2))             becomes        Gelu
Clip(x + 3, 0, 6) / 6                    becomes        HardSigmoid
x * HardSigmoid(x)                       becomes        HardSwish
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from modelport.ir import DOUBLE, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ops.special import erfc
from modelport.passes.matching import either_way, made_by, number, private, same_shape

rules = Rules()

# A formula of these is analytic, so agreeing with Gelu at many points means being Gelu.
_erf = np.vectorize(math.erf)
_ANALYTIC: dict[str, Any] = {
    "Add": np.add,
    "Div": np.divide,
    "Erf": _erf,
    erfc.op_type: np.vectorize(math.erfc),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Pow": np.power,
    "Sub": np.subtract,
    "Tanh": np.tanh,
}
_POINTS = np.concatenate([np.linspace(-6, 6, 49), [-1e4, -30, 1e-3, 30, 1e4]])
_GELUS = {
    "none": _POINTS * (1 + _erf(_POINTS / math.sqrt(2))) / 2,
    "tanh": _POINTS * (1 + np.tanh(math.sqrt(2 / math.pi) * (_POINTS + 0.044715 * _POINTS**3))) / 2,
}


def _scalar(x: Val) -> float | None:
    return number(x) if x.shape == () else None


def _factors(y: Val, depth: int = 3) -> tuple[float, list[Val]]:
    """A product as a number times other values."""
    if (value := _scalar(y)) is not None:
        return value, []
    node = made_by(y, "Mul", "Div") if depth else None
    divisor = _scalar(node.inputs[1]) if node and node.op_type == "Div" else 1
    if node is None or not divisor:
        return 1, [y]
    parts = [_factors(x, depth - 1) for x in node.inputs[: 2 if node.op_type == "Mul" else 1]]
    return math.prod(p[0] for p in parts) / divisor, [x for p in parts for x in p[1]]


def _sampled(y: Val, x: Val, depth: int = 10) -> Any:
    """`y` at each of the points, if it is a formula of `x` alone."""
    if y == x:
        return _POINTS
    if (value := _scalar(y)) is not None:
        return value
    node = made_by(y, *_ANALYTIC) if depth else None
    operands = []
    for operand in node.inputs if node else ():
        operands.append(_sampled(operand, x, depth - 1))
        if operands[-1] is None:
            return None
    return _ANALYTIC[node.op_type](*operands) if node else None


def _is_gate(y: Val) -> bool:
    if made_by(y, erfc.op_type):
        return True
    node = made_by(y, "Add", "Sub")
    return node is not None and any(made_by(x, "Erf", "Tanh") for x in node.inputs)


@rules.on("Mul", "Div")
def _gelu(b: Builder, node: Node) -> Val | None:
    y = node.outputs[0]
    if y.value.dtype in (None, DOUBLE) or not y.dtype.is_floating_point():
        return None
    if not any(map(_is_gate, _factors(y)[1])):
        return None
    # Float16 constants are themselves only that close to the true ones.
    tolerance = 2e-6 if y.dtype.bitwidth == 32 else 1e-3
    for x in dict.fromkeys(x for depth in (1, 2, 3) for x in _factors(y, depth)[1]):
        with np.errstate(all="ignore"):
            values = _sampled(y, x)
        for kind, wanted in _GELUS.items():
            if values is not None and np.allclose(values, wanted, tolerance, tolerance):
                return b.Gelu(x, approximate=None if kind == "none" else kind)
    return None


def _line(y: Val) -> tuple[Val, float, float]:
    """`y` as `x * slope + offset`."""
    for scaled, constant in either_way(made_by(y, "Add")):
        if (offset := _scalar(constant)) is not None:
            slope, factors = _factors(scaled, 1)
            return (factors[0], slope, offset) if len(factors) == 1 else (scaled, 1, offset)
    return y, 1, 0


def _ramp(y: Val) -> tuple[Val, float, float, float] | None:
    """`y` as `Clip(x * slope + offset, 0, top)`."""
    clip = private(y, "Clip")
    top = number(clip.input(2)) if clip else None
    if clip is None or not top or top < 0 or number(clip.input(1)) != 0 or y.value.dtype == DOUBLE:
        return None
    x, slope, offset = _line(clip.inputs[0])
    return (x, slope, offset, top) if offset and y.dtype.is_floating_point() else None


@rules.on("Clip")
def _hard_sigmoid(b: Builder, node: Node) -> Val | None:
    x, slope, offset = _line(node.inputs[0])
    is_unit = number(node.input(1)) == 0 and number(node.input(2)) == 1
    if (
        not is_unit
        or not offset
        or x.value.dtype in (None, DOUBLE)
        or not x.dtype.is_floating_point()
    ):
        return None
    return b.HardSigmoid(x, alpha=slope, beta=offset)


@rules.on("Mul", "Div")
def _scaled_ramp(b: Builder, node: Node) -> Val | None:
    scale, factors = _factors(node.outputs[0], 2)
    for index, factor in enumerate(factors if len(factors) <= 2 else ()):
        if (ramp := _ramp(factor)) and math.isclose(scale * ramp[3], 1, rel_tol=1e-6):
            gate = b.HardSigmoid(ramp[0], alpha=ramp[1] / ramp[3], beta=ramp[2] / ramp[3])
            return gate if len(factors) == 1 else factors[1 - index] * gate
    return None


@rules.on("Mul")
def _self_gated(b: Builder, node: Node) -> Val | None:
    for x, gate in either_way(node):
        ramp, squash = private(gate, "HardSigmoid"), private(gate, "Tanh")
        if ramp and ramp.inputs[0] == x and ramp.attrs.get("beta", 0.5) == 0.5:
            if math.isclose(ramp.attrs.get("alpha", 0.2), 1 / 6, rel_tol=1e-6):
                return b.HardSwish(x)
        elif squash and (soft := private(squash.inputs[0], "Softplus")) and soft.inputs[0] == x:
            return b.Mish(x) if same_shape(x, gate) else None
    return None
