"""NMF and topic models. Their `transform` iterates, and the graph takes the very same steps."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Array, Builder, Val
from modelport.sources.sklearn.steps import op
from modelport.tabular.numerics import row_any, row_sum

Step = tuple[Any, list[Val], list[Val]]

_EPSILON = float(np.finfo(np.float32).eps)
_BATCH_NOTE = (
    "As in scikit-learn, what NMF gives for a row depends a little on the rest of its batch."
)


def _total(b: Builder, x: Val) -> Val:
    return b.ReduceSum(x, keepdims=0)


def _power(b: Builder, x: Val, exponent: float) -> Val:
    return x if exponent == 1 else b.Pow(x, np.float64(exponent))


def _penalties(model: Any, x: Val) -> tuple[float, float]:
    strength = float(x.size(1) * model.alpha_W)
    return strength * model.l1_ratio, strength * (1 - model.l1_ratio)


def descend(b: Builder, w: Val, targets: Val, gram: Array, shrink: Any) -> list[Val]:
    """One sweep of coordinate descent, and the sum of its projected gradients."""
    rows, columns = b.const(gram[:, :, None], w.dtype), b.const(np.eye(len(gram)), w.dtype)
    curvatures = b.const(np.where(np.diag(gram) == 0, np.inf, np.diag(gram)), w.dtype)

    def step(t: Val, w: Val, violation: Val) -> Step:
        old = b.Gather(w, b.vector(t), axis=1)
        slope = w @ rows[t] - b.Gather(targets, b.vector(t), axis=1)
        projected = b.Where(b.Equal(old, 0), b.Min(slope, 0), slope)
        new = shrink(old - slope / curvatures[t], curvatures[t])
        changed = b.Where(columns[t] > 0, new, w)
        return None, [changed, violation + _total(b, b.Abs(projected))], []

    return b.loop(step, [w, b.const(0, w.dtype)], trips=len(gram))


@op("NMF")
def nmf(b: Builder, model: Any, x: Val) -> Val:
    b.note(_BATCH_NOTE)
    if model.solver == "mu":
        return _multiplicative(b, model, x)
    if model.shuffle:
        raise Refusal("with shuffle=True, its transform draws from NumPy's random numbers")
    parts, (l1, l2) = model.components_.astype(float), _penalties(model, x)
    gram, targets = parts @ parts.T + l2 * np.eye(len(parts)), x @ parts.T - l1

    def sweep(step: Val, w: Val, first: Val) -> Step:
        w, violation = descend(b, w, targets, gram, lambda value, _: b.Relu(value))
        first = b.Where(b.Equal(step, 0), violation, first)
        return violation / first > float(model.tol), [w, first], []

    start = b.full(b.shape(targets), 0, x.dtype)
    return b.loop(sweep, [start, b.const(0, x.dtype)], trips=model.max_iter)[0]


def _start(b: Builder, model: Any, x: Val) -> Val:
    count = len(model.components_)
    level = b.Sqrt(b.ReduceMean(x, keepdims=0) / count)
    return b.Expand(level, b.vector(b.dim(x, 0), count))


def _updated(b: Builder, model: Any, x: Val, w: Val) -> Val:
    """One multiplicative update for the beta divergence."""
    parts, beta = model.components_.astype(float), float(model._beta_loss)
    if beta == 2:
        above, below = x @ parts.T, w @ (parts @ parts.T)
    else:
        rebuilt = w @ parts
        safe = b.Max(rebuilt, _EPSILON) if beta < 2 else rebuilt
        above = (x * _power(b, safe, beta - 2)) @ parts.T
        below = _power(b, safe if beta < 1 else rebuilt, beta - 1) @ parts.T
    l1, l2 = _penalties(model, x)
    below = below + l1 + w * l2 if l1 or l2 else below
    exponent = 1 / (2 - beta) if beta < 1 else 1 / (beta - 1) if beta > 2 else 1
    return w * _power(b, above / b.Where(b.Equal(below, 0), _EPSILON, below), exponent)


def _error(b: Builder, model: Any, x: Val, w: Val) -> Val:
    rebuilt, beta = w @ model.components_, float(model._beta_loss)
    if beta == 2:
        return b.Sqrt(_total(b, (x - rebuilt) * (x - rebuilt)))
    safe, is_counted = b.Max(rebuilt, _EPSILON), x > _EPSILON
    if beta == 1:
        terms = b.Where(is_counted, x * b.Log(x / safe) - x, 0) + rebuilt
    elif beta == 0:
        terms = b.Where(is_counted, x / safe - b.Log(x / safe), 0) - 1
    else:
        own = b.Where(is_counted, _power(b, x, beta) - x * _power(b, safe, beta - 1) * beta, 0)
        terms = (own + _power(b, rebuilt, beta) * (beta - 1)) / (beta * (beta - 1))
    return b.Sqrt(b.Relu(_total(b, terms)) * 2)


def _multiplicative(b: Builder, model: Any, x: Val) -> Val:
    start = _start(b, model, x)
    first = _error(b, model, x, start)

    def update(step: Val, w: Val, previous: Val) -> Step:
        w = _updated(b, model, x, w)
        if model._beta_loss < 1:
            w = b.Where(w < float(np.finfo(float).eps), 0, w)
        error, is_checked = _error(b, model, x, w), b.Equal(b.Mod(step, 10), 9)
        is_done = is_checked & ((previous - error) / first < float(model.tol or -np.inf))
        return ~is_done, [w, b.Where(is_checked, error, previous)], []

    return b.loop(update, [start, first], trips=model.max_iter)[0]


@op("MiniBatchNMF")
def mini_batch_nmf(b: Builder, model: Any, x: Val) -> Val:
    b.note(_BATCH_NOTE)

    def update(_: Val, old: Val) -> Step:
        w = _updated(b, model, x, old)
        change = b.Sqrt(_total(b, (w - old) * (w - old)) / _total(b, w * w))
        return ~(change <= float(model.tol or -1)), [w], []

    return b.loop(update, [_start(b, model, x)], trips=model._transform_max_iter)[0]


def _digamma(b: Builder, x: Val) -> Val:
    """scikit-learn's series, after stepping each value up to at least 6."""
    steps = b.unsqueeze(x, [2]) + np.arange(6.0)
    skipped = b.ReduceSum(b.Where(steps < 6, b.Reciprocal(steps), 0), [2], keepdims=0)
    far = x + b.Relu(b.Ceil(6 - x))
    r = b.Reciprocal(far * far)
    return b.Log(far) - 0.5 / far - r * (1 / 12 - r * (1 / 120 - r * (1 / 252))) - skipped


@op("LatentDirichletAllocation")
def topics(b: Builder, model: Any, x: Val) -> Val:
    words = b.const(model.exp_dirichlet_component_, x.dtype)
    tiny = float(np.finfo(x.dtype.numpy()).eps)

    def update(_: Val, shares: Val, is_open: Val) -> Step:
        expected = b.Exp(_digamma(b, shares) - _digamma(b, row_sum(b, shares)))
        counts = b.Gemm(x / (expected @ words + tiny), words, transB=1)
        new = expected * counts + float(model.doc_topic_prior_)
        stays = is_open & (b.ReduceMean(b.Abs(new - shares), [1]) >= float(model.mean_change_tol))
        return row_any(b, b.Reshape(stays, [-1])), [b.Where(is_open, new, shares), stays], []

    rows = b.dim(x, 0)
    start = [b.full([rows, words.size(0)], 1, x.dtype), b.full([rows, 1], True)]
    shares, _ = b.loop(update, start, trips=model.max_doc_update_iter)
    return shares / row_sum(b, shares)
