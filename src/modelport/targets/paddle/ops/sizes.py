"""Arithmetic on shapes stays in Python integers, as in `x.reshape([x.shape[0], -1])`."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from modelport.ir import INT32, INT64, Node
from modelport.ir.evaluation import EVALUATORS
from modelport.targets.paddle.code import Code, Operand

_SIGNS = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "//", "Mod": "%"}
_TESTS = {"Equal": "==", "Less": "<", "Greater": ">", "LessOrEqual": "<=", "GreaterOrEqual": ">="}
_SAME = ("Identity", "Reshape", "Squeeze", "Unsqueeze")


def follow_sizes(c: Code, node: Node, inputs: Sequence[Operand]) -> bool:
    """Bind the node's result to Python integers, if it is made of those."""
    y = node.outputs[0]
    if y.shape is None or y.rank > 1 or not inputs or not all(inputs):
        return False
    sizes = _sizes(c, node, inputs)
    if sizes is not None:
        c.bind(y, sizes)
    return sizes is not None


def _sizes(c: Code, node: Node, inputs: Sequence[Operand]) -> Sequence[str] | None:
    name, attrs, x = node.op_type, node.attrs, inputs[0]
    if name == "Shape" and x.shape is not None:
        return [x.extent(i) for i in range(x.rank)[attrs.get("start") : attrs.get("end")]]
    first = x.sizes
    if first is None:
        return None
    if name in _SAME or (
        name == "Cast" and x.dtype in (INT32, INT64) and attrs["to"] in (INT32, INT64)
    ):
        return first
    if name in ("Gather", "Slice") and all(v.setting is not None for v in inputs[1:]):
        places = EVALUATORS[name](np.arange(len(first)), *(v.const for v in inputs[1:]), **attrs)
        return [first[i] for i in np.ravel(places)]
    known = [sizes for v in inputs if (sizes := v.sizes) is not None]
    if len(known) < len(inputs) or x.dtype not in (INT32, INT64):
        return None
    if name == "Concat":
        return [size for sizes in known for size in sizes]
    sign = _SIGNS.get(name) or _TESTS.get(name)
    if sign is None:
        return None
    is_natural = all(_is_natural(c, size) for sizes in known for size in sizes)
    if not is_natural and (name == "Div" or attrs.get("fmod")):  # Python rounds down
        return None
    left, right = np.broadcast_arrays(*(np.array(sizes, object) for sizes in known))
    results = [_combined(c, one, sign, other) for one, other in zip(left, right, strict=True)]
    if is_natural and name != "Sub":
        c.natural.update(results)
    return results


def _combined(c: Code, one: str, sign: str, other: str) -> str:
    if (sign, other) in (("+", "0"), ("-", "0"), ("*", "1")):
        return one
    if sign == "+" and one.lstrip("-").isdigit() and other.isdigit():
        return str(int(one) + int(other))
    return c.let("size" if sign in _SIGNS.values() else "fits", f"{one} {sign} {other}")


def _is_natural(c: Code, size: str) -> bool:
    return size in c.natural or bool(re.fullmatch(r"\d+|.*\.shape\[\d+\]", size))
