"""Linear, generalized, survival, isotonic and factorization regression."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import DOUBLE, Builder, Val
from modelport.ops.special import expit, expm1
from modelport.sources.sparkml.columns import Column, Outcome, vector
from modelport.sources.sparkml.outcomes import regressed
from modelport.sources.sparkml.saved import Stage
from modelport.sources.sparkml.stages import doubles, op
from modelport.tabular.linear import Linear
from modelport.tabular.numerics import interpolate, row_sum
from modelport.tabular.pairwise import dot
from modelport.tabular.table import Table

_USUAL_LINKS = {"gaussian": "identity", "binomial": "logit", "poisson": "log", "gamma": "inverse"}
_POWER_LINKS = {0.0: "log", 1.0: "identity", -1.0: "inverse", 0.5: "sqrt"}
_EPSILON = 1e-16


def margin(b: Builder, x: Column, stage: Stage, key: str = "coefficients") -> Val:
    weights = stage.data[key]
    return Linear(weights, stage.data["intercept"]).scores(b, x.vector(b, len(weights)))


def factorized_margin(b: Builder, x: Column, stage: Stage) -> Val:
    linear, factors = margin(b, x, stage, "linear"), stage.data["factors"]
    y = x.vector(b)
    sums, squares = dot(b, y, factors.T), dot(b, y * y, np.square(factors).sum(1)[None])
    return linear + (row_sum(b, sums * sums) - squares) * 0.5


@op("LinearRegressionModel")
def linear_regression(b: Builder, x: Column, *, stage: Stage) -> Outcome:
    return regressed(b, margin(b, x, stage))


@op("FMRegressionModel")
def factorization_regression(b: Builder, x: Column, *, stage: Stage) -> Outcome:
    return regressed(b, factorized_margin(b, x, stage))


@op("AFTSurvivalRegressionModel")
def survival_regression(
    b: Builder, x: Column, *, stage: Stage, quantileProbabilities: Sequence[float]
) -> Outcome:
    raw = margin(b, x, stage)
    time, factors = b.Exp(raw), (-np.log1p(-doubles(quantileProbabilities))) ** stage.data["scale"]
    return regressed(b, time, raw, quantilesCol=vector(time * factors))


@op("IsotonicRegressionModel")
def isotonic_regression(b: Builder, x: Column, *, stage: Stage, featureIndex: int) -> Outcome:
    if x.is_vector or (x.value is None and featureIndex):
        value = Table([x.vector(b)]).column(b, featureIndex)
    else:
        value = x.numbers(b)
    knots, heights = (np.array([stage.data[key]]) for key in ("boundaries", "predictions"))
    # Java's binary search puts NaN above all numbers.
    return regressed(b, interpolate(b, b.Where(b.IsNaN(value), np.inf, value), knots, heights))


@op("GeneralizedLinearRegressionModel")
def generalized_regression(
    b: Builder,
    x: Column,
    offset: Column | None = None,
    *,
    stage: Stage,
    family: str,
    link: str | None = None,
    variancePower: float = 0.0,
    linkPower: float | None = None,
) -> Outcome:
    raw, family = margin(b, x, stage), family.lower()
    raw = raw if offset is None else raw + offset.numbers(b)
    if family != "tweedie":
        mean = _inverse_link(b, raw, (link or _USUAL_LINKS[family]).lower())
    elif (power := 1 - variancePower if linkPower is None else linkPower) in _POWER_LINKS:
        mean = _inverse_link(b, raw, _POWER_LINKS[power])
    else:
        mean = b.Pow(raw, b.const(1 / power, DOUBLE))
    if family != "gaussian" and (family != "tweedie" or variancePower):
        mean = b.Where(mean < _EPSILON, _EPSILON, mean)
    return regressed(b, mean, raw, linkPredictionCol=Column(raw))


def _inverse_link(b: Builder, raw: Val, link: str) -> Val:
    match link:
        case "identity":
            return raw
        case "log":
            return b.Exp(raw)
        case "inverse":
            return 1 / raw
        case "sqrt":
            return raw * raw
        case "logit":
            return expit(b, raw)
        case "probit":
            return (b.Erf(raw * 0.5**0.5) + 1) * 0.5
        case "cloglog":
            return -expm1(b, -b.Exp(raw))
    raise Refusal(f"the link {quoted(link)} is not supported")
