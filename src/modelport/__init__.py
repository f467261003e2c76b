"""Convert trained models to ONNX, PaddlePaddle or TFLite, faithfully or not at all.

Start with `convert`, which returns a `Model` that you can save, run and verify:

    model = modelport.convert("model.keras")
    model.save("model.onnx")
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from modelport.core.errors import ModelportError, Refusal, Unsupported, UnsupportedError

if TYPE_CHECKING:
    from modelport.api.builder import Builder
    from modelport.api.conversion import convert, verify
    from modelport.api.inspection import Inspection, inspect
    from modelport.api.model import Model
    from modelport.api.plugins import register, unregister
    from modelport.api.summary import Summary
    from modelport.ir import Node, Val
    from modelport.ir.description import Port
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
    "unregister",
    "verify",
]

# Loaded on first use, so that `modelport --help` does not wait for NumPy and ONNX.
_HOMES = {
    "Builder": "api.builder",
    "Inspection": "api.inspection",
    "Model": "api.model",
    "Node": "ir",
    "Port": "ir.description",
    "Summary": "api.summary",
    "Val": "ir",
    "Verification": "verification.results",
    "VerificationError": "verification.results",
    "convert": "api.conversion",
    "inspect": "api.inspection",
    "register": "api.plugins",
    "unregister": "api.plugins",
    "verify": "api.conversion",
}


if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'modelport' has no attribute '{name}'")
        return getattr(import_module(f"modelport.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
