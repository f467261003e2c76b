"""Gaussian processes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Array, Builder, Val
from modelport.sources.sklearn import distances, steps
from modelport.sources.sklearn.steps import PARTS, op
from modelport.tabular import heads, pairwise
from modelport.tabular.heads import Prediction
from modelport.tabular.linear import Linear
from modelport.tabular.numerics import row_sum

_MATERN: dict[float, list[float]] = {
    0.5: [1],
    1.5: [1, 1],
    2.5: [1, 1, 1 / 3],
    3.5: [1, 1, 2 / 5, 1 / 15],
}


def _covariances(b: Builder, kernel: Any, x: Val, points: Array) -> tuple[Val, Val]:
    """The kernel between rows and points, and of each row with itself. Both may broadcast."""
    name = type(kernel).__name__ if type(kernel).__module__.startswith("sklearn.") else ""

    def number(value: float) -> Val:
        return b.const(value, x.dtype)

    if name in ("Sum", "Product"):
        one, other = (_covariances(b, part, x, points) for part in (kernel.k1, kernel.k2))
        combine = b.Add if name == "Sum" else b.Mul
        return combine(one[0], other[0]), combine(one[1], other[1])
    if name == "Exponentiation":
        across, own = _covariances(b, kernel.kernel, x, points)
        return b.Pow(across, number(kernel.exponent)), b.Pow(own, number(kernel.exponent))
    if name == "ConstantKernel":
        return number(kernel.constant_value), number(kernel.constant_value)
    if name == "WhiteKernel":
        return number(0), number(kernel.noise_level)
    if name == "DotProduct":
        offset = float(kernel.sigma_0) ** 2
        return pairwise.dot(b, x, points) + offset, row_sum(b, x * x) + offset
    if name == "PairwiseKernel" and kernel.metric in ("rbf", "laplacian", "chi2", "linear"):
        across = distances.kernel(b, x, points, kernel.metric, {"gamma": kernel.gamma})
        return across, row_sum(b, x * x) if kernel.metric == "linear" else number(1)
    if name in ("RBF", "Matern", "RationalQuadratic", "ExpSineSquared"):
        return _stationary(b, kernel, name, x, points), number(1)
    raise Refusal(f"the kernel {kernel} is not supported")


def _stationary(b: Builder, kernel: Any, name: str, x: Val, points: Array) -> Val:
    scale = np.asarray(kernel.periodicity if name == "ExpSineSquared" else kernel.length_scale)
    # The weights of a process can be huge, so the distances are summed without cancellation.
    squares = pairwise.accumulate(
        b, x / scale.astype(float), points / scale, lambda total, u, v: total + (u - v) * (u - v)
    )
    if name == "ExpSineSquared":
        waves = b.Sin(b.Sqrt(squares) * np.pi) / float(kernel.length_scale)
        return b.Exp(waves * waves * -2)
    if name == "RationalQuadratic":
        return b.Pow(squares / float(2 * kernel.alpha) + 1, np.float64(-kernel.alpha))
    if name == "RBF" or kernel.nu == np.inf:
        return b.Exp(squares * -0.5)
    if kernel.nu not in _MATERN:
        raise Refusal(
            f"a Matern kernel with nu={kernel.nu} needs Bessel functions, which ONNX lacks"
        )
    gaps = b.Sqrt(squares) * math.sqrt(2 * kernel.nu)
    polynomial = b.const(_MATERN[kernel.nu][-1], x.dtype)
    for coefficient in _MATERN[kernel.nu][-2::-1]:
        polynomial = polynomial * gaps + coefficient
    return polynomial * b.Exp(-gaps)


def _with_training_points(b: Builder, model: Any, x: Val) -> tuple[Val, Val]:
    if not hasattr(model, "X_train_"):
        raise Refusal("it is not fitted")
    across, own = _covariances(b, model.kernel_, x, np.asarray(model.X_train_, float))
    if across.rank < 2:
        across = b.Expand(across, b.vector(b.dim(x, 0), len(model.X_train_)))
    return across, own


@op("GaussianProcessRegressor")
def regressor(b: Builder, model: Any, x: Val) -> Prediction:
    across, own = _with_training_points(b, model, x)
    mean = Linear((model.alpha_ * model._y_train_std).T, model._y_train_mean).scores(b, across)

    def deviation() -> Val:
        explained = Linear(np.linalg.inv(model.L_)).scores(b, across)
        variance = b.Max(own - row_sum(b, explained * explained), 0)
        scale = np.broadcast_to(np.asarray(model._y_train_std, float), mean.size(1)).copy()
        return heads.flat(b, b.Sqrt(variance) * scale)

    return heads.regress(b, mean).offering(std=deviation)


@op("GaussianProcessClassifier")
def classifier(b: Builder, model: Any, x: Val) -> Prediction:
    return steps.predict(b, model.base_estimator_, x)


@PARTS.op("_BinaryGaussianProcessClassifierLaplace")
def binary_classifier(b: Builder, model: Any, x: Val) -> Prediction:
    """The sigmoid's integral over the latent Gaussian, as a sum of five error functions."""
    from sklearn.gaussian_process._gpc import COEFS, LAMBDAS

    across, own = _with_training_points(b, model, x)
    mean = Linear(model.y_train_ - model.pi_).scores(b, across)
    explained = Linear(np.linalg.solve(model.L_, np.diag(model.W_sr_))).scores(b, across)
    variance = own - row_sum(b, explained * explained)
    slopes, weights = LAMBDAS.ravel(), COEFS.ravel() / 2
    curves = b.Erf(mean * slopes / b.Sqrt(variance * (2 * slopes**2) + 1))
    probabilities = heads.both_classes(b, row_sum(b, curves * weights) + float(weights.sum()))
    return heads.classify(b, model.classes_, probabilities=probabilities, index=mean > 0)
