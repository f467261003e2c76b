"""Recognises erfc, which JAX spells as sixty nodes of polynomials, and so the exact Gelu."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from modelport.ir import FLOAT, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ops.special import erfc
from modelport.passes.matching import made_by, number

rules = Rules()

_STEPS: dict[str, Any] = {
    "Abs": np.abs,
    "Add": np.add,
    "Div": np.divide,
    "Exp": np.exp,
    "Less": np.less,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Sub": np.subtract,
    "Where": np.where,
}
_MAX_DEPTH = 64
_FAR = np.geomspace(1e-6, 3e38, 200)
_POINTS = np.concatenate([np.linspace(-12, 12, 2401), _FAR, -_FAR])
_ERFC = np.vectorize(math.erfc)(_POINTS)


def _sampled(y: Val, known: dict[Val, Any], depth: int = _MAX_DEPTH) -> Any:
    """`y` at each of the points, if it is a formula of what is known."""
    if y not in known:
        node = made_by(y, *_STEPS) if depth else None
        operands = [_sampled(x, known, depth - 1) for x in node.inputs] if node else []
        if node is None:
            known[y] = number(y) if y.shape == () else None
        else:
            is_open = any(x is None for x in operands)
            known[y] = None if is_open else _STEPS[node.op_type](*operands)
    return known[y]


@rules.on("Where")
def _erfc(b: Builder, node: Node) -> Val | None:
    """Its last step chooses by |x| < 1."""
    test = made_by(node.inputs[0], "Less")
    size = made_by(test.inputs[0], "Abs") if test and number(test.inputs[1]) == 1 else None
    if size is None or size.inputs[0].value.dtype != FLOAT:
        return None
    with np.errstate(all="ignore"):
        values = _sampled(node.outputs[0], {size.inputs[0]: _POINTS})
    is_erfc = values is not None and np.allclose(values, _ERFC, 1e-5, 1e-37)
    return erfc(b, size.inputs[0]) if is_erfc else None
