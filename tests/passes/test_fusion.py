"""Each row: a graph, and the operators that must be left of it. The results must not change."""

import math

import numpy as np
import pytest

import modelport
from modelport import Builder
from modelport.ir import DOUBLE, FLOAT, INT32, INT64
from modelport.passes.pipeline import optimize_for_training
from tests.support import assert_same, floats, operators, run

IMAGE, ROWS = ("N", 4, 5, 6), ("N", 3, 6)


def w(b, *shape, seed=0):
    return b.parameter("w", floats(*shape, seed=seed))


def conv(b, x, **attrs):
    return b.Conv(x, w(b, 4, 4, 3, 3), **attrs)


def batch_norm(b, x):
    return b.BatchNormalization(
        x,
        w(b, 4),
        w(b, 4, seed=1),
        b.buffer("mean", floats(4)),
        b.buffer("var", floats(4) ** 2 + 1),
        epsilon=0.1,
    )


def padded(b, x, **settings):
    return b.pad(x, [1, 0], [1, 2], axes=[2, 3], **settings)


def centred(b, x, axes=(-1,)):
    d = x - b.ReduceMean(x, list(axes))
    return d, b.ReduceMean(b.Pow(d, 2.0), list(axes)) + 0.01


def norm_by_division(b, x, axes=(-1,)):
    d, spread = centred(b, x, axes)
    return d / b.Sqrt(spread) * w(b, 6) + w(b, 6, seed=1)


def norm_as_batch_norm(b, x):
    inverse = b.Reciprocal(b.Sqrt(centred(b, x)[1])) * w(b, 6)
    return x * inverse + (w(b, 6, seed=1) - b.ReduceMean(x, [-1]) * inverse)


def norm_from_squares(b, x):
    mean = b.ReduceMean(x, [-1])
    return (x - mean) * b.Pow(b.Max(b.ReduceMean(x * x, [-1]) - mean * mean, 0) + 0.01, -0.5)


def shared_kernel(b, x):
    kernel = w(b, 4, 4, 1, 1)
    return b.Conv(x, kernel) * w(b, 4, 1, 1) + b.Conv(-x, kernel)


ROWS_OF_TABLE = {
    "batch norm": (IMAGE, lambda b, x: batch_norm(b, conv(b, x) + w(b, 4, 1, 1)), "Conv"),
    "affine": (IMAGE, lambda b, x: (conv(b, x) / 3 - w(b, 1, 4, 1, 1)) * w(b, 4, 1, 1), "Conv"),
    "grouped transposed": (
        IMAGE,
        lambda b, x: batch_norm(b, b.ConvTranspose(x, w(b, 4, 2, 2, 2), group=2)),
        "ConvTranspose",
    ),
    "not per channel": (IMAGE, lambda b, x: conv(b, x) * w(b, 4), "Conv Mul"),
    "read twice": (
        IMAGE,
        lambda b, x: batch_norm(b, y := conv(b, x)) + y,
        "Conv BatchNormalization Add",
    ),
    "shared kernel": (IMAGE, shared_kernel, "Conv Mul Neg Conv Add"),
    "pad": (IMAGE, lambda b, x: conv(b, padded(b, x), pads=[0, 1, 0, 0]), "Conv"),
    "pad with ones": (IMAGE, lambda b, x: conv(b, padded(b, x, value=1.0)), "Pad Conv"),
    "reflection": (IMAGE, lambda b, x: conv(b, padded(b, x, mode="reflect")), "Pad Conv"),
    "pad into average": (
        IMAGE,
        lambda b, x: b.AveragePool(padded(b, x), kernel_shape=[3, 3]),
        "AveragePool",
    ),
    "zeros may win": (
        IMAGE,
        lambda b, x: b.MaxPool(padded(b, x), kernel_shape=[3, 3]),
        "Pad MaxPool",
    ),
    "zeros cannot win": (
        IMAGE,
        lambda b, x: b.MaxPool(padded(b, b.Relu(x)), kernel_shape=[3, 3]),
        "Relu MaxPool",
    ),
    "dense behind flatten": (
        IMAGE,
        lambda b, x: b.Flatten(b.transpose(x, [0, 2, 3, 1])) @ w(b, 120, 4) + w(b, 4),
        "Flatten Gemm",
    ),
    "global pool": (
        IMAGE,
        lambda b, x: batch_norm(b, b.ReduceMean(x, [2, 3], keepdims=0) @ w(b, 4, 4) + w(b, 4)),
        "GlobalAveragePool Flatten Gemm",
    ),
    "tensordot": (
        ROWS,
        lambda b, x: b.reshape(b.reshape(x, -1, 6) @ w(b, 6, 2), b.shape(x, 0, 2), 2),
        "MatMul",
    ),
    "norm by division": (ROWS, norm_by_division, "LayerNormalization"),
    "norm as batch norm": (ROWS, norm_as_batch_norm, "LayerNormalization"),
    "norm from squares": (ROWS, norm_from_squares, "LayerNormalization"),
    "norm of a middle axis": (
        ROWS,
        lambda b, x: norm_by_division(b, x, [1]),
        "ReduceMean Sub Pow ReduceMean Add Sqrt Div Mul Add",
    ),
    "gelu": (ROWS, lambda b, x: x * (b.Erf(x / math.sqrt(2)) + 1) * 0.5, "Gelu"),
    "gelu from erfc": (
        ROWS,
        lambda b, x: (0.5 * (y := x * 3)) * (1 - b.Erf(-y * math.sqrt(0.5))),
        "Mul Gelu",
    ),
    "gelu from tanh": (
        ROWS,
        lambda b, x: x * (0.5 * (1 + b.Tanh(0.7978845608 * (x + 0.044715 * x * x * x)))),
        "Gelu",
    ),
    "nearly gelu": (ROWS, lambda b, x: x * (b.Erf(x / 1.41) + 1) * 0.5, "Div Erf Add Mul Mul"),
    "hard sigmoid": (ROWS, lambda b, x: b.Max(b.Min(x * 0.2 + 0.5, 1), 0), "HardSigmoid"),
    "hard sigmoid, channels last": (
        IMAGE,
        lambda b, x: b.Clip(b.transpose(conv(b, x), [0, 2, 3, 1]) + 3, 0, 6) / 6,
        "Conv Transpose HardSigmoid",
    ),
    "hard swish": (ROWS, lambda b, x: x * b.Clip(x + 3, 0, 6) / 6, "HardSwish"),
    "mish": (ROWS, lambda b, x: x * b.Tanh(b.Softplus(x)), "Mish"),
    "nothing": (ROWS, lambda b, x: -b.Dropout(b.Identity(x * 1 + 0)), "Neg"),
    "broadcast by zeros": (ROWS, lambda b, x: x + np.zeros((2, 1, 1, 1), np.float32), "Add"),
    "twice the same": (ROWS, lambda b, x: b.Exp(x) * b.Exp(x), "Exp Mul"),
    "reshapes": (ROWS, lambda b, x: b.Reshape(b.unsqueeze(x, [1]), [0, 18]), "Reshape"),
    "exact casts": (ROWS, lambda b, x: b.cast(b.cast(b.Exp(x), DOUBLE), FLOAT), "Exp"),
    "casts that round": (
        ROWS,
        lambda b, x: b.cast(b.cast(b.cast(x * 9, INT32), INT64), FLOAT),
        "Mul Cast Cast",
    ),
}


def built(shape, build):
    b = Builder()
    b.output(build(b, b.input("x", FLOAT, shape)), "y")
    return b


@pytest.mark.parametrize("name", ROWS_OF_TABLE)
def test_fusion(name):
    shape, build, left = ROWS_OF_TABLE[name]
    b, x = built(shape, build), floats(2, *shape[1:]) * 2
    model = modelport.convert(b)
    assert sorted(operators(model).elements()) == sorted(left.split())
    assert_same(run(model, x), run(b, x))


def test_random_draws_are_not_merged():
    b = built(ROWS, lambda b, x: b.RandomUniformLike(x) - b.RandomUniformLike(x))
    assert operators(modelport.convert(b))["RandomUniformLike"] == 2


def test_a_constant_output_keeps_its_node():
    assert_same(
        run(modelport.convert(built(ROWS, lambda b, x: w(b, 2) * 2)), floats(1, 3, 6)),
        [floats(2) * 2],
    )


def test_training_keeps_every_weight_and_ties():
    def build(b, x):
        tied = w(b, 4, 4)
        y = b.Dropout(batch_norm(b, b.Conv(x, b.transpose(w(b, 3, 3, 4, 4), [3, 2, 0, 1]))))
        return y @ tied @ b.transpose(tied, [1, 0]) * b.parameter("gain", np.float32(1))

    model = built(IMAGE, build).finish().copy()
    optimize_for_training(model, lambda node: False)
    assert [n.op_type for n in model.graph] == [
        "Conv",
        "BatchNormalization",
        "Dropout",
        "MatMul",
        "Transpose",
        "MatMul",
        "Mul",
    ]
    kinds = [value.meta["kind"] for value in model.graph.initializers.values()]
    assert (kinds.count("parameter"), kinds.count("buffer")) == (5, 2)
