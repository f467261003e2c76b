"""FunctionTransformer, for the functions of NumPy and SciPy that ONNX has."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, listing
from modelport.ir import Builder, Val
from modelport.ops import arithmetic, special
from modelport.sources.sklearn.ops.scaling import floats
from modelport.sources.sklearn.steps import not_callable, op
from modelport.tabular.table import Table

_OPERATORS = {
    "absolute": "Abs",
    "fabs": "Abs",
    "ceil": "Ceil",
    "cos": "Cos",
    "exp": "Exp",
    "floor": "Floor",
    "isnan": "IsNaN",
    "log": "Log",
    "negative": "Neg",
    "reciprocal": "Reciprocal",
    "rint": "Round",
    "sign": "Sign",
    "sin": "Sin",
    "sqrt": "Sqrt",
    "tan": "Tan",
    "tanh": "Tanh",
}
_RESHAPING = ("array", "asarray", "copy", "ravel", "squeeze")
_ROUNDING = ("ceil", "floor", "rint", "round", "trunc")


def _operator(kind: str, b: Builder, x: Val) -> Val:
    return b.node(kind, x)[0]


def _clip(b: Builder, x: Val, **limits: Any) -> Val:
    y = x
    for name, limit in limits.items():
        bound = {"a_min": b.Max, "min": b.Max, "a_max": b.Min, "max": b.Min}[name]
        y = y if limit is None else bound(y, np.asarray(limit, float))
    return b.Where(b.IsNaN(x), x, y)


FUNCTIONS: dict[str, Callable[..., Val]] = {
    "arcsinh": special.arcsinh,
    "cbrt": arithmetic.cbrt,
    "clip": _clip,
    "exp2": special.exp2,
    "expit": special.expit,
    "expm1": special.expm1,
    "log10": special.log10,
    "log1p": special.log1p,
    "log2": special.log2,
    "logit": special.logit,
    "nan_to_num": arithmetic.nan_to_num,
    "round": arithmetic.around,
    "sinh": special.sinh,
    "square": arithmetic.square,
    "trunc": arithmetic.trunc,
    **{name: partial(_operator, kind) for name, kind in _OPERATORS.items()},
}


def _differs_in_integers(name: str, dtype: np.dtype[Any]) -> bool:
    overflows = {"square": dtype.itemsize < 4, "negative": dtype.kind == "u"}
    return name == "reciprocal" or overflows.get(name, False)


def applied(b: Builder, function: Any, settings: Any, table: Table) -> Table:
    if function is None:
        return table
    name = getattr(function, "__name__", "")
    homes = (np, sys.modules.get("scipy.special"))
    is_known = any(getattr(home, name, None) is function for home in homes)
    if is_known and name in _RESHAPING and not settings:
        if name in ("ravel", "squeeze") and table.width != 1:
            raise Refusal(f"{name} is supported only for a single column")
        return Table(table.blocks)
    if not is_known or name not in FUNCTIONS:
        not_callable("function", function)
    for block in table.blocks:
        if block.dtype.is_integer() and _differs_in_integers(name, block.dtype.numpy()):
            raise Refusal(
                f"NumPy computes {name} of {block.dtype.numpy()} in that type, where it overflows "
                "or rounds. Train on floats"
            )
    try:
        y = FUNCTIONS[name](b, floats(b, table), **(settings or {}))
    except (TypeError, KeyError) as error:
        raise Refusal(f"the arguments {listing(settings)} of {name} are not supported") from error
    return Table([y], is_sparse=table.is_sparse, stores_zeros=name in _ROUNDING)


@op("FunctionTransformer")
def function_transformer(b: Builder, model: Any, *, table: Table) -> Table:
    return applied(b, model.func, model.kw_args, table)
