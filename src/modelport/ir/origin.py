"""What a model that was read from ONNX remembers of its source."""

from __future__ import annotations

from dataclasses import dataclass, replace

import onnx_ir as ir

from modelport.core.errors import UnsupportedError

ORIGIN = "origin"  # key of the model's `meta`


@dataclass(frozen=True)
class Origin:
    opsets: dict[str, int]
    # The source's own nodes at its own opset, with the same inputs and outputs as the model.
    # None once a change has been made that only the model has.
    verbatim: ir.Model | None
    has_retired_operators: bool = False
    # Why the source has no form at opset 21 or later. The model is then `verbatim` itself.
    obstacle: UnsupportedError | None = None


def origin_of(model: ir.Model) -> Origin | None:
    origin: Origin | None = model.meta.get(ORIGIN)
    return origin


def require_modern(model: ir.Model) -> ir.Model:
    """The model, if passes can work on it."""
    origin = origin_of(model)
    if origin is not None and origin.obstacle is not None:
        raise origin.obstacle
    return model


def all_forms(model: ir.Model) -> list[ir.Model]:
    """The model and its verbatim form, for a change that must be made to both."""
    origin = origin_of(model)
    if origin is None or origin.verbatim is None or origin.verbatim is model:
        return [model]
    return [model, origin.verbatim]


def sole_form(model: ir.Model) -> ir.Model:
    """The model without its verbatim form, for a change that only passes can make."""
    if origin := origin_of(require_modern(model)):
        model.meta[ORIGIN] = replace(origin, verbatim=None)
    return model
