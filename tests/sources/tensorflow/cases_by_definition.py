"""Operators that are random, or that TensorFlow cannot run on a CPU."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit

from tests.sources.tensorflow.harness import Const, Fixed, case, i32, raw, v1
from tests.support import assert_same, floats

MANY = i32(100, 200)


def distributed(mean, deviation, low=-np.inf, high=np.inf):
    def check(x):
        assert x.shape == (100, 200)
        assert low <= x.min() and x.max() <= high
        assert (x.mean(), x.std()) == pytest.approx((mean, deviation), abs=0.06 * deviation)

    return check


def is_shuffled(x):
    assert sorted(x) == list(range(50)) != list(x)


def is_sampled_crop(begin, size, box):
    (top, left, _), (height, width, rest) = begin, size
    assert rest == -1 and 0.2 <= height * width / 2400 <= 0.6 and 0.7 < width / height < 1.4
    assert top + height <= 40 and left + width <= 60
    assert (min(top + height, 30) - max(top, 10)) * (
        min(left + width, 45) - max(left, 15)
    ) >= 0.3 * 600
    assert_same(
        box, np.float32([[[top / 40, left / 60, (top + height) / 40, (left + width) / 60]]])
    )


def cudnn_by_definition(mode, ways, x, h, c, packed, lengths):
    """cuDNN's equations, for two layers of three units."""
    gates, taken = {"lstm": 4, "gru": 3}.get(mode, 1) * 3, [0]

    def take(*shape):
        taken.append(taken[-1] + np.prod(shape))
        return packed[taken[-2] : taken[-1]].reshape(shape)

    kernels = [(take(gates, 4 if i < ways else 3 * ways), take(gates, 3)) for i in range(2 * ways)]
    h, c, sequences = h.copy(), c.copy(), []
    for i, (w, r) in enumerate(kernels):
        own, recurrent, y = take(gates), take(gates), np.zeros((*x.shape[:2], 3), np.float32)
        for row, length in enumerate(lengths):
            for t in range(length)[:: -1 if i % ways else 1]:
                a, z = w @ x[t, row] + own, r @ h[i, row] + recurrent
                if mode == "lstm":
                    admit, forget, candidate, show = np.split(a + z, 4)
                    c[i, row] = expit(forget) * c[i, row] + expit(admit) * np.tanh(candidate)
                    h[i, row] = expit(show) * np.tanh(c[i, row])
                elif mode == "gru":
                    reset, keep = np.split(expit(a + z)[:6], 2)
                    h[i, row] = keep * h[i, row] + (1 - keep) * np.tanh(a[6:] + reset * z[6:])
                else:
                    h[i, row] = np.tanh(a + z) if mode == "rnn_tanh" else np.maximum(a + z, 0)
                y[t, row] = h[i, row]
        sequences.append(y)
        if len(sequences) == ways:
            x, sequences = np.concatenate(sequences, -1), []
    return [x, h, c][: 3 if mode == "lstm" else 2]


def equals(*want):
    return lambda *got: assert_same(got, [np.asarray(w) for w in want])


def cudnn(name, mode, ways):
    gates = {"lstm": 4, "gru": 3}.get(mode, 1) * 3
    packed = floats(ways * gates * (4 + 3 + 3 * ways + 3 + 4)) / 2
    x, h, c = floats(5, 2, 4), floats(2 * ways, 2, 3), floats(2 * ways, 2, 3, seed=1)
    lengths = np.int32([5, 2 if name.endswith("V3") else 5])
    want = cudnn_by_definition(mode, ways, x, h, c, packed, lengths)
    inputs = [Fixed(x, 2), Fixed(h), Fixed(c), Const(packed), lengths][: 4 + name.endswith("V3")]
    direction = "bidirectional" if ways == 2 else "unidirectional"
    return raw(
        name, *inputs, rnn_mode=mode, direction=direction, take=len(want), check=equals(*want)
    )


def renamed(name, build, *args, want, **attrs):
    """An operator that TensorFlow's Python cannot build, made by editing one that it can."""

    def rebuilt(*xs):
        y, graph = build(*xs), v1.get_default_graph()
        original = graph.as_graph_def

        def as_graph_def():
            graph_def = original()
            node = next(n for n in graph_def.node if n.name == y.op.name)
            node.op, node.input[:] = (
                name,
                [x.name for x in xs[: 0 if name == "HostConst" else None]],
            )
            for key, value in attrs.items():
                node.attr[key].CopyFrom(value)
            return graph_def

        graph.as_graph_def = as_graph_def
        return y

    return case(name, rebuilt, *args, check=equals(want))


def steps(*names):
    return v1.AttrValue(list={"s": [name.encode() for name in names]})


def conv(x, kernel, *_):
    return tf.nn.conv2d(x, kernel, 1, "SAME")


def depthwise(x, kernel, *_):
    return tf.nn.depthwise_conv2d(x, kernel, [1] * 4, "SAME")


X, M, BIAS, IMAGE, K = floats(3, 4), floats(4, 2), floats(2), floats(1, 4, 4, 2), floats(2, 2, 2, 1)
CROP = {"aspect_ratio_range": [0.75, 1.33], "area_range": [0.2, 0.6], "check": is_sampled_crop}
OBJECT = np.float32([[[0.25, 0.25, 0.75, 0.75]]])

CASES = [
    raw("RandomUniform", MANY, dtype=tf.float32, check=distributed(0.5, 0.2887, 0, 1)),
    raw("RandomStandardNormal", MANY, dtype=tf.float64, check=distributed(0, 1)),
    raw("TruncatedNormal", MANY, dtype=tf.float32, check=distributed(0, 0.8796, -2, 2)),
    raw("RandomUniformInt", MANY, -3, 4, check=distributed(0, 2, -3, 3)),
    raw("RandomShuffle", np.arange(50), check=is_shuffled),
    *(
        raw(
            "Multinomial",
            np.log(np.float32([[1, 3]] * 100)),
            n,
            check=distributed(0.75, 0.433, 0, 1),
        )
        for n in (200, np.int32(200))
    ),
    raw("SampleDistortedBoundingBox", i32(40, 60, 3), OBJECT, min_object_covered=0.3, **CROP),
    raw("SampleDistortedBoundingBoxV2", i32(40, 60, 3), OBJECT, 0.3, **CROP),
    cudnn("CudnnRNN", "gru", 2),
    cudnn("CudnnRNNV2", "rnn_relu", 1),
    cudnn("CudnnRNNV3", "lstm", 2),
    cudnn("CudnnRNNV3", "rnn_tanh", 1),
    renamed(
        "TopK", lambda x: tf.math.top_k(x, 2)[0], X, k=v1.AttrValue(i=2), want=-np.sort(-X)[:, :2]
    ),
    renamed("HostConst", lambda x: tf.constant([1, 2]), X, want=np.int32([1, 2])),
    renamed("XlaEinsum", lambda x, m: tf.einsum("ab,bc->ac", x, m), X, M, want=X @ M),
    renamed("Prelu", tf.multiply, X, X[0], want=np.where(X < 0, X * X[0], X)),
    renamed(
        "_FusedMatMul",
        lambda x, m, _: x @ m,
        X,
        M,
        BIAS,
        fused_ops=steps("BiasAdd", "Relu"),
        want=np.maximum(X @ M + BIAS, 0),
    ),
    renamed(
        "_FusedConv2D",
        conv,
        IMAGE,
        Const(K),
        BIAS[:1],
        fused_ops=steps("BiasAdd", "Elu"),
        want=tf.nn.elu(conv(IMAGE, K) + BIAS[:1]),
    ),
    renamed(
        "FusedDepthwiseConv2dNative",
        depthwise,
        IMAGE,
        Const(K),
        BIAS,
        fused_ops=steps("BiasAdd"),
        want=depthwise(IMAGE, K) + BIAS,
    ),
]
