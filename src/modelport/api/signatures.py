"""Shows the `**options` of a function in `help`. Editors read them from `keywords` instead."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from modelport.core.options import Option

F = TypeVar("F", bound=Callable[..., Any])


def with_keywords(options: Mapping[str, Option]) -> Callable[[F], F]:
    def describe(function: F) -> F:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option.default)
            for name, option in options.items()
        ]
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *keywords])
        lines = "".join(f"    {name}: {option.keyword_help}\n" for name, option in options.items())
        function.__doc__ = f"{inspect.getdoc(function)}\n\nKeywords:\n{lines}"
        return function

    return describe
