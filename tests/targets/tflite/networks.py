"""Small networks of the usual kinds, channels-first as PyTorch exports them."""

import numpy as np

import modelport
from modelport.ir import FLOAT
from tests.support import floats

IMAGES = floats(24, 3, 16, 16)


def mobile(batch="N"):
    """A strided stem, a pool, an inverted residual with squeeze and excitation, and a head."""
    b = modelport.Builder()

    def convolved(name, x, width, size=1, groups=1, stride=1):
        with b.layer(name):
            shape, seed = (width, x.size(1) // groups, size, size), len(name)
            w = b.parameter(
                f"{name}/w", floats(*shape, seed=seed) / np.prod(shape[1:], dtype="f") ** 0.5
            )
            y = b.Conv(x, w, group=groups, strides=[stride] * 2, pads=[size // 2] * 4)
            scale, shift, mean = (floats(width, seed=seed + i) / 5 for i in range(3))
            return b.BatchNormalization(y, scale + 1, shift, mean, np.ones(width, np.float32))

    x = b.Relu(convolved("stem", b.input("image", FLOAT, [batch, 3, 16, 16]), 32, 3, stride=2))
    x = b.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    y = b.Clip(convolved("expand", x, 64), 0.0, 6.0)
    y = b.HardSwish(convolved("depthwise", y, 64, 3, groups=64))
    y *= b.HardSigmoid(convolved("excitation", b.GlobalAveragePool(y), 64), alpha=1 / 6)
    x = b.concat([x + convolved("project", y, 32), b.Sigmoid(x) * x], 1)
    with b.layer("head"):
        w = b.parameter("head/w", floats(10, 1024) / 32)
        b.output(b.Gemm(b.Flatten(x), w, floats(10), transB=1), "logits")
    return b


def recurrent(batch):
    b = modelport.Builder()
    x = b.Transpose(b.input("steps", FLOAT, [batch, "T", 40]), perm=[1, 0, 2])
    w, r = (b.parameter(name, floats(1, 160, 40, seed=len(name)) / 6) for name in ("w", "rr"))
    y = b.squeeze(b.LSTM(x, w, r, hidden_size=40), [1])
    b.output(b.Transpose(y, perm=[1, 0, 2]), "states")
    return b
