"""Weights that an operator needs in another arrangement than the source stores them in."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from weakref import WeakKeyDictionary

import numpy as np

from modelport.ir import Builder, DataType, Val
from modelport.ir import graph as ir

_made: WeakKeyDictionary[Builder, dict[Hashable, ir.Value]] = WeakKeyDictionary()


def stored(b: Builder, name: str, arranged: Val, *, is_trainable: bool) -> Val:
    """A constant that was computed from weights, as one lazy weight that takes their place.

    The same arrangement of the same weights gives the same result, so two uses stay tied.
    """

    def declare() -> Val:
        return (b.parameter if is_trainable else b.buffer)(name, arranged.value.const_value)

    if arranged.kind == "literal":
        return declare()
    return _once(b, (_recipe(arranged), is_trainable), declare)


def shared_zeros(b: Builder, shape: tuple[int, ...], dtype: DataType) -> Val:
    """One literal for each shape, however large, to stand beside tied weights."""
    return _once(b, (shape, dtype), lambda: b.const(np.zeros(shape, dtype.numpy())))


def _once(b: Builder, key: Hashable, make: Callable[[], Val]) -> Val:
    made = _made.setdefault(b, {})
    if key not in made:
        made[key] = make().value
    return Val(b, made[key])


def _recipe(x: Val) -> Hashable:
    """Equal for two constants that the same steps compute from the same weights."""
    recipes: dict[Val, int] = {}
    steps: list[Hashable] = []

    def visit(y: Val) -> int:
        if y not in recipes:
            node = y.producer
            if y.kind == "literal":
                steps.append((y.dtype, y.shape, y.require_const("").tobytes()))
            elif node is None or not y.is_const:
                steps.append(y.value)
            else:
                inputs = tuple(None if v is None else visit(v) for v in node.inputs)
                steps.append((node.op_type, repr(node.attrs), inputs, node.outputs.index(y)))
            recipes[y] = len(steps) - 1
        return recipes[y]

    visit(x)
    return tuple(steps)
