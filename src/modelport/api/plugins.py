"""The operators and passes that users add."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any, TypeVar

from modelport.catalog.entries import sources, targets
from modelport.catalog.records import Source, Target
from modelport.core.errors import ModelportError, listing
from modelport.ir import composites
from modelport.ir.editing import Rules, rewrite
from modelport.ir.program import Program
from modelport.ir.registry import registry
from modelport.passes import decomposition

F = TypeVar("F", bound=Callable[..., Any])

_passes: list[tuple[Callable[..., Any], list[str]]] = []


def registries() -> dict[str, str]:
    """The formats that have a table of operators, each with the module that fills it."""
    return {name: record.operators for name, record in records().items() if record.operators}


def records() -> dict[str, Source | Target]:
    """Each source and target, under the name of its table of operators."""
    written = {t.registry or t.name: t for t in targets().values() if t.operators}
    return {**sources(), **written}


def operators(name: str) -> list[str]:
    """What a reader or a writer can convert."""
    import_module(registries()[name])
    return [op for op in registry(name).names() if not op.startswith(f"{composites.DOMAIN}::")]


def register(kind: str, *names: str | type, harmless: Iterable[str] = ()) -> Callable[[F], F]:
    """Return a decorator that teaches modelport an operator, a layer, an estimator or a pass.

        @modelport.register("tensorflow", "ScaledTanh")
        def scaled_tanh(b, x, *, scale=1.0):
            return b.Tanh(x) * scale

    The function gets a `Builder`, the inputs as `Val`s and the attributes as keywords. It returns
    the output or a list of outputs, or raises `Refusal`. It takes precedence over a built-in
    function for the same name. See docs/guides/plugins.md.

    Args:
        kind: A format that `modelport ops` lists, such as "keras", or "pass" for a graph rewrite.
        *names: The operators that the function converts. A class stands for its name. A pass
            without names is tried on every node.
        harmless: Attributes that cannot change the result, so the function need not take them.

    Raises:
        ModelportError: The kind is unknown, or no name is given for an operator.
    """
    spelled = [name if isinstance(name, str) else name.__name__ for name in names]

    def add_pass(function: F) -> F:
        _passes.append((function, spelled))
        return function

    if kind == "pass":
        return add_pass
    if kind not in registries() or not spelled:
        kinds = listing([*registries(), "pass"])
        raise ModelportError(f"register takes one of {kinds}, and then the names to add")
    return registry(kind).op(*spelled, harmless=harmless, added=True)


def unregister(function: Callable[..., Any]) -> None:
    """Undo every registration of a function. Whatever it had overridden applies again.

    Args:
        function: A function that was decorated with `register`. Any other is ignored.
    """
    _passes[:] = [entry for entry in _passes if entry[0] is not function]
    for name in registries():
        registry(name).remove(function)


def apply_passes(program: Program) -> None:
    if _passes:  # they are promised the standard's nodes
        rewrite(program.without_verbatim(), decomposition.rules())
    for function, op_types in _passes:
        rules = Rules()
        rules.on(*op_types)(function)
        rewrite(program, rules, again=False)
