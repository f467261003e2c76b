"""Follows the error through a model, layer by layer, under the source's names."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np

from modelport.catalog.running import FULL, Arrays
from modelport.ir import graph as ir
from modelport.ir.annotations import KIND, LAYER
from modelport.ir.attributes import subgraphs
from modelport.ir.program import Program
from modelport.ir.traversal import captured
from modelport.verification.comparison import deviation_of
from modelport.verification.results import LayerError


def inner_names(model: Program) -> list[str]:
    """The tensors that depend on an input and hold floats, in the order that they are computed."""
    values = (y for node in model.graph for y in node.outputs)
    return [
        y.name
        for y in values
        if y.name and y.const_value is None and y.dtype and y.dtype.is_floating_point()
    ]


def _error_in_any_layout(got: Any, want: Any) -> float | None:
    """The relative error of an inner tensor, which may be transposed. None if unrelated."""
    if not isinstance(got, np.ndarray) or not isinstance(want, np.ndarray):
        return None
    if got.dtype.kind != "f" or want.dtype.kind != "f" or got.size != want.size or not got.size:
        return None
    orders = permutations(range(got.ndim)) if got.ndim == want.ndim <= 5 else ()
    layouts = [got.transpose(o) for o in orders if tuple(got.shape[a] for a in o) == want.shape]
    best = math.inf
    for layout in layouts[:6] or [got.reshape(want.shape)]:
        best = min(best, deviation_of([(layout, want)]).error)
        if best < FULL.ceiling:
            break
    return best


def layer_errors(reference: Program, got: Arrays, want: Arrays) -> list[LayerError]:
    """The error at each tensor that both sides have.

    The nodes between two such tensors were fused, and count as the first of them with weights.
    """
    errors: dict[ir.Value, float] = {}  # for a tensor that was not compared, that of its inputs
    unchecked: dict[ir.Value, dict[str, bool]] = {}
    rows: dict[str, LayerError] = {}
    for node in reference.graph:
        inputs = [
            x for x in (*node.inputs, *(v for g in subgraphs(node) for v in captured(g))) if x
        ]
        before = max((errors.get(x, 0.0) for x in inputs), default=0.0)
        group = {
            name: weighted
            for x in inputs
            for name, weighted in list(unchecked.get(x, {}).items())[-8:]
        }
        layer = LAYER.of(node) or node.name or ""
        is_weighted = any(x.const_value is not None and KIND.of(x) != "literal" for x in inputs)
        group[layer] = group.get(layer, False) or is_weighted
        for y in node.outputs:
            if y.const_value is not None or not (y.dtype and y.dtype.is_floating_point()):
                continue
            error = _error_in_any_layout(got.get(y.name or ""), want.get(y.name or ""))
            errors[y] = before if error is None else error
            if error is None:
                unchecked[y] = group
                continue
            names = list(group)
            start = next((i for i, name in enumerate(names) if group[name]), len(names) - 1)
            name, added = names[start], max(error - before, 0.0) if before < error else 0.0
            earlier = rows.get(name, LayerError(name, 0.0, 0.0))
            rows[name] = LayerError(
                name, max(error, earlier.error), added + earlier.added, tuple(names[start + 1 :])
            )
    return list(rows.values())


def first_difference(layers: Sequence[LayerError], tolerance: float) -> LayerError | None:
    """The first layer beyond the tolerance, or else the one that adds most to the error.

    At full precision, rounding stays so far below the tolerance that a tenth of it is a fault.
    """
    limit = FULL.ceiling / 10 if tolerance <= FULL.ceiling else tolerance
    costliest = max((x for x in layers if x.added), key=lambda layer: layer.added, default=None)
    return next((layer for layer in layers if layer.error > limit), costliest)
