"""Small networks, built as a reader would build them."""

import numpy as np

import modelport
from modelport.ir import FLOAT, INT64
from tests.support import floats

IMAGES = floats(24, 3, 12, 12)
TOKENS = {
    "ids": np.random.default_rng(0).integers(0, 50, (12, 7)),
    "mask": (np.arange(7) < np.arange(12)[:, None] % 6 + 2).astype(np.int64),
}
STEPS = floats(5, 4, 64)


def weight(b, *shape, fan_in):
    return b.parameter(b.scoped("w"), floats(*shape, seed=len(b.scoped("") * 3)) / fan_in**0.5)


def cnn():
    b = modelport.Builder()

    def convolved(name, x):
        with b.layer(name):
            w = weight(b, 16, x.size(1), 3, 3, fan_in=x.size(1) * 9)
            return b.Conv(x, w, b.parameter(f"{name}/b", floats(16) / 9), pads=[1] * 4)

    x = b.MaxPool(
        b.Relu(convolved("stem", b.input("image", FLOAT, ["N", 3, 12, 12]))), kernel_shape=[2, 2]
    )
    x = b.Relu(x + convolved("block/second", b.Clip(convolved("block/first", x), 0.0, 6.0)))
    with b.layer("head"):
        pooled = b.Flatten(b.GlobalAveragePool(x))
        b.output(b.Gemm(pooled, weight(b, 80, 16, fan_in=16), floats(80) / 9, transB=1), "logits")
    return b


def transformer():
    b = modelport.Builder()
    ids, mask = (b.input(name, INT64, ["N", "T"]) for name in TOKENS)

    def dense(name, x, width=48):
        with b.layer(name):
            return x @ weight(b, x.size(-1), width, fan_in=x.size(-1)) + floats(width) / 9

    def normalised(x):
        centred = x - b.ReduceMean(x, [-1])
        return centred / b.Sqrt(b.ReduceMean(b.Pow(centred, 2.0), [-1]) + 1e-12)

    x = normalised(b.Gather(b.parameter("embedding", floats(50, 48) * 200), ids))
    hidden = (1.0 - b.cast(b.Unsqueeze(mask, [1]), FLOAT)) * float(np.finfo(np.float32).min)
    scores = dense("q", x) @ b.Transpose(dense("key", x), perm=[0, 2, 1]) / 7.0 + hidden
    x = b.LayerNormalization(x + b.Softmax(scores) @ dense("value", x), np.ones(48, np.float32))
    b.output(dense("second", b.Gelu(dense("wide", x, 70))), "states")
    return b


def lstm():
    b = modelport.Builder()
    x = b.input("steps", FLOAT, ["T", "N", 64])
    w, r = weight(b, 1, 256, 64, fan_in=64), weight(b, 1, 256, 64, fan_in=80)
    b.output(b.LSTM(x, w, r, hidden_size=64), "states")
    return b


def relative_error(got, want):
    return np.linalg.norm(got.astype(float) - want) / np.linalg.norm(want)
