"""Tells the user's own code from that of the libraries that modelport knows."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

_LIBRARIES = {
    *sys.stdlib_module_names,
    *("catboost", "imblearn", "joblib", "lightgbm", "modelport", "numpy", "pandas", "scipy"),
    *("category_encoders", "skl2onnx", "sklearn", "xgboost"),
}


def package_of(thing: Any) -> str:
    module = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None)
    return str(module or type(thing).__module__).partition(".")[0]


def is_own(thing: Any) -> bool:
    """For a module, a class or a function."""
    return package_of(thing) not in _LIBRARIES
