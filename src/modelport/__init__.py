"""Convert trained models to ONNX or PaddlePaddle, faithfully or not at all."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from modelport.core.errors import ModelportError, Refusal, Unsupported, UnsupportedError

if TYPE_CHECKING:
    from modelport.api import convert, register, verify
    from modelport.building import Builder
    from modelport.inspection import Inspection, inspect
    from modelport.ir import Node, Val
    from modelport.model import Model
    from modelport.summary import Port, Summary
    from modelport.verification.results import Verification, VerificationError

__version__ = "0.1.0"
__all__ = [
    "Builder",
    "Inspection",
    "Model",
    "ModelportError",
    "Node",
    "Port",
    "Refusal",
    "Summary",
    "Unsupported",
    "UnsupportedError",
    "Val",
    "Verification",
    "VerificationError",
    "convert",
    "inspect",
    "register",
    "verify",
]

# Loaded on first use, so that `modelport --help` does not wait for NumPy and ONNX.
_HOMES = {
    "Builder": "building",
    "Inspection": "inspection",
    "Model": "model",
    "Node": "ir",
    "Port": "summary",
    "Summary": "summary",
    "Val": "ir",
    "Verification": "verification.results",
    "VerificationError": "verification.results",
    "convert": "api",
    "inspect": "inspection",
    "register": "api",
    "verify": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'modelport' has no attribute '{name}'")
    return getattr(import_module(f"modelport.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
