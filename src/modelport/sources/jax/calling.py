"""Calls a module's main function the way that JAX does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder
from modelport.sources.jax import ops  # noqa: F401
from modelport.sources.jax.interpreter import Interpreter
from modelport.sources.jax.module import Block, Value
from modelport.sources.jax.values import by_parts, dense


def parameters(main: Block, platforms: Sequence[str]) -> list[Value]:
    """Its arguments, apart from the choice of a platform and the tokens that order effects."""
    return [x for x in main.arguments[len(platforms) > 1 :] if not x.is_token]


def call(b: Builder, main: Block, inputs: Sequence[Any], platforms: Sequence[str]) -> list[Any]:
    """The results that are tensors. Of several platforms, the CPU's code is converted."""
    wanted = parameters(main, platforms)
    if len(wanted) != len(inputs):
        raise Refusal(f"its function takes {len(wanted)} inputs, not {len(inputs)}")
    given: dict[Value, Any] = {
        own: by_parts(lambda part, own=own: b.declare(part, shape=own.shape), x)
        for own, x in zip(wanted, inputs, strict=True)
    }
    interpreter = Interpreter(b, list(given.values()))
    if len(platforms) > 1:
        names, choice = [name.lower() for name in platforms], main.arguments[0]
        given[choice] = b.const(names.index("cpu") if "cpu" in names else 0, choice.dtype)
    tensors = [y for y in main.results if not y.is_token]
    results = interpreter.run(main, [given.get(x) for x in main.arguments], tensors)
    return [dense(b, y) for y in results]
