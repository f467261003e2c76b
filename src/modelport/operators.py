"""What each reader and the Paddle writer can convert, from their registries."""

from __future__ import annotations

from importlib import import_module

from modelport.ir.registry import registry


def operators(name: str) -> list[str]:
    import_module("modelport.targets.paddle" if name == "paddle" else f"modelport.sources.{name}")
    return registry(name).names()
