"""The operators of a source format, each a plain function that builds ONNX nodes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from typing import Any, TypeVar

from modelport.core.errors import Refusal, listing, printable, quoted
from modelport.ir.builder import Builder
from modelport.ir.val import any_poisoned

F = TypeVar("F", bound=Callable[..., Any])


@dataclass
class Operator:
    """A function `(b, *inputs, **attributes)`, and the attributes that cannot change its result."""

    function: Callable[..., Any]
    harmless: frozenset[str]

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())[1:]

    @cached_property
    def keywords(self) -> dict[str, bool]:
        """Whether each keyword is required."""
        return {p.name: p.default is p.empty for p in self._parameters if p.kind is p.KEYWORD_ONLY}

    @cached_property
    def required(self) -> set[str]:
        return {key for key, is_required in self.keywords.items() if is_required}

    @cached_property
    def takes_any_keyword(self) -> bool:
        return any(p.kind is p.VAR_KEYWORD for p in self._parameters)

    @cached_property
    def input_counts(self) -> range:
        named = [
            p for p in self._parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
        ]
        variadic = any(p.kind is p.VAR_POSITIONAL for p in self._parameters)
        return range(
            sum(p.default is p.empty for p in named), 2**31 if variadic else len(named) + 1
        )


class Registry:
    """Finds the function for an operator, and refuses what that function does not handle."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.harmless: set[str] = set()  # attributes that no operator of the format depends on
        self._built_in: dict[str, Operator] = {}
        self._added: dict[str, list[Operator]] = {}  # the last of each list applies
        self._deferred: list[str] = []

    def defer(self, package: str, modules: Iterable[str]) -> None:
        """Name modules that register rare operators. They are imported once one is missed."""
        self._deferred += [f"{package}.{module}" for module in modules]

    def _complete(self) -> dict[str, Operator]:
        for module in self._deferred:
            import_module(module)
        self._deferred = []
        return self._built_in

    def op(
        self, *names: str, harmless: Iterable[str] = (), added: bool = False
    ) -> Callable[[F], F]:
        """Register a function for these operators. One that a user has `added` takes precedence."""

        def register(function: F) -> F:
            for name in names:
                if not added and name in self._built_in:
                    raise ValueError(f"{self.name} has two functions for {name}")
                operator = Operator(function, frozenset(harmless))
                if added:
                    self._added.setdefault(name, []).append(operator)
                else:
                    self._built_in[name] = operator
            return function

        return register

    def remove(self, function: Callable[..., Any]) -> None:
        """Forget a function that a user has added."""
        for name, operators in list(self._added.items()):
            operators[:] = [other for other in operators if other.function is not function]
            if not operators:
                del self._added[name]

    def find(self, name: str) -> Operator | None:
        found = self._built_in.get(name) or self._complete().get(name)
        return self._added[name][-1] if name in self._added else found

    def is_built_in(self, name: str) -> bool:
        return name in self._complete()

    def is_added(self, name: str) -> bool:
        return name in self._added

    def names(self) -> list[str]:
        return sorted({*self._complete(), *self._added})

    def apply(
        self,
        b: Builder,
        name: str,
        inputs: Sequence[Any],
        attrs: Mapping[str, Any],
        context: Mapping[str, Any] = {},
        unknown: str = "this operator is not supported",
        first: Any = None,
    ) -> Any:
        """Convert one operator of the current layer. If it is refused, the result is `b.poison`.

        A function gets the operator's name as `op_type`, and each entry of `context`, if it has a
        keyword of that name. `unknown` is the reason given for an operator without a function.
        A writer passes what its functions take in place of the Builder as `first`.
        """
        b.record(name)
        operator = self.find(name)
        if operator is None:
            return b.refuse(name, unknown)
        keywords = operator.keywords
        offered = {**context, "op_type": name}
        given = {key: offered[key] for key in offered.keys() & keywords}
        ignored = []
        for key, value in attrs.items():
            if key in keywords or (operator.takes_any_keyword and key not in operator.harmless):
                given[key] = value
            elif key not in operator.harmless and key not in self.harmless:
                ignored.append(key)
        if ignored:
            return b.refuse(name, f"the attribute {listing(sorted(ignored))} is not supported")
        if not given.keys() >= operator.required:
            missing = [key for key in keywords if key in operator.required - given.keys()]
            return b.refuse(name, f"the attribute {listing(missing)} is missing")
        if len(inputs) not in operator.input_counts:
            return b.refuse(name, f"it cannot take {len(inputs)} inputs")
        if any_poisoned(inputs):
            return b.poison
        try:
            result = operator.function(b if first is None else first, *inputs, **given)
        except Refusal as refusal:
            return b.refuse(name, str(refusal))
        except Exception as error:
            error.add_note(f"while converting {printable(name)} at {quoted(b.scoped('')[:-1])}")
            raise
        b.name_results(result if isinstance(result, (list, tuple)) else [result])
        return result


@cache
def registry(name: str) -> Registry:
    """The registry of a format. Users can add to it before the format's reader is imported."""
    return Registry(name)
