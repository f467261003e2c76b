"""Support vector machines as LIBSVM defines them. ONNX's own SVM operators hold only float32."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import BOOL, INT64, Array, Builder, Val
from modelport.ops.special import expit
from modelport.tabular.linear import Linear
from modelport.tabular.numerics import row_max, row_sum
from modelport.tabular.pairwise import Kernel

_MIN_PROBABILITY = 1e-7


@dataclass(frozen=True)
class SVM:
    """With the kernel "precomputed", `vectors` lists the columns of the input that are used."""

    kernel: Kernel
    vectors: Array  # [M, F], class by class
    coefficients: Array  # [classes - 1, M], or [1, M] without classes
    intercepts: Array  # minus LIBSVM's rho
    counts: Sequence[int] = ()  # the number of vectors of each class

    def decisions(self, b: Builder, x: Val) -> Val:
        """`[N, 1]`, or `[N, pairs]` for the classes (0, 1), (0, 2)... Above 0 is for the first."""
        weights = self._pair_weights() if len(self.counts) else self.coefficients
        if self.kernel.name == "linear" or not len(self.vectors):
            return Linear(weights @ self.vectors, self.intercepts).scores(b, x)
        if self.kernel.name == "precomputed":
            similarities = b.Gather(x, self.vectors.astype(np.int64).ravel(), axis=1)
        else:
            similarities = self.kernel.apply(b, x, self.vectors)
        return Linear(weights, self.intercepts).scores(b, similarities)

    def _pair_weights(self) -> Array:
        classes, ends = len(self.counts), np.cumsum([0, *self.counts])
        if self.coefficients.shape != (classes - 1, ends[-1]) or ends[-1] != len(self.vectors):
            raise Refusal("its coefficients do not match its support vectors")
        first, second = np.triu_indices(classes, 1)
        weights = np.zeros((len(first), ends[-1]))
        for pair, (i, j) in enumerate(zip(first, second, strict=True)):
            own, other = slice(ends[i], ends[i + 1]), slice(ends[j], ends[j + 1])
            weights[pair, own] = self.coefficients[j - 1, own]
            weights[pair, other] = self.coefficients[i, other]
        return weights


def pair_signs(classes: int) -> Array:
    """`[pairs, classes]`: 1 at the first class of each pair and -1 at its second."""
    first, second = np.triu_indices(classes, 1)
    return np.asarray(np.eye(classes)[first] - np.eye(classes)[second])


def votes(b: Builder, first_wins: Val, classes: int, like: Val) -> Val:
    """The number of pairs that each class wins, in the type of `like`."""
    signs = b.const(pair_signs(classes), like.dtype)
    return b.cast(first_wins, like.dtype) @ signs + b.const(np.arange(classes), like.dtype)


def platt(b: Builder, decisions: Val, slopes: Array, offsets: Array) -> Val:
    """For each pair, the probability of its first class."""
    dtype = decisions.dtype
    logits = decisions * b.const(-slopes, dtype) - b.const(offsets, dtype)
    return b.Clip(expit(b, logits), _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)


def couple(b: Builder, pairwise: Val, classes: int) -> Val:
    """Class probabilities from those of the pairs, by the method of Wu, Lin and Weng.

    LIBSVM stops far from the optimum, so this takes its very steps, and stops each row with it.
    """
    dtype, (first, second) = pairwise.dtype, np.triu_indices(classes, 1)
    places = np.zeros((classes, classes), np.int64)
    places[first, second] = 1 + np.arange(len(first))
    places[second, first] = 1 + len(first) + np.arange(len(first))
    r = b.Gather(b.concat([pairwise[:, :1] * 0, pairwise, 1 - pairwise], 1), places, axis=1)
    identity = b.const(np.eye(classes), dtype)
    diagonal = b.ReduceSum(r * r, [1], keepdims=0)
    q = b.unsqueeze(diagonal, [2]) * identity - r * b.transpose(r, [0, 2, 1])

    def residuals(p: Val) -> Val:
        qp = b.ReduceSum(q * b.unsqueeze(p, [1]), [2], keepdims=0)
        return row_sum(b, p * qp) - qp

    def improve(t: Val, p: Val) -> tuple[None, list[Val], list[Val]]:
        step = b.Gather(residuals(p) / diagonal, b.vector(t), axis=1)
        return None, [(p + step * identity[t]) / (step + 1)], []

    def sweep(_: Val, p: Val) -> tuple[Val, list[Val], list[Val]]:
        unsettled = row_max(b, b.Abs(residuals(p))) >= 0.005 / classes
        [better] = b.loop(improve, [p], trips=classes)
        going = b.cast(b.ReduceSum(b.cast(unsettled, INT64), keepdims=0), BOOL)
        return going, [b.Where(unsettled, better, p)], []

    return b.loop(sweep, [diagonal * 0 + 1 / classes], trips=max(100, classes))[0]
