"""FunctionTransformer. NumPy's element-wise functions need no sample, and all else is traced."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops import arithmetic
from modelport.sources.sklearn.ops.own_code import traced
from modelport.sources.sklearn.ops.scaling import floats
from modelport.sources.sklearn.steps import op
from modelport.sources.sklearn.tracing import ufuncs
from modelport.tabular.table import Table

_RESHAPING = ("array", "asarray", "copy", "ravel", "squeeze")
_ROUNDING = ("ceil", "floor", "rint", "round", "trunc")


def _clip(
    b: Builder, x: Val, a_min: Any = None, a_max: Any = None, min: Any = None, max: Any = None
) -> Val:
    bounds = (min if a_min is None else a_min, max if a_max is None else a_max)
    return arithmetic.clip(b, x, *(None if v is None else b.const(v, x.dtype) for v in bounds))


# Each with the arguments that it takes.
_WITH_SETTINGS: dict[str, tuple[Callable[..., Val], set[str]]] = {
    "clip": (_clip, {"a_min", "a_max", "min", "max"}),
    "nan_to_num": (arithmetic.nan_to_num, {"nan", "posinf", "neginf"}),
    "round": (arithmetic.around, {"decimals"}),
}


def _differs_in_integers(name: str, dtype: np.dtype[Any]) -> bool:
    overflows = {"square": dtype.itemsize < 4, "negative": dtype.kind == "u"}
    return name == "reciprocal" or overflows.get(name, False)


def _by_name(b: Builder, function: Any, settings: dict[str, Any], table: Table) -> Table | None:
    name = getattr(function, "__name__", "")
    homes = (np, sys.modules.get("scipy.special"))
    if not any(getattr(home, name, None) is function for home in homes):
        return None
    if name in _RESHAPING and not settings:
        if name in ("ravel", "squeeze") and table.width != 1:
            raise Refusal(f"{name} is supported only for a single column")
        return Table(table.blocks)
    compute, known = _WITH_SETTINGS.get(name, (None, set()))
    if getattr(function, "nin", 0) == 1 and name not in ("invert", "logical_not"):
        compute = ufuncs.FUNCTIONS.get(name)
    dtypes = (block.dtype.numpy() for block in table.blocks if not block.dtype.is_floating_point())
    if (
        not compute
        or set(settings) - known
        or any(map(partial(_differs_in_integers, name), dtypes))
    ):
        return None
    y = compute(b, floats(b, table), **settings)
    return Table([y], is_sparse=table.is_sparse, stores_zeros=name in _ROUNDING)


def applied(
    b: Builder, model: Any, table: Table, given: Callable[[Any], Any], *, inverse: bool = False
) -> Table:
    function = model.inverse_func if inverse else model.func
    settings = (model.inv_kw_args if inverse else model.kw_args) or {}
    if function is None:
        return table

    def call(x: Any, adapted: Callable[[Any], Any]) -> Any:
        from sklearn.utils import check_array

        x = adapted(check_array)(x, accept_sparse=model.accept_sparse) if model.validate else x
        return adapted(function)(x, **adapted(settings))

    return _by_name(b, function, settings, table) or traced(b, call, table, given)


@op("FunctionTransformer")
def function_transformer(b: Builder, model: Any, *, table: Table) -> Table:
    return applied(b, model, table, lambda builder: builder.given_to(model))
