"""Normalisation, activations, pooling and transforms at their edges, with PyTorch as the judge."""

from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as functional

import modelport
from modelport.ir import Builder
from modelport.ops import activations, convolution, fourier, normalization, pooling, sampling
from modelport.ops.adaptive_pooling import adaptive_average_pool
from tests.support import assert_same, floats, operators, run
from tests.targets.paddle.support import paddle, ported, predict

X = floats(2, 4, 5, 6)
PLACES = floats(2, 3, 3, 2) * 4 + 2
GRID = torch.tensor((PLACES * 2 + 1) / np.float32([6, 5]) - 1)
WINDOW = {"strides": [2, 2], "padding": [(1, 1), (1, 1)]}


def paired(b, y):
    return b.stack([y.real, y.imag], -1)


OPERATIONS = {
    "variance": (
        lambda b, x: normalization.moments(b, x, [1, 3], keepdims=False)[1],
        lambda x: x.var((1, 3), correction=0),
    ),
    "standardize": (
        lambda b, x: normalization.standardize(b, x, [2, 3], 1e-3),
        lambda x: functional.layer_norm(x, (5, 6), eps=1e-3),
    ),
    "group_norm": (
        lambda b, x: normalization.group_norm(b, x, 2, None, None, 1e-3),
        lambda x: functional.group_norm(x, 2, eps=1e-3),
    ),
    "l2_normalize": (
        lambda b, x: normalization.l2_normalize(b, x, [-1], 1e-12),
        lambda x: functional.normalize(x, dim=-1, eps=1e-6),
    ),
    **{
        f"lrn{size}": (
            lambda b, x, size=size: normalization.local_response_norm(b, x, size, 0.3, 0.7, 2.0),
            partial(functional.local_response_norm, size=size, alpha=0.3, beta=0.7, k=2.0),
        )
        for size in (2, 3)
    },
    "lrn_of_sequences": (
        lambda b, x: normalization.local_response_norm(b, x[..., 0], 3, 0.3, 0.7, 2.0),
        lambda x: functional.local_response_norm(x[..., 0], 3, 0.3, 0.7, 2.0),
    ),
    "relu6": (activations.relu6, functional.relu6),
    "silu": (activations.silu, functional.silu),
    "log_sigmoid": (activations.log_sigmoid, functional.logsigmoid),
    "glu": (activations.glu, functional.glu),
    "log_softmax": (
        lambda b, x: activations.log_softmax(b, x, [2, 3]),
        lambda x: x.flatten(2).log_softmax(2).reshape(x.shape),
    ),
    "max_pool": (
        lambda b, x: pooling.max_pool(b, x, [3, 3], **WINDOW),
        lambda x: functional.max_pool2d(x, 3, 2, 1),
    ),
    "max_pool_indices": (
        lambda b, x: b.cast(pooling.max_pool_with_indices(b, x, [3, 3], **WINDOW)[1], x.dtype),
        lambda x: functional.max_pool2d(x, 3, 2, 1, return_indices=True)[1].to(x.dtype),
    ),
    "max_unpool": (
        lambda b, x: pooling.max_unpool(
            b, *pooling.max_pool_with_indices(b, x, [2, 2], strides=[2, 2]), b.shape(x, 2)
        ),
        lambda x: functional.max_unpool2d(
            *functional.max_pool2d(x, 2, return_indices=True), 2, output_size=(5, 6)
        ),
    ),
    "pads_beyond_the_kernel": (
        lambda b, x: pooling.average_pool(
            b, x, [2, 2], padding=[(2, 0), (0, 3)], count_padding=True
        ),
        lambda x: functional.avg_pool2d(functional.pad(x, (0, 3, 2, 0)), 2, 1),
    ),
    "adaptive_pool": (
        lambda b, x: adaptive_average_pool(b, x, [3, 4]),
        lambda x: functional.adaptive_avg_pool2d(x, (3, 4)),
    ),
    "sample_image": (
        lambda b, x: sampling.sample_image(b, x, b.const(PLACES)[: b.dim(x, 0)], "linear", "edge"),
        lambda x: functional.grid_sample(x, GRID[: len(x)], "bilinear", "border", False),
    ),
    "fft": (
        lambda b, x: paired(b, fourier.fft(b, fourier.fft(b, x, -2), -3, inverse=True)),
        lambda x: torch.view_as_real(torch.fft.ifft(torch.fft.fft(x, dim=-2), dim=-3)),
    ),
}


def with_element(value):
    x = X.copy()
    x[0, 1, 2, 3] = value
    return x


INPUTS = {
    "ordinary": X,
    "zeros": X * 0,
    "ties": X.round(),
    "tiny": X * 1e-20,
    "large": X * 1e4,
    "nan": with_element(np.nan),
    "infinity": with_element(np.inf),
}
# Kernels differ on which results these spoil. A running sum, as in LRN, carries them on.
UNDEFINED = {
    *((name, "nan") for name in ("max_pool", "max_pool_indices", "max_unpool")),
    *((name, "infinity") for name in ("fft", "log_softmax", "lrn3", "sample_image")),
    *((name, "nan") for name in ("fft", "lrn3", "sample_image")),
}


def model_of(function, shape=("N", 4, 5, 6), dtype="float32"):
    b = Builder()
    b.output(function(b, b.input("x", dtype, shape)), "y")
    return b


@pytest.mark.parametrize("target", ["onnx", "paddle"])
@pytest.mark.parametrize("name", OPERATIONS)
def test_values(name, target, tmp_path):
    (function, oracle), faults = OPERATIONS[name], []
    model = model_of(function)
    compute = partial(run, model) if target == "onnx" else partial(predict, ported(model, tmp_path))
    for label, x in INPUTS.items():
        want, tolerance = oracle(torch.tensor(x)).numpy(), 1e-2 if label == "large" else 1e-5
        if (name, label) not in UNDEFINED and not np.allclose(
            *compute(x), want, 1e-4, tolerance, True
        ):
            faults.append(label)
    assert faults == []


@pytest.mark.parametrize("name", ["variance", "l2_normalize", "silu", "max_pool", "adaptive_pool"])
def test_an_empty_batch(name):
    function, oracle = OPERATIONS[name]
    assert run(model_of(function), X[:0])[0].shape == (0, *oracle(torch.tensor(X)).shape[1:])


@pytest.mark.parametrize("label", ["ordinary", "zeros"])
@pytest.mark.parametrize("name", sorted(OPERATIONS.keys() - {"max_pool_indices"}))
def test_gradients_in_paddle(name, label, tmp_path):
    (function, oracle), x = OPERATIONS[name], INPUTS[label]
    theirs, ours = torch.tensor(x, requires_grad=True), paddle.to_tensor(x, stop_gradient=False)
    weights = floats(*(y := oracle(theirs)).shape, seed=1)
    y.backward(torch.tensor(weights))
    (ported(model_of(function), tmp_path)(ours) * paddle.to_tensor(weights)).sum().backward()
    assert_same(ours.grad.numpy(), theirs.grad.numpy(), atol=1e-4)


@pytest.mark.parametrize("name", ["standardize", "l2_normalize"])
def test_squares_do_not_overflow_float16(name):
    (function, oracle), x = OPERATIONS[name], (X * 1000).astype(np.float16)
    want = oracle(torch.tensor(x).float()).half().numpy()
    assert_same(run(model_of(function, dtype="float16"), x), [want], 2e-3, 2e-3)


@pytest.mark.parametrize(("size", "nodes"), [(6, {"MatMul": 2}), (8, {"DFT": 1})])
def test_only_onnx_gets_a_short_transform_as_a_product(size, nodes):
    model = model_of(
        lambda b, x: fourier.fft(b, x, -1).real + fourier.fft(b, x, -1).imag, [2, size]
    )
    found = operators(modelport.convert(model))
    assert found == {**nodes, "Add": 1} | ({"Unsqueeze": 1, "Gather": 2} if size == 8 else {})


@pytest.mark.parametrize("shape", [(2, 4), (2, 4, 3), (2, 4, 3, 2), (2, 4, 3, 2, 2)])
def test_the_standards_lrn_of_even_size(shape):
    x = floats(*shape)
    squares = np.pad(x * x, [(0, 0), (0, 1)] + [(0, 0)] * (x.ndim - 2))
    want = x / (1 + (squares[:, 1:] + squares[:, :-1]) / 2) ** 0.75
    assert_same(run(model_of(lambda b, x: b.LRN(x, size=2, alpha=1.0), shape), x), [want])


KERNEL = floats(4, 3, 3, 2)
DILATED = {"strides": [2, 3], "dilations": [2, 3], "padding": "same"}
WINDOWS = {
    "dilated conv": lambda b, x: convolution.conv(b, x, b.const(floats(3, 4, 2, 2)), **DILATED),
    "dilated maximum": lambda b, x: pooling.max_pool(b, x, [2, 2], **DILATED),
    "maximum of padding": lambda b, x: pooling.max_pool(b, x, [2, 2], padding=[(2, 0), (0, 3)]),
    "average of padding": lambda b, x: pooling.average_pool(b, x, [2, 2], padding=[(2, 0), (0, 3)]),
}


@pytest.mark.parametrize("name", WINDOWS)
def test_both_targets_take_the_windows_that_onnx_runtime_rejects(name, tmp_path):
    want, model = (
        run(model_of(WINDOWS[name], X.shape), X),
        model_of(WINDOWS[name], ["N", 4, "H", "W"]),
    )
    assert_same(run(model, X), want)
    assert_same(predict(ported(model, tmp_path), X), want)


SPREAD = {"strides": [2, 2]}
IN_FLOAT64 = {
    **{
        f"ConvTranspose {attrs}": lambda b, x, attrs=attrs: b.ConvTranspose(
            x, b.const(KERNEL, x.dtype), **SPREAD, **attrs
        )
        for attrs in (
            {"auto_pad": "SAME_UPPER"},
            {"auto_pad": "SAME_LOWER", "dilations": [1, 2]},
            {"output_shape": [10, 11]},
            {"output_shape": [12, 13]},
            {"pads": [1, 0, 0, 1], "output_padding": [1, 1]},
        )
    },
    "Col2Im": lambda b, x: b.Col2Im(
        b.reshape(x, 2, 8, 15), [5, 6], [2, 2], pads=[0, 1, 1, 0], strides=[1, 2]
    ),
    "MaxUnpool": lambda b, x: b.MaxUnpool(
        *b.node("MaxPool", x, outputs=2, kernel_shape=[1, 2], strides=[1, 2]),
        kernel_shape=[1, 2],
        strides=[1, 2],
    ),
}


@pytest.mark.parametrize("name", IN_FLOAT64)
def test_float64_is_exact(name):
    """These are linear, so float32 gives the result for what it lacks of the input too."""
    wide, narrow = (model_of(IN_FLOAT64[name], X.shape, dtype) for dtype in ("float64", "float32"))
    [plain], [scaled] = run(wide, X.astype("d")), run(wide, X.astype("d") * (1 + 1e-10))
    assert_same([plain.astype("f")], run(narrow, X))
    assert_same(scaled, plain * (1 + 1e-10), 1e-12, 1e-13)
