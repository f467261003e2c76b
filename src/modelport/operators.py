"""What each reader and the Paddle writer can convert, from their registries."""

from __future__ import annotations

from importlib import import_module

from modelport.ir import composites
from modelport.ir.registry import registry


def operators(name: str) -> list[str]:
    import_module("modelport.targets.paddle" if name == "paddle" else f"modelport.sources.{name}")
    return [op for op in registry(name).names() if not op.startswith(f"{composites.DOMAIN}::")]
