"""An old option that cannot be honoured is an error."""

from __future__ import annotations

from typing import Any

from modelport.core.errors import ModelportError

REGISTER = "Write the function for modelport.register"


def reject(advice: str, **options: Any) -> None:
    for name, value in options.items():
        if value:
            raise ModelportError(f"the option {name} is not supported. {advice}.")
