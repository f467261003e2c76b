"""The known sources and targets: each package of `sources` and `targets`, and any added."""

from __future__ import annotations

import pkgutil
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from modelport.catalog.records import Source, Target


@cache
def sources() -> dict[str, Source]:
    return _found("modelport.sources", "SOURCE")


@cache
def targets() -> dict[str, Target]:
    return _found("modelport.targets", "TARGET")


def add(record: Source | Target) -> None:
    if isinstance(record, Source):
        sources()[record.name] = record
    else:
        targets()[record.name] = record


def _found(package: str, variable: str) -> dict[str, Any]:
    modules = pkgutil.iter_modules(import_module(package).__path__, f"{package}.")
    records = (getattr(import_module(module.name), variable) for module in modules)
    return {record.name: record for record in records}


def target_of(result: Path) -> Target:
    # ONNX comes last, since its files have no mark, and its reader says what else a file is.
    known = sorted(targets().values(), key=lambda target: target.name == "onnx")
    return next(target for target in known if target.is_result(result))
