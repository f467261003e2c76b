"""Losses and distances."""

from __future__ import annotations

from typing import Any

from modelport.ir import Builder, Val
from modelport.ops import advanced_indexing, reduction, special
from modelport.ops.arithmetic import square
from modelport.ops.attention import distances
from modelport.ops.layout import per_channel
from modelport.sources.pytorch.ops.common import aten, promoted

_NONE, _MEAN = 0, 1  # PyTorch's reductions. The third is the sum.


def _reduced(b: Builder, losses: Val, how: int) -> Val:
    return (
        losses
        if how == _NONE
        else (reduction.mean if how == _MEAN else reduction.sum_)(b, losses, None)
    )


@aten("mse_loss")
def mse_loss(b: Builder, x: Val, target: Val, how: int = _MEAN) -> Val:
    return _reduced(b, square(b, b.Sub(*promoted(b, x, target))), how)


@aten("l1_loss")
def l1_loss(b: Builder, x: Val, target: Val, how: int = _MEAN) -> Val:
    return _reduced(b, b.Abs(b.Sub(*promoted(b, x, target))), how)


@aten("huber_loss")
def huber_loss(b: Builder, x: Val, target: Val, how: int = _MEAN, delta: float = 1.0) -> Val:
    gap = l1_loss(b, x, target, _NONE)
    return _reduced(b, b.Where(gap < delta, gap * gap * 0.5, (gap - delta / 2) * delta), how)


@aten("smooth_l1_loss")
def smooth_l1_loss(b: Builder, x: Val, target: Val, how: int = _MEAN, beta: float = 1.0) -> Val:
    return huber_loss(b, x, target, how, beta) / beta if beta else l1_loss(b, x, target, how)


@aten("binary_cross_entropy")
def binary_cross_entropy(
    b: Builder, x: Val, target: Val, weight: Any = None, how: int = _MEAN
) -> Val:
    positive, negative = (b.Max(log, -100) for log in (b.Log(x), special.log1p(b, -x)))
    losses = (target - 1) * negative - target * positive
    return _reduced(b, losses if weight is None else losses * weight, how)


@aten("binary_cross_entropy_with_logits")
def binary_cross_entropy_with_logits(
    b: Builder,
    x: Val,
    target: Val,
    weight: Any = None,
    positive_weight: Any = None,
    how: int = _MEAN,
) -> Val:
    positives = target if positive_weight is None else target * positive_weight
    losses = positives * b.Softplus(-x) + (1 - target) * b.Softplus(x)
    return _reduced(b, losses if weight is None else losses * weight, how)


@aten("kl_div")
def kl_div(b: Builder, x: Val, target: Val, how: int = _MEAN, *, log_target: bool = False) -> Val:
    if log_target:
        return _reduced(b, b.Exp(target) * (target - x), how)
    return _reduced(b, special.xlogy(b, target, target) - target * x, how)


@aten("nll_loss", "nll_loss_nd")
def nll_loss(
    b: Builder,
    x: Val,
    target: Val,
    weight: Val | None = None,
    how: int = _MEAN,
    ignored: int = -100,
    smoothing: float = 0.0,
) -> Val:
    """`x` holds logarithms of probabilities. The target holds classes, or probabilities."""
    axis = min(x.rank - 1, 1)
    weighted = x if weight is None else x * per_channel(b, weight, x.rank, axis)
    uniform = reduction.mean(b, weighted, [axis])
    if target.rank == x.rank:
        own = reduction.sum_(b, weighted * target, [axis])
        return _reduced(
            b, -(own * (1 - smoothing) + uniform * smoothing if smoothing else own), how
        )
    is_ignored = b.Equal(target, ignored)
    classes = b.Where(is_ignored, 0, target)
    own = b.squeeze(b.GatherElements(weighted, b.unsqueeze(classes, [axis]), axis=axis), [axis])
    losses = b.Where(
        is_ignored, 0, -(own * (1 - smoothing) + uniform * smoothing if smoothing else own)
    )
    if how != _MEAN:
        return _reduced(b, losses, how)
    shares = b.Where(
        is_ignored, 0, b.const(1, x.dtype) if weight is None else b.Gather(weight, classes)
    )
    return reduction.sum_(b, losses, None) / reduction.sum_(b, shares, None)


@aten("cross_entropy_loss")
def cross_entropy(b: Builder, x: Val, target: Val, *settings: Any) -> Val:
    return nll_loss(b, b.LogSoftmax(x, axis=min(x.rank - 1, 1)), target, *settings)


@aten("cosine_similarity")
def cosine_similarity(b: Builder, x: Val, y: Val, dim: int = 1, eps: float = 1e-8) -> Val:
    x, y = promoted(b, x, y)
    if x.shape != y.shape:
        x, y = b.Expand(x, b.shape(y)), b.Expand(y, b.shape(x))
    x, y = (v / b.Max(reduction.vector_norm(b, v, [dim], True), eps) for v in (x, y))
    return reduction.sum_(b, x * y, [dim])


@aten("pairwise_distance")
def pairwise_distance(
    b: Builder, x: Val, y: Val, order: float = 2, eps: float = 1e-6, keepdim: bool = False
) -> Val:
    return reduction.vector_norm(b, x - y + eps, [-1], keepdim, order)


@aten("cdist", "_cdist_forward")
def cdist(b: Builder, x: Val, y: Val, order: float = 2, method: int | None = None) -> Val:
    return reduction.vector_norm(b, b.unsqueeze(x, [-2]) - b.unsqueeze(y, [-3]), [-1], False, order)


@aten("pdist", "_pdist_forward")
def pdist(b: Builder, x: Val, order: float = 2) -> Val:
    is_above = distances(b, b.dim(x, 0), b.dim(x, 0)) < 0
    return advanced_indexing.take(b, cdist(b, x, x, order), [is_above])


@aten("dist")
def dist(b: Builder, x: Val, y: Val, order: float = 2) -> Val:
    return reduction.vector_norm(b, b.Sub(*promoted(b, x, y)), None, False, order)
