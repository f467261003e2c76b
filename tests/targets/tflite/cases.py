"""More rows, for the places where LiteRT differs from ONNX."""

import numpy as np

from tests.support import floats
from tests.targets.cases import (
    AWKWARD,
    BOXES,
    I8,
    I32,
    IMAGE,
    LEFT,
    PIXELS,
    TIES,
    U8,
    VOLUME,
    ZERO_U8,
    X,
    Y,
    ints,
    noise,
    weights,
)
from tests.targets.single_nodes import Stored, case

DEEP, I64 = floats(2, 1, 3, 2, 1, 2, 3), noise(np.int64, 6)
WIDE = ints([2**63 - 1, -(2**63), 2**53 + 1, -(2**40), 7, 0])


def cell(kind, *more, directions=1, outputs=2, **attrs):
    rows = {"LSTM": 4, "RNN": 1}[kind] * 5
    stored = [weights(directions, *shape) for shape in ((rows, 4), (rows, 5), (2 * rows,))]
    attrs |= {"direction": "bidirectional"} if directions == 2 else {}
    return case(kind, floats(6, 3, 4), *stored, *more, hidden_size=5, outputs=outputs, **attrs)


CASES = [
    case("Log", AWKWARD),
    case("Reciprocal", AWKWARD),
    case("Sign", AWKWARD, reference=True),
    *(case(op, LEFT) for op in ("Abs", "Neg", "Sign", "BitwiseNot")),
    *(case("Div", WIDE, ints(y)) for y in (1, 3, -7, 2**31 + 11, 2**62 + 1)),
    case("Div", I64, I64[::-1] >> 35),
    case("Div", I32, Stored(ints(-2, "i4"))),
    *(case(f"Bitwise{op}", x, x[::-1]) for op in ("And", "Or", "Xor") for x in (I64, I32, I8)),
    case("Mod", I32, Stored(ints([2, -4, 3], "i4")), fmod=1),
    case("Pow", I32, ints([0, 1, 2], "i4"), reference=True),
    case("Pow", AWKWARD, 2.0),
    case("ArgMax", WIDE),
    case("TopK", WIDE, [3], largest=0, outputs=2),
    case("Unique", ints([3, 1, 3, -2, 1, 3]), outputs=4),
    case("ReduceSum", floats(2, 512, 3), [1]),
    case("ReduceMax", np.full((2, 3), -np.inf, np.float32), [1]),
    case("Range", ints(5), ints(2), ints(1)),
    case("ScatterND", X, ints([[1], [1]]), floats(2, 3, 4)),
    case("ScatterND", WIDE, ints([[1], [4], [4]]), ints([1, 2, 3]), reduction="add"),
    case("Pad", I32[0], ints([-4, 2]), Stored(ints(-1, "i4"))),
    case("Pad", X, [0, 1, 0, 0, 1, 1], mode="edge"),
    *(
        case("ScatterND", WIDE, ints([[1], [4], [4], [4]]), ints([1, 9, 2**40, 3]), reduction=how)
        for how in ("max", "min")
    ),
    *(case(op, AWKWARD[:, None], AWKWARD, reference=True) for op in ("Max", "Min")),
    case("NonMaxSuppression", BOXES[:, :0], TIES[None, :, :0], [9], [0.5]),
    case("Cast", LEFT, to=10),
    case("Mean", X, Y),
    case("Gemm", X, weights(5, 3), weights(5), transA=1, transB=1, opset=29),
    case("MatMul", X[0, 0], floats(2, 4, 5)),
    case("MatMul", X[0], X[1].T.copy()),
    # More axes than the kernels take.
    *(case(op, DEEP, floats(2, 1, 1, 2, 1, 3)) for op in ("Add", "Div", "Less", "Max")),
    case("Where", DEEP > 0, floats(3), DEEP),
    case("PRelu", VOLUME, weights(2, 1, 1, 1)),
    case("Transpose", DEEP, perm=[6, 2, 0, 5, 1, 4, 3]),
    case("Slice", DEEP, [1, -1], [3, -9], [2, 6], [1, -2]),
    case("Pad", DEEP, [1, 0, 0, 0, 0, 0, 2, 0, 0, 1, 0, 0, 0, 0]),
    case("MatMul", DEEP, floats(2, 1, 3, 4)),
    case("Softmax", DEEP, axis=2),
    case("Concat", DEEP, DEEP, axis=2),
    case("Split", DEEP, [1, 2], axis=-1, outputs=2),
    *(case(op, DEEP, [0, 2], keepdims=0) for op in ("ReduceMax", "ReduceMean")),
    case("MatMul", DEEP, weights(3, 2)),
    case("Tanh", DEEP),
    # Layers
    case("Conv", IMAGE, weights(8, 1, 3, 3), weights(8), group=4, dilations=[2, 1]),
    case("Conv", X, weights(3, 1, 3), group=3, pads=[2, 0]),
    case("Conv", VOLUME, weights(4, 1, 2, 2, 1), weights(4), group=2),
    case("ConvTranspose", IMAGE, weights(4, 3, 4, 4), weights(3), strides=[2, 2], pads=[1] * 4),
    case("ConvTranspose", IMAGE, weights(4, 3, 2, 1), weights(3), strides=[3, 2]),
    case("ConvTranspose", IMAGE, weights(4, 3, 2, 2), dilations=[2, 1]),
    case("MaxPool", IMAGE, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, ceil_mode=1),
    case("MaxPool", VOLUME, kernel_shape=[2, 2, 2], strides=[2, 2, 2], ceil_mode=1),
    case("AveragePool", IMAGE, kernel_shape=[3, 2], pads=[2, 1, 0, 1]),
    case(
        "DeformConv",
        *(IMAGE, weights(6, 2, 3, 2), floats(2, 24, 4, 6) * 2, weights(6), floats(2, 12, 4, 6)),
        group=2,
        offset_group=2,
        strides=[2, 1],
        dilations=[1, 2],
        pads=[1, 2, 1, 0],
    ),
    case("AffineGrid", floats(2, 3, 4), [2, 1, 3, 2, 4], align_corners=1),
    case("LRN", IMAGE, size=5),
    case("Resize", X, None, [1.0, 1.0, 2.0], mode="linear"),
    case("Resize", IMAGE, None, [1.0, 2.0, 3.0, 1.0]),
    case("NonMaxSuppression", BOXES, TIES[None, :1], [9], [0.0]),
    case("NonMaxSuppression", BOXES[:, [0, 0, 4, 4, 3]], TIES[None, :1], [9], [1.0]),
    case(
        "MatMulInteger",
        noise(np.uint8, 2, 700),
        Stored(noise(np.int8, 700, 3)),
        ZERO_U8,
        reference=True,
    ),
    case("ConvInteger", noise(np.uint8, 1, 70, 3, 3), Stored(noise(np.uint8, 2, 70, 2, 2))),
    case("DequantizeLinear", U8, [0.1, 0.2, 0.3], axis=0),
    case("DequantizeLinear", noise(np.int16, 5), 0.5),
    case("DequantizeLinear", Stored(I8), 0.5),
    case("DepthToSpace", PIXELS.reshape(1, 8, 2, 2), blocksize=2),
    # These are LiteRT's own recurrent operators.
    cell("LSTM"),
    cell("LSTM", None, floats(2, 3, 5), floats(2, 3, 5, seed=1), weights(2, 15), directions=2),
    cell("LSTM", direction="reverse"),
    cell("RNN", None, floats(2, 3, 5), directions=2),
    case("OptionalGetElement", X),
    case("OptionalHasElement", X),
]
