"""Reads Keras models into a program."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from modelport.core.errors import ModelportError, UnsupportedError
from modelport.core.options import Options
from modelport.ir.program import Program
from modelport.ir.tensors import Tensor
from modelport.sources.keras import containers, layers, live, ops, tracing, weights
from modelport.sources.keras.config import parse_model
from modelport.sources.keras.context import WAYS_OUT
from modelport.sources.keras.interface import build
from modelport.sources.keras.network import Run

__all__ = ["layers", "ops", "read"]  # importing the first ones registers their operators


def read(source: Any, options: Options) -> Program:
    """Convert a file or a live model. Custom code is traced where it may be run."""
    is_live = not isinstance(source, Path)
    saved = live.describe(source) if is_live else containers.load(source)
    if saved is None:
        return tracing.trace(source, options)
    if options.sample is not None and saved.model.network is not None:
        raise ModelportError("--sample is for subclassed models. This one declares its inputs.")
    try:
        return build(saved, options)
    except UnsupportedError as error:
        has_code = any(refusal.reason.endswith(WAYS_OUT) for refusal in error.refusals)
        if not has_code or not (is_live or options.trust):
            raise
    return tracing.trace(source if is_live else tracing.load(source, saved.version), options)


def read_layers(
    config: Any, version: str, named: Mapping[str, Tensor], options: Options, runner: type[Run]
) -> Program:
    """Convert a model's configuration, with weights that are named as in `dense/kernel`."""
    saved = parse_model(config, version)
    weights.bind_by_name(saved.model, named)
    return build(saved, options, runner)
