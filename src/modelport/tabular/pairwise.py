"""Distances and kernels between rows `[N, F]` and stored points `[M, F]`, as `[N, M]`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import Array, Builder, Val
from modelport.tabular.numerics import normalize, row_sum


def dot(b: Builder, x: Val, points: Array) -> Val:
    if points.shape[1] != x.size(1):
        raise Refusal(f"it holds points of {points.shape[1]} features, not {x.size(1)}")
    return x @ b.buffer(b.scoped("points"), np.ascontiguousarray(points.T, x.dtype.numpy()))


@np.errstate(over="ignore", invalid="ignore")  # absurd points give infinities, as in the source
def squared_distances(b: Builder, x: Val, points: Array) -> Val:
    # Far from the origin the three terms cancel. A whole-number shift keeps ties among integers.
    shift = np.round(points.mean(0, dtype=float)) if len(points) else np.zeros(1)
    points = points - shift
    if shift.any():
        x = x - b.const(shift, x.dtype)
    lengths = b.const(np.square(points).sum(1), x.dtype)
    return b.Relu(dot(b, x, -2 * points) + lengths + row_sum(b, x * x))


def cosines(b: Builder, x: Val, points: Array) -> Val:
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    return dot(b, normalize(b, x, "l2"), points / np.where(lengths == 0, 1, lengths))


def accumulate(b: Builder, x: Val, points: Array, step: Callable[[Val, Val, Val], Val]) -> Val:
    """Fold `step(total, column of x, column of points)` over the features, in `[N, M]` memory."""
    columns = b.buffer(b.scoped("points"), np.ascontiguousarray(points.T, x.dtype.numpy()))
    zeros = b.full([b.dim(x, 0), len(points)], 0, x.dtype)

    def body(feature: Val, total: Val) -> tuple[None, list[Val], list[Val]]:
        return None, [step(total, b.Gather(x, b.vector(feature), axis=1), columns[feature])], []

    return b.loop(body, [zeros], trips=x.size(1))[0]


def minkowski(b: Builder, x: Val, points: Array, p: float) -> Val:
    if p == 2:
        return b.Sqrt(squared_distances(b, x, points))
    if p == 1:
        return accumulate(b, x, points, lambda total, u, v: total + b.Abs(u - v))
    if p == np.inf:
        return accumulate(b, x, points, lambda total, u, v: b.Max(total, b.Abs(u - v)))
    power = b.const(p, x.dtype)
    powers = accumulate(b, x, points, lambda total, u, v: total + b.Pow(b.Abs(u - v), power))
    return b.Pow(powers, b.const(1 / p, x.dtype))


@dataclass(frozen=True)
class Kernel:
    """`name` is linear, poly, rbf, sigmoid, laplacian, cosine, chi2 or additive_chi2."""

    name: str
    gamma: float = 1.0
    coef0: float = 0.0
    degree: float = 3

    def apply(self, b: Builder, x: Val, points: Array) -> Val:
        gamma, coef0 = float(self.gamma), float(self.coef0)
        match self.name:
            case "linear":
                return dot(b, x, points)
            case "poly" | "polynomial":
                return b.Pow(dot(b, x, points * gamma) + coef0, b.const(self.degree, x.dtype))
            case "sigmoid":
                return b.Tanh(dot(b, x, points * gamma) + coef0)
            case "rbf":
                return b.Exp(squared_distances(b, x, points) * -gamma)
            case "laplacian":
                return b.Exp(minkowski(b, x, points, 1) * -gamma)
            case "cosine":
                return cosines(b, x, points)
            case "chi2" | "additive_chi2":

                def step(total: Val, u: Val, v: Val) -> Val:
                    return total - b.Where(b.Equal(u + v, 0), 0, (u - v) * (u - v) / (u + v))

                additive = accumulate(b, x, points, step)
                return b.Exp(additive * gamma) if self.name == "chi2" else additive
        raise Refusal(f"the kernel {quoted(self.name)} is not supported")
