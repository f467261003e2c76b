"""The functions that old scripts hand to `update_registered_converter` for a booster.

modelport converts boosters inside a pipeline by itself, so these only have to be recognised.
"""

from __future__ import annotations

from typing import Any

from modelport.core.errors import ModelportError


def built_in(*arguments: Any) -> None:
    raise ModelportError("this function only stands for a converter that modelport has built in")
