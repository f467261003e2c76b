"""What each reader and the Paddle writer can convert, from their registries."""

from __future__ import annotations

from importlib import import_module

from modelport.graph.registry import registry


def operators(name: str) -> list[str]:
    import_module("modelport.writers.paddle" if name == "paddle" else f"modelport.readers.{name}")
    return registry(name).names()
