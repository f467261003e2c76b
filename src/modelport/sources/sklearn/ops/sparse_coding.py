"""Sparse codes over a dictionary."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, Array, Builder, Val
from modelport.sources.sklearn.ops.factorization import Step, descend
from modelport.sources.sklearn.steps import op
from modelport.tabular.encoders import one_hot
from modelport.tabular.numerics import row_sum

_MAX_SWEEPS = 100_000
_SETTLED = 1e-12


@op("SparseCoder", "DictionaryLearning", "MiniBatchDictionaryLearning")
def sparse_code(b: Builder, model: Any, x: Val, *, op_type: str) -> Val:
    atoms = np.asarray(model.dictionary if op_type == "SparseCoder" else model.components_, float)
    overlaps, gram, algorithm = x @ atoms.T, atoms @ atoms.T, model.transform_algorithm
    alpha = getattr(model, "alpha", 1.0) if model.transform_alpha is None else model.transform_alpha

    def shrink(value: Val, curvature: Any = 1.0) -> Val:
        threshold = b.const(alpha, x.dtype) / curvature
        return b.Relu(value - threshold) - (
            0 if model.positive_code else b.Relu(-value - threshold)
        )

    if algorithm == "threshold":
        code = shrink(overlaps)
    elif algorithm == "omp":
        usual = min(max(x.size(1) // 10, 1), len(atoms))
        code = _matching_pursuit(b, overlaps, gram, model.transform_n_nonzero_coefs or usual)
    elif algorithm == "lasso_lars" and model.positive_code:
        raise Refusal("with positive_code, lasso_lars can stop short of the optimum. Use lasso_cd")
    elif algorithm in ("lasso_cd", "lasso_lars"):
        code = _lasso(b, overlaps, gram, shrink)
    else:
        raise Refusal(f"transform_algorithm='{algorithm}' is not supported")
    return b.concat([b.Relu(code), b.Relu(-code)], 1) if model.split_sign else code


def _lasso(b: Builder, overlaps: Val, gram: Array, shrink: Any) -> Val:
    """Both of scikit-learn's solvers end at the optimum, and so does coordinate descent."""
    settled = max(_SETTLED, 10 * float(np.finfo(overlaps.dtype.numpy()).eps))

    def sweep(_: Val, old: Val) -> Step:
        new, _ = descend(b, old, overlaps, gram, shrink)
        change, size = (b.ReduceSum(b.Abs(y), keepdims=0) for y in (new - old, new))
        return change > size * settled, [new], []

    return b.loop(sweep, [b.full(b.shape(overlaps), 0, overlaps.dtype)], trips=_MAX_SWEEPS)[0]


def _matching_pursuit(b: Builder, overlaps: Val, gram: Array, count: int) -> Val:
    """Each step adds the part of the best atom that is orthogonal to those chosen before."""
    size, tiny = len(gram), float(np.finfo(overlaps.dtype.numpy()).eps)
    rows, products = b.dim(overlaps, 0), b.const(gram, overlaps.dtype)

    def pick(step: Val, code: Val, basis: Val, is_open: Val) -> Step:
        left = overlaps - code @ products
        atom = one_hot(b, b.ArgMax(b.Abs(left), axis=1), range(size), DOUBLE)
        shared = b.ReduceSum(basis * b.unsqueeze(atom @ products, [1]), [2])
        direction = atom - b.ReduceSum(basis * shared, [1], keepdims=0)
        length, gain = row_sum(b, (direction @ products) * direction), row_sum(b, left * atom)
        is_open = is_open & (gain * gain >= tiny) & (length > tiny)
        unit = b.Where(is_open, direction / b.Sqrt(length), 0)
        slot = b.const(np.eye(count)[:, :, None], code.dtype)[step]
        grown = basis + slot * b.unsqueeze(unit, [1])
        return None, [code + unit * row_sum(b, unit * left), grown, is_open], []

    shapes = ([rows, size], [rows, count, size])
    start = [*(b.full(shape, 0, overlaps.dtype) for shape in shapes), b.full([rows, 1], True)]
    return b.loop(pick, start, trips=count)[0]
