"""Transformers that turn each column into bins, products or splines."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from modelport.ir import DOUBLE, FLOAT, Array, Builder
from modelport.sources.sklearn.ops.scaling import floats
from modelport.sources.sklearn.steps import dense, op
from modelport.tabular.numerics import count_below, fail_where, scattered, take_per_column
from modelport.tabular.table import Table


def _ragged(rows: list[Array]) -> Array:
    """Rows of edges as a matrix. No value passes the NaN that fills it up."""
    matrix = np.full((len(rows), max(1, *map(len, rows))), np.nan)
    for target, row in zip(matrix, rows, strict=True):
        target[: len(row)] = row
    return matrix


@op("KBinsDiscretizer")
def discretizer(b: Builder, model: Any, *, table: Table) -> Table:
    x = floats(b, table) if model.dtype is None else table.matrix(b, model.dtype)
    bins = count_below(b, b.cast(x, DOUBLE), _ragged([edges[1:-1] for edges in model.bin_edges_]))
    if model.encode == "ordinal":
        return Table([b.cast(bins, x.dtype)])
    sizes = model.n_bins_
    places, each = bins + (np.cumsum(sizes) - sizes), b.full(b.shape(bins), 1, x.dtype)
    ones = scattered(b, places, each, int(sizes.sum()), add=False)
    return Table([ones], is_sparse=model.encode == "onehot")


@op("PolynomialFeatures")
def polynomial(b: Builder, model: Any, *, table: Table) -> Table:
    x, powers = floats(b, table), model.powers_
    # The factors of each product, last feature first, filled up with an added column of ones.
    factors = np.full((max(powers.sum(1).max(), 1), len(powers)), x.size(1))
    for product, row in zip(factors.T, powers, strict=True):
        product[: row.sum()] = np.repeat(np.arange(len(row)), row)[::-1]
    extended = b.pad(x, [0, 0], [0, 1], value=1.0)
    y = b.Gather(extended, factors[0], axis=1)
    for columns in factors[1:]:
        y = y * b.Gather(extended, columns, axis=1)
    return Table([y], is_sparse=table.is_sparse)


@op("SplineTransformer")
def splines(b: Builder, model: Any, *, table: Table) -> Table:
    """Between two knots, and beyond the last, each spline is one polynomial."""
    x, degree = table.matrix(b), model.degree
    knots = [np.unique(s.t[degree : len(s.t) - degree]) for s in model.bsplines_]
    low, high = (np.array([own[end] for own in knots]) for end in (0, -1))
    is_gap = b.IsNaN(x)
    if model.extrapolation == "error":
        x = fail_where(b, x, (x < low) | (x > high), "beyond_the_knots")
    elif model.extrapolation == "periodic":
        period = np.where(high > low, high - low, 1)
        x = b.Min(b.Max(x - b.Floor((x - low) / period) * period, low), high)
    edges = _ragged([np.r_[own[:-1], np.nextafter(own[-1], np.inf)] for own in knots])
    starts, widths, coefficients = _pieces(model, knots, edges.shape[1] + 1)
    piece = count_below(b, x, edges)
    start, width = (take_per_column(b, each, piece, x.dtype) for each in (starts, widths))
    along = (x - start) / width
    places, along = piece + np.arange(len(knots)) * starts.shape[1], b.unsqueeze(along, [2])
    y = b.Gather(coefficients[-1], places)
    for term in coefficients[-2::-1]:
        y = y * along + b.Gather(term, places)
    y = b.reshape(b.Where(b.unsqueeze(is_gap, [2]), 0, y), b.dim(x, 0), model.n_features_out_)
    return Table([b.cast(y, FLOAT) if table.dtype == FLOAT else y], is_sparse=model.sparse_output)


def _pieces(model: Any, knots: list[Array], count: int) -> tuple[Array, Array, Array]:
    """Each piece's start and width `[F, count]`, and coefficients `[order, F * count, splines]`.

    They are fitted to the transformer's own values, which settles its rules of extrapolation.
    """
    starts, widths = np.zeros((len(knots), count)), np.ones((len(knots), count))
    for start, width, own in zip(starts, widths, knots, strict=True):
        span = (own[-1] - own[0]) or 1.0
        start[:], width[:] = own[-1], span
        start[: len(own)], width[1 : len(own)] = np.r_[own[0] - span, own[:-1]], np.diff(own)
    order = max(model.degree, 1) + 1
    along = (np.arange(order) + 0.5) / order
    probes = (starts.T + widths.T * along[:, None, None]).reshape(-1, len(knots))
    if model.extrapolation == "error":
        probes = probes.clip([own[0] for own in knots], [own[-1] for own in knots])
    nameless = copy.copy(model)  # so that it takes an array without a warning
    vars(nameless).pop("feature_names_in_", None)
    probed = dense(nameless.transform(probes)).reshape(order, count, len(knots), -1)
    values = probed.transpose(0, 2, 1, 3).reshape(order, -1)
    coefficients = np.linalg.solve(np.vander(along, increasing=True), values)
    coefficients[np.abs(coefficients) < 1e-11] = 0  # noise would grow far beyond the knots
    return starts, widths, coefficients.reshape(order, len(knots) * count, -1)
