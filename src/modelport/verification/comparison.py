"""Decides whether two results are the same."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np
import onnx_ir as ir

from modelport.ir import BFLOAT16, FLOAT16, Array
from modelport.ir.traversal import all_nodes
from modelport.targets.onnx.precision.measuring import Deviation
from modelport.verification.results import OutputError

EXACT, HALF, INTEGER = 1e-4, 1e-2, 1e-1
NEGLIGIBLE = 1e-6  # a runtime's own Sigmoid is no closer to zero than this
_QUANTIZED = ("QuantizeLinear", "DequantizeLinear", "Integer", "NBits", "QLinear", "Quantize")


def usual_tolerance(models: Sequence[ir.Model]) -> float:
    """The rounding of the coarsest type that any of the models computes in."""
    nodes = [node for model in models for node in all_nodes(model.graph)]
    if any(word in node.op_type for node in nodes for word in _QUANTIZED):
        return INTEGER
    has_halves = any(v and v.dtype in (FLOAT16, BFLOAT16) for node in nodes for v in node.inputs)
    return HALF if has_halves else EXACT


def _plain(y: Any) -> Array:
    """An array, whatever form a runtime gave it in."""
    if isinstance(y, list) and y and isinstance(y[0], dict):  # ZipMap
        y = [list(row.values()) for row in y]
    elif isinstance(y, list):
        y = np.concatenate([np.ravel(part) for part in y] or [np.zeros(0)])
    array = np.asarray(y)
    if array.dtype.kind in "OSU":
        texts = [s.decode(errors="replace") if isinstance(s, bytes) else str(s) for s in array.flat]
        return np.array(texts, object).reshape(array.shape)
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array


def compare(
    name: str,
    pairs: Sequence[tuple[Any, Any]],
    tolerance: float,
    *,
    is_table: bool,
    is_label: bool,
) -> OutputError:
    """Judge an output by its (result, source) pairs. At full precision, labels must be equal."""
    deviation, is_close = Deviation(name), True
    for got, want in ((_plain(got), _plain(want)) for got, want in pairs):
        if is_table and got.size == want.size and got.shape[:1] == want.shape[:1]:
            got = got.reshape(want.shape)  # a column is [N] or [N, 1]
        is_quantized = tolerance >= INTEGER and want.itemsize <= 2 and want.dtype != bool
        if object in (got.dtype, want.dtype):
            got, want = _plain(got.astype(str)), _plain(want.astype(str))
        elif is_label:
            got, want = got.astype(object), want.astype(object)  # exact, even as floats
        elif "f" in (got.dtype.kind, want.dtype.kind) or is_quantized:
            got, want = got.astype(np.float64), want.astype(np.float64)
        single = Deviation(name)
        for total in (single, deviation):
            total.add(got, want)
        if single.is_float and tolerance <= EXACT:  # a norm would hide one wrong row among many
            scale = np.abs(want[np.isfinite(want)]).max(initial=0)
            is_close &= single.largest <= NEGLIGIBLE + tolerance * scale
    limit = tolerance if deviation.is_float or tolerance > EXACT else 0
    is_tiny = deviation.is_float and deviation.largest <= NEGLIGIBLE
    passed = bool(is_tiny or (is_close and deviation.error <= limit))
    return OutputError(name, deviation.error, deviation.largest, passed)


def error_in_any_layout(got: Any, want: Any) -> float | None:
    """The relative error of an inner tensor, which may be transposed. None if unrelated."""
    if not isinstance(got, np.ndarray) or not isinstance(want, np.ndarray):
        return None
    if got.dtype.kind != "f" or want.dtype.kind != "f" or got.size != want.size or not got.size:
        return None
    orders = permutations(range(got.ndim)) if got.ndim == want.ndim <= 5 else ()
    layouts = [got.transpose(o) for o in orders if tuple(got.shape[a] for a in o) == want.shape]
    best = math.inf
    for layout in layouts[:6] or [got.reshape(want.shape)]:
        deviation = Deviation("")
        deviation.add(layout, want)
        best = min(best, deviation.error)
        if best < EXACT:
            break
    return best
