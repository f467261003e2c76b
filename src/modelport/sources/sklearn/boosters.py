"""The readers of the libraries whose estimators can stand inside a pipeline."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType
from typing import Any

_LIBRARIES = ("xgboost", "lightgbm", "catboost")
_PREDICTING = ("predict", "predict_proba", "decision_function")


def reader_of(estimator: Any) -> ModuleType | None:
    """The reader for a booster, unless a subclass has changed how it predicts."""
    for kind in type(estimator).__mro__:
        if (package := kind.__module__.partition(".")[0]) in _LIBRARIES:
            return import_module(f"modelport.sources.{package}.reader")
        if any(method in vars(kind) for method in _PREDICTING):
            break
    return None
