"""Scalers, and transformers that change each column's distribution. All but two can be undone.

A tree that follows compares exactly, so these round where scikit-learn rounds.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from modelport.ir import DOUBLE, FLOAT, Builder, Val
from modelport.ops.special import expm1, log1p
from modelport.sources.sklearn.steps import op
from modelport.tabular.numerics import interpolate, normalize
from modelport.tabular.table import Table

_BOUND = 1e-7  # of QuantileTransformer's normal output
_UNDO = {"Add": "Sub", "Sub": "Add", "Mul": "Div", "Div": "Mul"}


def floats(b: Builder, table: Table) -> Val:
    """The matrix as scikit-learn's transformers take it: float32 stays, all else is float64."""
    return table.matrix(b, FLOAT if table.dtype == FLOAT else DOUBLE)


def _steps(model: Any, name: str, x: Val) -> list[tuple[str, Any]]:
    if name == "StandardScaler":
        mean, scale = model.mean_ if model.with_mean else None, model.scale_
        return [
            (operator, values.astype(x.dtype.numpy()))
            for operator, values in (("Sub", mean), ("Div", scale))
            if values is not None
        ]
    if name == "MinMaxScaler":
        return [("Mul", model.scale_), ("Add", model.min_)]
    listed = (("Sub", getattr(model, "center_", None)), ("Div", model.scale_))
    return [(operator, values) for operator, values in listed if values is not None]


def _in_place(b: Builder, x: Val, steps: list[tuple[str, Any]]) -> Val:
    """NumPy's `x -= values` computes in the wider type, and rounds to that of `x`."""
    for operator, values in steps:
        wide = b.cast(x, DOUBLE) if values.dtype == np.float64 else x
        x = b.cast(b.node(operator, wide, values)[0], x.dtype)
    return x


@op("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")
def scaler(b: Builder, model: Any, *, table: Table, op_type: str) -> Table:
    x = floats(b, table)
    steps = _steps(model, op_type, x)
    if table.is_sparse and model.scale_ is not None:
        steps = [("Mul", 1 / model.scale_)]
    y = _in_place(b, x, steps)
    if getattr(model, "clip", False):
        low, high = map(float, getattr(model, "feature_range", (-1, 1)))
        y = b.Where(b.IsNaN(y), y, b.Clip(y, low, high))
    return Table([y], is_sparse=table.is_sparse)


def unscaled(b: Builder, model: Any, y: Val) -> Val:
    steps = _steps(model, type(model).__name__, y)
    return _in_place(b, y, [(_UNDO[operator], values) for operator, values in reversed(steps)])


@op("Normalizer")
def normalizer(b: Builder, model: Any, *, table: Table) -> Table:
    x = floats(b, table)
    tiny = 0.0 if table.is_sparse else 10 * float(np.finfo(x.dtype.numpy()).eps)
    return Table([normalize(b, x, model.norm, tiny)], is_sparse=table.is_sparse)


@op("Binarizer")
def binarizer(b: Builder, model: Any, *, table: Table) -> Table:
    ones = b.cast(floats(b, table) > float(model.threshold), table.dtype)
    return Table([ones], is_sparse=table.is_sparse)


def _box_cox(b: Builder, logs: Val, powers: Any) -> Val:
    is_log = np.abs(powers) < np.spacing(1.0)
    return b.Where(is_log, logs, expm1(b, logs * powers) / np.where(is_log, 1, powers))


def _undo_box_cox(b: Builder, y: Val, powers: Any) -> Val:
    """The logarithm of what `_box_cox` was given the logarithm of."""
    is_log = np.abs(powers) < np.spacing(1.0)
    return b.Where(is_log, y, log1p(b, y * powers) / np.where(is_log, 1, powers))


@op("PowerTransformer")
def power_transformer(b: Builder, model: Any, x: Val) -> Val:
    powers = model.lambdas_.astype(float)
    if model.method == "box-cox":
        y = _box_cox(b, b.Log(x), powers)
    else:
        logs = log1p(b, b.Abs(x))
        y = b.Where(x >= 0, _box_cox(b, logs, powers), -_box_cox(b, logs, 2 - powers))
    return _in_place(b, y, _steps(model._scaler, "StandardScaler", y)) if model.standardize else y


def unpowered(b: Builder, model: Any, y: Val) -> Val:
    powers = model.lambdas_.astype(float)
    y = unscaled(b, model._scaler, y) if model.standardize else y
    if model.method == "box-cox":
        return b.Exp(_undo_box_cox(b, y, powers))
    above, below = _undo_box_cox(b, y, powers), _undo_box_cox(b, -y, 2 - powers)
    return b.Where(y >= 0, expm1(b, above), -expm1(b, below))


@op("QuantileTransformer")
def quantile_transformer(b: Builder, model: Any, *, table: Table) -> Table:
    x = table.matrix(b)
    y = _ranked(b, model, x)
    if table.is_sparse:  # only the stored values are transformed
        y = b.Where(b.Equal(x, 0), 0, y)
    y = b.cast(y, FLOAT) if table.dtype == FLOAT else y
    return Table([y], is_sparse=table.is_sparse, stores_zeros=True)


def _ranked(b: Builder, model: Any, x: Val) -> Val:
    quantiles, ranks = model.quantiles_.T.astype(float), model.references_[None]
    # Where quantiles repeat, the mean of both directions is the middle of their ranks.
    rising = interpolate(b, x, quantiles, ranks)
    y = (rising - interpolate(b, -x, -quantiles[:, ::-1], -ranks[:, ::-1])) * 0.5
    if model.output_distribution == "uniform":
        return b.Where(x <= quantiles[:, 0], 0, b.Where(x >= quantiles[:, -1], 1, y))
    y = b.Where(x - _BOUND < quantiles[:, 0], 0, b.Where(x + _BOUND > quantiles[:, -1], 1, y))
    return b.Where(b.IsNaN(x), x, _normal_quantile(b, y))


def _normal_quantile(b: Builder, p: Val) -> Val:
    """In log(-log(tail)) the quantile is so smooth that a short polynomial gives it to 1e-13."""
    from scipy.special import ndtri

    span = np.log(-np.log([0.5, _BOUND]))
    curve = np.polynomial.Chebyshev.interpolate(lambda u: ndtri(np.exp(-np.exp(u))), 16, span)
    offset, factor = curve.mapparms()
    u = b.Log(-b.Log(b.Max(b.Min(p, 1 - p), _BOUND))) * float(factor) + float(offset)
    *lower, highest = np.polynomial.chebyshev.cheb2poly(curve.coef).tolist()
    y = b.const(highest, p.dtype)
    for coefficient in reversed(lower):
        y = y * u + coefficient
    return y * b.Sign(0.5 - p)


def unranked(b: Builder, model: Any, y: Val) -> Val:
    quantiles, ranks = model.quantiles_.T.astype(float), model.references_[None]
    if model.output_distribution == "normal":
        y = (b.Erf(y * 0.5**0.5) + 1) * 0.5
        y = b.Where(y - _BOUND < 0, 0, b.Where(y + _BOUND > 1, 1, y))
    return interpolate(b, y, ranks, quantiles)


INVERSES: dict[str, Callable[[Builder, Any, Val], Val]] = {
    **dict.fromkeys(("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"), unscaled),
    "PowerTransformer": unpowered,
    "QuantileTransformer": unranked,
}
