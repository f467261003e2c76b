"""Single operators on integers agree with the interpreter to one step."""

import numpy as np
import pytest

from tests.sources.tflite.cases import FUSED, window
from tests.sources.tflite.models import RELU, RELU6, SAME, Graph, T, check, const, fed, op, state

RNG = np.random.default_rng(0)
SCALES = np.array([0.002, 0.004, 0.001, 0.003])


def levels(*shape, dtype="int8"):
    return RNG.integers(0 if dtype == "uint8" else -127, 128, shape).astype(dtype)


def cases(dtype):
    middle = 100 if dtype == "uint8" else 0
    shift = 0 if dtype == "int16" else middle - 9

    def x(*shape, scale=0.02):
        return fed(levels(*shape, dtype=dtype), scale=scale, zero=shift)

    def y(scale=0.02, zero=shift):
        return [T(dtype=dtype, scale=scale, zero=zero)]

    def kernel(*shape, axis=0):
        """Weights and a bias: per tensor for uint8, and else per channel."""
        scale = 0.003 if dtype == "uint8" else SCALES
        values = levels(*shape, dtype="uint8" if dtype == "uint8" else "int8")
        bias = levels(4, dtype="int64" if dtype == "int16" else "int32") * 9
        return const(values, scale=scale, zero=middle, axis=axis), const(bias, scale=scale * 0.02)

    image = (1, 5, 6, 2)
    yield op(
        "CONV_2D", x(*image), *kernel(4, 3, 3, 2), out=y(), Conv2D=window(SAME, 2, **{FUSED: RELU})
    )
    depthwise = window(SAME, depthMultiplier=2)
    yield op(
        "DEPTHWISE_CONV_2D",
        x(*image),
        *kernel(1, 3, 3, 4, axis=3),
        out=y(),
        DepthwiseConv2D=depthwise,
    )
    yield op(
        "FULLY_CONNECTED", x(2, 3, 5), *kernel(4, 5), out=y(), FullyConnected={"keepNumDims": True}
    )
    yield op(
        "ADD", x(*image), x(2, scale=0.03), out=y(0.04), Add={FUSED: RELU6, "potScaleInt16": False}
    )
    yield op("MUL", x(*image), x(2, scale=0.03), out=y(0.07), Mul={})
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        pool = window(SAME, 2, 2, filterHeight=3, filterWidth=2, **{FUSED: RELU})
        yield op(name, x(*image), out=y(), Pool2D=pool)
    yield op("MEAN", x(*image), [1, 2], out=y(0.01), Reducer={})
    yield op("PAD", x(2, 3), [[1, 0], [2, 1]], out=y())
    yield op("CONCATENATION", x(2, 3), x(1, 3), out=y(), Concatenation={})
    yield op("RESIZE_BILINEAR", x(*image), [10, 12], out=y(), ResizeBilinear={})
    yield op("SPACE_TO_BATCH_ND", x(*image), [2, 2], [[1, 0], [0, 0]], out=y())
    yield op("CAST", x(2, 3), out="float32")
    if dtype != "int16":
        lowest = np.iinfo(dtype).min
        yield op("SOFTMAX", x(2, 5), out=y(1 / 256, lowest), Softmax={"beta": 1.0})
        yield op("LOGISTIC", x(2, 5), out=y(1 / 256, lowest))
        yield op("L2_NORMALIZATION", x(2, 5), out=y(1 / 128, lowest + 128), L2Norm={})
        yield op("ARG_MAX", x(2, 5), 1, out="int32", ArgMax={"outputType": 2})
    if dtype == "int8":
        yield op("BATCH_MATMUL", x(2, 3, 5), x(2, 4, 5), out=y(0.1), BatchMatMul={"adjY": True})
        features, times = (
            const(levels(4, 5), scale=0.01),
            const(levels(4, 3, dtype="int16"), scale=0.01),
        )
        bias, memory = (
            const(levels(2, dtype="int32"), scale=1e-5),
            state(2, 12, dtype="int16", scale=1e-3),
        )
        yield op(
            "SVDF",
            x(2, 5),
            features,
            times,
            bias,
            memory,
            out=y(0.05),
            SVDF={"rank": 2, FUSED: RELU},
        )


CASES = {
    f"{case.name}-{dtype}": case for dtype in ("int8", "uint8", "int16") for case in cases(dtype)
}


@pytest.mark.parametrize("name", CASES)
def test_operator(name, tmp_path):
    check([Graph([CASES[name]])], tmp_path, steps=1 if CASES[name].outputs[0].scale else 0)
