"""Sums and their kin within each row."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import BOOL, DOUBLE, FLOAT, INT64, Builder, Val
from modelport.ops import reduction
from modelport.ops.arithmetic import is_float
from modelport.sources.sklearn.tracing.elements import truth
from modelport.tabular.numerics import row_any, row_max, row_sum

NAMES = ("sum", "prod", "mean", "median", "std", "var", "max", "min", "any", "all")
NAMES_OF_ARRAYS = (*NAMES, "argmax", "argmin")


def require_rows(name: str, axis: Any, rank: int) -> None:
    if rank != 2 or axis not in (1, -1, "columns"):
        raise Refusal(
            f"`{name}` runs over the rows, so that each row's result would depend on the rest "
            "of its batch. Compute it in `fit`, and store it"
        )


def reduced(b: Builder, name: str, x: Val, *, skipna: bool = False, ddof: float = 0) -> Val:
    """`[N, 1]` from `[N, k]`."""
    if name in ("any", "all"):
        holds = truth(b, x)
        if name == "all":
            return ~row_any(b, ~holds)
        return row_any(b, holds & ~b.IsNaN(x) if skipna and is_float(x) else holds)
    if name in ("max", "min") and x.dtype == BOOL:
        return reduced(b, "any" if name == "max" else "all", x)
    if not is_float(x):
        x = b.cast(x, DOUBLE if name in ("mean", "median", "std", "var") else INT64)
    if name in ("argmax", "argmin"):
        place = b.node(name.replace("argm", "ArgM"), x, axis=1)[0]
        gaps = b.IsNaN(b.cast(x, DOUBLE))
        return b.Where(row_any(b, gaps), b.ArgMax(b.cast(gaps, FLOAT), axis=1), place)
    gaps = b.IsNaN(x) if is_float(x) else b.const(False)
    count = b.const(x.size(1), x.dtype) - (row_sum(b, b.cast(gaps, x.dtype)) if is_float(x) else 0)

    def known(filler: float) -> Val:
        return b.Where(gaps, filler, x) if is_float(x) else x

    if name in ("sum", "prod"):
        y = row_sum(b, known(0)) if name == "sum" else reduction.prod(b, known(1), 1, True)
    elif name in ("max", "min"):
        y = row_max(b, known(-np.inf)) if name == "max" else -row_max(b, -known(np.inf))
        y = b.Where(count > 0, y, np.nan) if is_float(x) else y
    elif name == "median":
        ordered, _ = b.node("TopK", known(np.inf), [x.size(1)], outputs=2, axis=1, largest=0)
        last = b.Max(b.cast(count, INT64) - 1, 0)
        low, high = (b.GatherElements(ordered, at / 2, axis=1) for at in (last, last + 1))
        y = b.Where(count > 0, (low + high) / 2, np.nan)
    else:
        y = row_sum(b, known(0)) / count
        if name != "mean":
            offsets = b.Where(gaps, 0, x - y)
            y = b.Where(count > ddof, row_sum(b, offsets * offsets) / (count - ddof), np.nan)
            y = b.Sqrt(y) if name == "std" else y
    return y if skipna or not is_float(x) else b.Where(row_any(b, gaps), np.nan, y)
