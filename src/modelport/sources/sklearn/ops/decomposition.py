"""Projections, and approximations of kernels."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from modelport.ir import FLOAT, Builder, Val
from modelport.sources.sklearn.distances import kernel
from modelport.sources.sklearn.steps import dense, op
from modelport.tabular.linear import Linear
from modelport.tabular.numerics import nonzero, row_sum
from modelport.tabular.table import Table


@op("TruncatedSVD", "NeighborhoodComponentsAnalysis", "GaussianRandomProjection")
def projection(b: Builder, model: Any, x: Val) -> Val:
    return Linear(dense(model.components_)).scores(b, x)


@op("SparseRandomProjection")
def sparse_projection(b: Builder, model: Any, *, table: Table) -> Table:
    y = projection(b, model, table.matrix(b))
    if table.dtype == FLOAT and model.components_.dtype == np.float32:
        y = b.cast(y, FLOAT)
    return Table([y], is_sparse=table.is_sparse and not model.dense_output)


@op("PCA", "IncrementalPCA")
def principal_components(b: Builder, model: Any, x: Val) -> Val:
    components = model.components_.astype(float)
    if model.whiten:
        spread = np.sqrt(model.explained_variance_)
        components /= spread.clip(np.finfo(spread.dtype).eps)[:, None]
    return Linear(components).scores(b, x - np.ravel(model.mean_))


@op("FastICA")
def independent_components(b: Builder, model: Any, x: Val) -> Val:
    return Linear(model.components_).scores(b, x - model.mean_ if model.whiten else x)


@op("FactorAnalysis")
def factor_analysis(b: Builder, model: Any, x: Val) -> Val:
    scaled = model.components_ / model.noise_variance_
    precision = np.eye(len(scaled)) + scaled @ model.components_.T
    return Linear(np.linalg.solve(precision, scaled)).scores(b, x - model.mean_)


@op("SparsePCA", "MiniBatchSparsePCA")
def sparse_components(b: Builder, model: Any, x: Val) -> Val:
    atoms = model.components_.astype(float)
    gram = atoms @ atoms.T + model.ridge_alpha * np.eye(len(atoms))
    return Linear(np.linalg.pinv(gram, hermitian=True) @ atoms).scores(b, x - model.mean_)


@op("KernelCenterer")
def kernel_centerer(b: Builder, model: Any, x: Val) -> Val:
    return b.Add(x - row_sum(b, x) / x.size(1), model.K_fit_all_ - model.K_fit_rows_)


@op("KernelPCA")
def kernel_components(b: Builder, model: Any, x: Val) -> Val:
    similarities = kernel(b, x, model.X_fit_, model.kernel, vars(model) | {"gamma": model.gamma_})
    roots = np.sqrt(np.where(model.eigenvalues_ == 0, np.inf, model.eigenvalues_))
    centred = kernel_centerer(b, model._centerer, similarities)
    return Linear((model.eigenvectors_ / roots).T).scores(b, centred)


@op("Nystroem")
def nystroem(b: Builder, model: Any, x: Val) -> Val:
    similarities = kernel(b, x, model.components_, model.kernel, model._get_kernel_params())
    return Linear(model.normalization_).scores(b, similarities)


@op("RBFSampler", "SkewedChi2Sampler")
def fourier_features(b: Builder, model: Any, x: Val, *, op_type: str) -> Val:
    if op_type == "SkewedChi2Sampler":
        x = b.Log(x + float(model.skewedness))
    angles = Linear(model.random_weights_.T, model.random_offset_).scores(b, x)
    return b.Cos(angles) * math.sqrt(2 / model.n_components)


@op("AdditiveChi2Sampler")
def additive_chi2(b: Builder, model: Any, *, table: Table) -> Table:
    x = table.matrix(b)
    interval = float(model.sample_interval or {1: 0.8, 2: 0.5, 3: 0.4}[model.sample_steps])
    root, angles = b.Sqrt(x * interval), b.Log(nonzero(b, x)) * interval
    blocks = [root]
    for step in range(1, model.sample_steps):
        height = root * math.sqrt(2 / math.cosh(math.pi * step * interval))
        blocks += [height * b.Cos(angles * step), height * b.Sin(angles * step)]
    return Table(blocks, is_sparse=table.is_sparse, stores_zeros=True)  # the sine of log(1)


@op("PolynomialCountSketch")
def count_sketch(b: Builder, model: Any, x: Val) -> Val:
    """The sketches are convolved by way of their spectra, which are linear in the input."""
    size, width = model.n_components, x.size(1)
    bins = np.arange(size // 2 + 1)
    spectra = []
    for places, signs in zip(model.indexHash_, model.bitHash_, strict=True):
        waves = signs * np.exp(-2j * np.pi * np.outer(bins, places) / size)
        weights = waves[:, :width] * math.sqrt(model.gamma)
        bias = waves[:, width:].sum(1) * math.sqrt(model.coef0)
        spectra.append(
            [Linear(part(weights), part(bias)).scores(b, x) for part in (np.real, np.imag)]
        )
    real, imaginary = spectra[0]
    for cos, sin in spectra[1:]:
        real, imaginary = real * cos - imaginary * sin, real * sin + imaginary * cos
    back = np.fft.irfft(np.r_[np.eye(len(bins)), 1j * np.eye(len(bins))], size)
    return Linear(back.T).scores(b, b.concat([real, imaginary], 1))
