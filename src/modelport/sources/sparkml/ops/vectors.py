"""Stages from a vector to a vector: scalers, projections and hashes."""

from __future__ import annotations

import math
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, Array, Builder, Val
from modelport.sources.sparkml.columns import Column, Rows
from modelport.sources.sparkml.saved import MAX_ELEMENTS, Stage, decoded
from modelport.sources.sparkml.stages import op
from modelport.tabular.numerics import nonzero, normalize, row_any, row_sum
from modelport.tabular.pairwise import dot
from modelport.tabular.predictor import MAX_OUTPUTS

_MIN_HASH_PRIME = 2038074743


def _over(numerator: float, spread: Array, otherwise: float = 0.0) -> Array:
    """Spark multiplies by reciprocals. Dividing instead would move rows across thresholds."""
    return np.divide(numerator, spread, out=np.full_like(spread, otherwise), where=spread != 0)


def _scaled(
    b: Builder, x: Column, center: Array, spread: Array, centers: bool, scales: bool
) -> Val:
    y = x.vector(b, len(spread))
    y = y - center if centers else y
    return y * _over(1, spread) if scales else y


@op("StandardScalerModel")
def standard_scaler(b: Builder, x: Column, *, stage: Stage, withMean: bool, withStd: bool) -> Val:
    return _scaled(b, x, stage.data["mean"], stage.data["std"], withMean, withStd)


@op("RobustScalerModel")
def robust_scaler(
    b: Builder, x: Column, *, stage: Stage, withCentering: bool, withScaling: bool
) -> Val:
    return _scaled(b, x, stage.data["median"], stage.data["range"], withCentering, withScaling)


@op("MinMaxScalerModel")
def min_max_scaler(b: Builder, x: Column, *, stage: Stage, min: float, max: float) -> Val:
    low = stage.data["originalMin"]
    scale = _over(max - min, stage.data["originalMax"] - low)
    return b.Add((x.vector(b, len(low)) - low) * scale, np.where(scale == 0, (min + max) / 2, min))


@op("MaxAbsScalerModel")
def max_abs_scaler(b: Builder, x: Column, *, stage: Stage) -> Val:
    return x.vector(b, len(stage.data["maxAbs"])) * _over(1, stage.data["maxAbs"], 1)


@op("IDFModel")
def inverse_document_frequency(b: Builder, x: Column, *, stage: Stage) -> Val:
    return b.Mul(x.vector(b, len(stage.data["idf"])), stage.data["idf"])


@op("ElementwiseProduct")
def elementwise_product(b: Builder, x: Column, *, scalingVec: Any) -> Val:
    weights: Array = decoded(scalingVec)
    return x.vector(b, len(weights)) * weights


@op("Normalizer")
def normalizer(b: Builder, x: Column, *, p: Any) -> Val:
    y, power = x.vector(b), float(p)
    if norm := {1.0: "l1", 2.0: "l2", np.inf: "max"}.get(power):
        return normalize(b, y, norm)
    powers = row_sum(b, b.Pow(b.Abs(y), b.const(power, DOUBLE)))
    return y / nonzero(b, b.Pow(powers, b.const(1 / power, DOUBLE)))


@op("PCAModel")
def principal_components(b: Builder, x: Column, *, stage: Stage) -> Val:
    return dot(b, x.vector(b, len(stage.data["pc"])), stage.data["pc"].T)


@op("DCT")
def cosine_transform(b: Builder, x: Column, *, inverse: bool) -> Val:
    y = x.vector(b)
    size = y.size(1)
    if size**2 > MAX_ELEMENTS:
        raise Refusal(f"a transform of {size} values needs too large a matrix")
    steps = np.arange(size)
    basis = np.cos(np.pi * np.outer(steps, steps + 0.5) / size) * np.sqrt(2 / size)
    basis[0] /= np.sqrt(2)
    return dot(b, y, basis.T if inverse else basis)


@op("PolynomialExpansion")
def polynomial_expansion(b: Builder, x: Column, *, degree: int) -> Val:
    y = x.vector(b)
    if degree > 1000 or math.comb(y.size(1) + degree, degree) * degree > 8 * MAX_OUTPUTS:
        raise Refusal(f"degree {degree} makes too many terms of {y.size(1)} features")
    # Column 0 holds ones. Spark's order is that of the factors, the highest first.
    terms = list(combinations_with_replacement(range(y.size(1), -1, -1), degree))[-2::-1]
    padded = b.pad(y, [0, 1], [0, 0], value=1.0)
    first, *others = (b.Gather(padded, factor, axis=1) for factor in np.array(terms).T)
    return math.prod(others, start=first)


@op("BucketedRandomProjectionLSHModel")
def random_projection(b: Builder, x: Column, *, stage: Stage, bucketLength: float) -> Val:
    directions = stage.data["randUnitVectors"]
    return b.Floor(dot(b, x.vector(b, directions.shape[1]), directions) / bucketLength)


@op("MinHashLSHModel")
def min_hash(b: Builder, x: Column, *, stage: Stage, rows: Rows) -> Val:
    y = x.vector(b)
    slopes, offsets = np.array(stage.data["randCoefficients"], np.int64).reshape(-1, 2).T
    places = np.arange(1, y.size(1) + 1)
    hashes = b.Mod(b.const(places) * slopes[:, None] + offsets[:, None], _MIN_HASH_PRIME)
    is_set = ~b.Equal(y, 0)
    present = b.Where(b.unsqueeze(is_set, [1]), hashes, _MIN_HASH_PRIME)
    lowest = b.cast(b.ReduceMin(present, [2], keepdims=0), DOUBLE)
    return rows.fail(lowest, ~row_any(b, is_set), "empty_set")
