"""A row for each operator, and more for the places where a target differs from ONNX."""

import numpy as np
from onnx import TensorProto, numpy_helper

from tests.support import floats
from tests.targets.single_nodes import Stored, case


def ints(values, dtype=np.int64):
    return np.array(values, dtype)


def reals(values, dtype=np.float32):
    return np.array(values, dtype)


def weights(*shape, seed=1):
    return Stored(floats(*shape, seed=seed))


def noise(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype)


X, Y, IMAGE, VOLUME = floats(2, 3, 4), floats(3, 1), floats(2, 4, 7, 6), floats(1, 2, 4, 5, 3)
UNIT, POSITIVE = np.tanh(X), np.abs(X) + 1
EDGES = reals([-np.inf, -1e30, -100, -2.5, -0.5, 0, 0.5, 1.5, 2.5, 100, 1e30, np.inf])
AWKWARD = np.append(EDGES, np.float32(np.nan))
LEFT, RIGHT = ints([-7, 7, -7, 7, 0, 6, 2**53 + 1]), ints([2, -2, -2, 2, 3, -3, 1])
I8, U8, I32 = noise(np.int8, 3, 4), noise(np.uint8, 3, 4), ints([[3, -9, 4], [2**30, 1, -5]], "i4")
TIES = reals([[1, 3, 3, 0, 3], [2, 2, 1, 2, 1]])
EMPTY, HALF, DOUBLE = floats(2, 0, 4), X.astype(np.float16), X.astype(np.float64) / 3
VARIANCE = Stored(reals([0.5, 1, 2, 3]))

ELEMENTWISE = [
    *(case(op, UNIT) for op in ("Acos", "Asin", "Atanh", "Tan", "Cos", "Sin", "Cosh", "Sinh")),
    *(case(op, POSITIVE) for op in ("Acosh", "Log", "Sqrt", "Reciprocal")),
    *(case(op, EDGES) for op in ("Abs", "Atan", "Ceil", "Floor", "Round", "Sign", "Neg", "Erf")),
    *(case(op, EDGES) for op in ("Exp", "Relu", "Sigmoid", "Tanh", "Softplus", "IsInf")),
    *(case(op, X * 3) for op in ("Asinh", "HardSwish", "Mish", "Softsign", "Selu", "Gelu")),
    *(case(op, X, alpha=1.5) for op in ("Elu", "ThresholdedRelu", "LeakyRelu", "HardSigmoid")),
    *(case(op, UNIT, opset=29) for op in ("Expm1", "Log1p")),
    *(case(op, X, Y) for op in ("Add", "Sub", "Mul", "Div", "Less", "Greater", "Max", "Min")),
    *(case(op, 0.3, X) for op in ("Sub", "Div", "LessOrEqual", "GreaterOrEqual")),
    *(case(op, DOUBLE, Stored(0.1)) for op in ("Add", "Div", "Less")),
    *(case(op, I8, I8[::-1], reference=True) for op in ("Add", "Sub", "Mul", "BitwiseXor")),
    *(case(op, U8, U8[0], reference=True) for op in ("Sub", "BitwiseAnd", "BitwiseOr", "Max")),
    *(case(op, LEFT, RIGHT) for op in ("Div", "Mod", "Equal")),
    *(case(op, X > 0, Y > 0) for op in ("And", "Or", "Xor")),
    *(case(op, X, Y, X) for op in ("Sum", "Max")),
    *(case(op, AWKWARD) for op in ("Relu", "Exp", "Sigmoid", "Tanh", "Elu", "ThresholdedRelu")),
    *(case(op, EDGES[2:-2]) for op in ("Celu", "Selu", "Mish", "HardSwish", "Gelu", "Softsign")),
    *(case(op, AWKWARD, 1.0, reference=True) for op in ("Max", "Min")),
    *(case("Clip", AWKWARD, low, 6.0) for low in (0.0, -1.0)),
    case("Swish", EDGES[2:-2], opset=24),
    case("Mean", X, X * 2, X),
    case("Add", X, -2.0),
    case("Add", X[0, 0], [[[2.0]]]),
    case("Add", LEFT, 2**53 + 1),
    case("Mul", HALF, HALF),
    case("Mod", LEFT[:6], RIGHT[:6], fmod=1),
    case("Mod", X * 5, Y, fmod=1),
    case("Pow", X, 3.0),
    *(case("Pow", reals([-np.inf, -2, -0.0, 0, np.inf]), power) for power in (-3.0, -1.0, 3.0)),
    case("Pow", 2.0, X),
    case("Pow", np.abs(DOUBLE), Stored(0.1)),
    case("Pow", X, ints([1, 2, 3, 4])),
    case("Pow", ints([2, 3]), reals([2, 3])),
    case("Not", X > 0),
    case("BitwiseNot", U8),
    case("BitShift", U8, U8 % 8, direction="LEFT"),
    case("BitShift", U8, U8[0] % 8, direction="RIGHT"),
    case("BitCast", X, to=TensorProto.INT32, opset=26),
    case("IsNaN", reals([1, np.nan])),
    case("IsInf", EDGES, detect_positive=0),
    case("Relu", I32),
    case("Selu", X, alpha=2.0, gamma=0.5),
    case("Celu", X, alpha=2.0),
    case("Gelu", X, approximate="tanh"),
    case("Swish", X, alpha=0.5, opset=24),
    case("Shrink", X, bias=0.2, lambd=0.4),
    case("Clip", EDGES, 0.0, 6.0),
    case("Clip", EDGES, 2.0, 1.0),
    case("Clip", EDGES, -1.0, reference=True),
    case("Clip", I8, ints(-5, "i1"), ints(9, "i1")),
    case("Where", Y > 0, X, 1.5),
    case("Where", X > 0, 0.0, -np.inf),
    case("Where", U8 > 99, U8, U8[::-1]),
    case("PRelu", IMAGE, weights(4, 1, 1)),
    case("PRelu", X, weights(4)),
    *(case("Cast", X * 40, to=to) for to in (TensorProto.INT32, TensorProto.FLOAT16, 9, 11)),
    case("Cast", I32, to=TensorProto.INT8),
    case("CastLike", X * 9, I32),
    case("Dropout", X, 0.3),
    case("Dropout", X, reals(0.3), np.array(False), outputs=2),
]

SHAPES = [
    case("Identity", X),
    case("Constant", value_floats=[0.1, np.inf]),
    case("Shape", X, start=-2),
    case("Size", X),
    case("Reshape", X, [0, -1, 2]),
    case("Reshape", X, ints([4, 0, -1])),
    case("Reshape", EMPTY, [0, 0, 2, 2]),
    case("Reshape", EMPTY, ints([0, 5]), allowzero=1),
    *(case("Flatten", X, axis=axis) for axis in (0, 1, -1, 3)),
    case("Squeeze", Y, [-1]),
    case("Squeeze", Y, ints([1])),
    case("Unsqueeze", X, [-1, 0, -3]),
    case("Unsqueeze", X, ints([4, 0])),
    case("Transpose", X),
    case("Transpose", X > 0, perm=[1, 2, 0]),
    case("Concat", X, EMPTY, X, axis=-2),
    case("Split", X, [1, 0, 3], axis=-1, outputs=3),
    case("Split", X, ints([2, 1]), axis=1, outputs=2),
    case("Split", IMAGE, axis=2, num_outputs=3, outputs=3),
    case("Slice", IMAGE, [-1, 1], [-(2**63), 2**63 - 1], [-1, 2], [-2, 3]),
    case("Slice", X, [-9], [-20], [2], [-1]),
    case("Slice", X, ints([1, -1]), ints([2**63 - 1, 0]), [0, 2], [1, -1]),
    case("Slice", X, ints([1]), ints([3]), ints([-1]), ints([1])),
    case("Tile", X, ints([2, 1, 3])),
    case("Expand", Y, [2, 1, 4]),
    case("Expand", Y, ints([2, 1, 4])),
    *(case("Pad", IMAGE, [0, 0, 1, 2, 0, 0, 3, 0], mode=m) for m in ("reflect", "edge", "wrap")),
    *(case("Pad", X, ints([1, 0, 2, 0, 1, -1]), mode=m) for m in ("reflect", "edge", "constant")),
    case("Pad", X, [1, 0, 2, 0, 1, 1], -np.inf),
    case("Pad", IMAGE, [0, 0, 1, 2, 0, 0, 3, 0], 0.5),
    case("Pad", I32, [1, 2], Stored(ints(2**30 + 1, "i4")), [-1]),
    case("Pad", X > 0, [1, 0, 2, 0, 1, 1], True),
    case("ConstantOfShape", ints([2, 3]), value=numpy_helper.from_array(ints([2**53 + 1]))),
    case("Range", ints(9), ints(-2), ints(-3)),
    case("Range", reals(0.5), 3.0, 0.75),
    case("EyeLike", X[0], k=1, dtype=TensorProto.INT64),
    case("Trilu", X, 1),
    case("Trilu", X, ints(-1), upper=0),
    *(case("DepthToSpace", IMAGE, blocksize=2, mode=mode) for mode in ("DCR", "CRD")),
    case("SpaceToDepth", IMAGE[:, :, 1:], blocksize=3),
    case("CenterCropPad", X, [5, 3], axes=[1, 2]),
]

INDEXING = [
    case("Gather", X, -1, axis=1),
    case("Gather", X, ints([-1, 0, 3]), axis=-1),
    case("Gather", X, ints([[-1, 0], [2, 1]], "i4"), axis=1),
    case("Gather", X, ints(-2), axis=2),
    case("Gather", weights(5, 3), ints([[0, -1, -5, 4]])),
    case("GatherElements", X, ints([[[-1, 0], [2, 1]]]), axis=2),
    case("GatherElements", X > 0, ints([[[-1, 0], [0, 1]]]), axis=0),
    case("GatherND", X, ints([[[0, -1]], [[1, 0]]])),
    case("GatherND", X, ints([[[2], [-1]], [[1], [0]]]), batch_dims=1),
    *(
        case("ScatterND", X, ints([[0, -1], [1, 0], [0, 2]]), floats(3, 4), reduction=how)
        for how in ("add", "mul", "max", "min")
    ),
    case("ScatterND", X, ints([[1]]), X[:1]),
    case("ScatterND", I32, ints([[1, 2], [1, 2]]), ints([-3, 0], "i4"), reduction="mean", opset=29),
    case("ScatterElements", TIES, ints([[-1, 1]]), floats(1, 2), axis=1),
    case("ScatterElements", I32, ints([[0, 0]]), I32[:1, :2], axis=-1, reduction="add"),
    case("Scatter", TIES, ints([[1, 0]]), floats(1, 2), opset=10),
    case("TensorScatter", X, X[:, :2] * 2, ints([0, 2]), mode="circular", opset=24),
    case("OneHot", ints([[0, -1, 7]]), 4, [0.5, 2.0], axis=1),
    case("Compress", X, np.array([True, False, True]), axis=-1),
    case("NonZero", TIES - 1),
    case("TopK", TIES, [3], outputs=2),
    case("TopK", TIES, ints([1]), axis=0, largest=0, outputs=2),
    case("Unique", TIES, sorted=0, outputs=4),
    case("Unique", TIES[:, [0, 1, 2, 1]], axis=1, outputs=4),
    case("ReverseSequence", X, ints([2, 3]), batch_axis=0, time_axis=1),
    case("LabelEncoder", LEFT, keys_int64s=[7, 0], values_floats=[0.5, 2], domain="ai.onnx.ml"),
]

_REDUCTIONS = ("Sum", "Mean", "Prod", "Max", "Min", "L1", "L2", "SumSquare", "LogSum", "LogSumExp")
REDUCTIONS = [
    *(case(f"Reduce{how}", POSITIVE, [0, -1], keepdims=0) for how in _REDUCTIONS),
    *(case(f"Reduce{how}", I32[:1], ints([1])) for how in ("Sum", "Mean", "Max", "L1", "L2")),
    *(case(f"Reduce{how}", EMPTY, [1]) for how in ("Sum", "Max", "Prod", "LogSumExp")),
    *(
        case(op, AWKWARD[None, ::s], [1], reference=True)
        for op in ("ReduceMax", "ReduceMin")
        for s in (1, -1)
    ),
    case("ReduceMin", X > 0, [1]),
    case("ReduceLogSumExp", reals([[-np.inf, -np.inf], [1e3, 1e3]]), [1], reference=True),
    case("ReduceSumSquare", X, noop_with_empty_axes=1),
    case("ReduceSum", floats(2, 301, 3), [1]),
    case("ReduceMean", X),
    case("ArgMax", TIES, axis=1, select_last_index=1),
    case("ArgMin", TIES, axis=-1, keepdims=0),
    case("CumSum", X, -1),
    case("CumSum", I32, ints(1), exclusive=1, reverse=1),
    case("CumProd", X, 1, exclusive=1, opset=26),
    case("LogCumSumExp", X, axis=1, opset=29),
    case("Softmax", X, axis=1),
    case("LogSoftmax", X * 100),
    case("Hardmax", TIES),
]

LAYERS = [
    case("MatMul", X, weights(4, 5)),
    case("MatMul", X, X[0, 0]),
    case("MatMul", I32[:1], I32[:1].T.copy()),
    case("Gemm", X[0], weights(5, 4), weights(5), transB=1),
    case("Gemm", X[0], weights(3, 5), weights(4, 1), transA=1, alpha=0.5, beta=2.0),
    case("Einsum", X, X, equation="bij,bIj", reference=True),
    case("Einsum", I32[:1], I32[:1], equation="...i,...i->..."),
    case("Det", floats(2, 3, 3)),
    case("Conv", IMAGE, weights(6, 2, 3, 2), weights(6), group=2, pads=[0, 1, 2, 0]),
    case("Conv", IMAGE, floats(3, 4, 2, 3), strides=[2, 3], auto_pad="SAME_LOWER"),
    case("Conv", X, weights(2, 3, 2), strides=[3], auto_pad="SAME_UPPER"),
    case("Conv", VOLUME, weights(3, 2, 2, 2, 1), dilations=[2, 1, 1], pads=[1, 0, 0, 0, 2, 1]),
    case("Conv", DOUBLE, Stored(DOUBLE[:, :, :2]), reference=True),
    case("ConvTranspose", IMAGE, weights(4, 3, 3, 2), weights(6), group=2, strides=[2, 2]),
    case("ConvTranspose", X, weights(3, 2, 3), strides=[2], pads=[1, 0], output_padding=[1]),
    case("ConvTranspose", IMAGE, floats(4, 1, 3, 3), strides=[2, 2], auto_pad="SAME_LOWER"),
    case("ConvTranspose", VOLUME, weights(2, 1, 2, 2, 2), pads=[1, 0, 0, 0, 1, 0]),
    case("DeformConv", IMAGE, weights(3, 4, 2, 2), floats(2, 16, 6, 5), offset_group=2),
    *(
        case("BatchNormalization", x, *[weights(4, seed=i) for i in range(3)], VARIANCE, epsilon=e)
        for x, e in ((IMAGE, 0.1), (X[0], 1e-3), (floats(1, 4, 2, 1, 2, 2), 1e-5))
    ),
    case("BatchNormalization", IMAGE, *[POSITIVE[0, 0]] * 4, training_mode=1, outputs=3),
    case("LayerNormalization", X, weights(3, 4), weights(3, 4, seed=2), axis=1),
    case("LayerNormalization", X, weights(4), epsilon=0.1),
    case("LayerNormalization", X, weights(4), outputs=3),
    case("InstanceNormalization", IMAGE, weights(4), weights(4, seed=2), epsilon=0.1),
    case("InstanceNormalization", X, Y[:, 0], Y[:, 0]),
    case("GroupNormalization", IMAGE, weights(4), weights(4, seed=2), num_groups=2, epsilon=0.1),
    case("GroupNormalization", X, weights(3), weights(3, seed=2), num_groups=1),
    case("RMSNormalization", X, weights(4), opset=23),
    case("MeanVarianceNormalization", IMAGE),
    case("LRN", IMAGE * 9, size=3, alpha=0.1),
    case("LpNormalization", TIES * reals([[0], [1]]), p=1),
    case("MaxPool", IMAGE, kernel_shape=[2, 3], strides=[2, 1], storage_order=1, outputs=2),
    case("MaxPool", noise(np.uint8, 1, 2, 5), kernel_shape=[2], dilations=[2]),
    case("AveragePool", VOLUME, kernel_shape=[2, 3, 2], pads=[1, 0, 1, 0, 2, 1]),
    case("LpPool", IMAGE, kernel_shape=[2, 2], p=3, pads=[0, 1, 0, 0]),
    *(case(f"Global{how}Pool", x) for how in ("Average", "Max", "Lp") for x in (IMAGE, X)),
    case("MaxUnpool", X[:1, :1, :2], ints([[[1, 2]]]), kernel_shape=[2], strides=[2]),
    *(
        case("MaxUnpool", X[:1, :2, :3], ints([[[0, 1, 2], [4, 5, 7]]]), *shape, kernel_shape=[2])
        for shape in ([], [ints([1, 2, 5])], [Stored(ints([1, 2, 5]))])
    ),
    case("Col2Im", floats(2, 8, 6), [3, 4], [2, 2], pads=[0, 1, 0, 1], strides=[1, 2]),
    case("SwiGLU", X, X, opset=28, reference=True),
    case("GeGLU", X, X, opset=29),
    case("Attention", IMAGE, IMAGE[:, :2], IMAGE[:, 2:], is_causal=1, opset=23),
    case("RotaryEmbedding", IMAGE, floats(2, 7, 3), floats(2, 7, 3, seed=1), opset=23),
    case("CausalConvWithState", X, weights(3, 1, 2), outputs=2, opset=29),
    case("GroupedMatMul", X[0], floats(2, 4, 5), ints([[1], [0], [1]]), opset=29),
    case(
        "LinearAttention",
        *(X, X, X),
        q_num_heads=2,
        kv_num_heads=2,
        update_rule="linear",
        outputs=2,
        opset=29,
    ),
    case("NegativeLogLikelihoodLoss", X[0], ints([0, 3, 1]), ignore_index=1),
    case("SoftmaxCrossEntropyLoss", X[0], ints([0, 3, 1]), POSITIVE[0, 0]),
]

BOXES = reals([[[0, 0, 2, 2], [2, 2, 0, 0.1], [0, 1, 2, 3], [5, 5, 6, 6], [5, 5, 5, 5]]])
REGIONS = reals([[0.4, 1.2, 4.3, 5.5], [-2, 0, 3, 9], [2, 2, 2.2, 2.4]])
SAMPLING = [
    case("Upsample", IMAGE, [1.0, 1.0, 2.0, 1.5], opset=9),
    case("Resize", IMAGE, None, reals([1, 1, 0.6, 2.5]), mode="cubic", exclude_outside=1),
    case("Resize", IMAGE, None, None, ints([3, 2]), mode="linear", antialias=1, axes=[2, 3]),
    *(case("Resize", IMAGE, None, [1.0, 1.0, 2.0, 3.0], mode=m) for m in ("nearest", "linear")),
    case("Resize", I32, None, None, [3, 7]),
    case("Resize", IMAGE, None, None, [4, 9], axes=[2, 3], keep_aspect_ratio_policy="not_larger"),
    case(
        "Resize",
        *(IMAGE, [0, 0, 0.2, -0.1, 1, 1, 1.3, 0.7], None, [2, 4, 5, 4]),
        coordinate_transformation_mode="tf_crop_and_resize",
        extrapolation_value=9.0,
        mode="linear",
    ),
    *(
        case(
            "GridSample", IMAGE, floats(2, 3, 5, 2), mode=mode, padding_mode=edge, align_corners=on
        )
        for mode in ("linear", "nearest", "cubic")
        for edge, on in (("zeros", 0), ("border", 1), ("reflection", 0), ("reflection", 1))
    ),
    case("GridSample", VOLUME, floats(1, 2, 3, 2, 3)),
    case("AffineGrid", floats(2, 2, 3), [2, 1, 3, 4]),
    *(
        case("RoiAlign", IMAGE, REGIONS, ints([1, 0, 1]), output_height=2, output_width=3, **attrs)
        for attrs in (
            {},
            {"mode": "max", "sampling_ratio": 2},
            {"coordinate_transformation_mode": "output_half_pixel", "spatial_scale": 0.5},
        )
    ),
    case("MaxRoiPool", IMAGE, np.c_[reals([1, 0, 1]), REGIONS], pooled_shape=[2, 3]),
    case("NonMaxSuppression", BOXES, TIES[None], [3], [0.3], [0.5]),
    case("NonMaxSuppression", BOXES, TIES[None], ints([9]), reals([0.1]), center_point_box=1),
    case("NonMaxSuppression", BOXES, TIES[None], [3], [0.3], [9.0]),
]

SIGNAL = floats(2, 16, 1)
SIGNALS = [
    case("DFT", SIGNAL, 12, 1, onesided=1),
    case("DFT", floats(2, 5, 2), inverse=1),
    case("STFT", SIGNAL, 3, floats(8)),
    case("MelWeightMatrix", ints(5), 32, 8000, 20.0, 3800.0),
    *(case(f"{name}Window", ints(9)) for name in ("Blackman", "Hamming", "Hann")),
]

ZERO_U8, ZERO_I8, PIXELS = Stored(np.uint8(120)), Stored(np.int8(-3)), noise(np.uint8, 1, 2, 4, 4)
QUANTIZED = [
    case("QuantizeLinear", EDGES[1:-1], 1.0, ZERO_I8),
    case("QuantizeLinear", X, [0.1, 0.02, 0.3], Stored(ints([1, 99, 7], "u1"))),
    case("DequantizeLinear", U8, 0.1, ZERO_U8),
    case("DequantizeLinear", I8, floats(3, 2), I8[:, :2], block_size=2),
    case("DynamicQuantizeLinear", X, outputs=3),
    case("MatMulInteger", U8, U8.T.copy(), ZERO_U8, ZERO_U8),
    case("ConvInteger", PIXELS, Stored(PIXELS[:, :, :2, :2]), ZERO_U8, pads=[1, 0, 0, 1]),
    case("QLinearMatMul", U8, 0.1, ZERO_U8, U8.T.copy(), 0.03, ZERO_U8, 0.7, ZERO_U8),
    case(
        "QLinearConv",
        *(PIXELS, 0.1, ZERO_U8, Stored(PIXELS[:, :, :2, :2]), 0.03, ZERO_U8, 0.7, ZERO_U8),
        Stored(ints([500], "i4")),
    ),
    case("Pack", U8 % 4, bits=2, opset=29),
    case("Unpack", U8, 14, bits=2, opset=29),
]


def recurrent(kind, *more, directions=1, **attrs):
    rows = {"LSTM": 4, "GRU": 3, "RNN": 1}[kind] * 5
    stored = [weights(directions, *shape) for shape in ((rows, 4), (rows, 5), (2 * rows,))]
    attrs |= {"direction": "bidirectional"} if directions == 2 else {}
    outputs = 3 if kind == "LSTM" else 2
    return case(kind, floats(6, 3, 4), *stored, *more, hidden_size=5, outputs=outputs, **attrs)


LENGTHS, STATE, STATES = ints([6, 0, 3], "i4"), floats(1, 3, 5), floats(2, 3, 5)
RECURRENT = [
    recurrent("LSTM"),
    recurrent("LSTM", LENGTHS, STATES, STATES * 2, directions=2),
    recurrent("LSTM", LENGTHS, directions=2),
    recurrent("LSTM", None, STATES, STATES * 2, directions=2),
    recurrent("GRU", LENGTHS, directions=2, linear_before_reset=1),
    recurrent("LSTM", LENGTHS, None, STATE, direction="reverse"),
    recurrent("LSTM", LENGTHS, STATES, None, weights(2, 15), directions=2),
    recurrent("LSTM", clip=0.7, input_forget=1),
    recurrent(
        "LSTM",
        activations=["HardSigmoid", "Softsign", "Affine"],
        activation_alpha=[0.3, 2.0],
        activation_beta=[0.4, 0.1],
    ),
    recurrent("LSTM", layout=1, reference=True),
    recurrent("GRU", LENGTHS, STATES, directions=2, linear_before_reset=1),
    recurrent("GRU", None, STATE, direction="reverse", linear_before_reset=1),
    recurrent("GRU", LENGTHS, directions=2),
    recurrent("RNN", LENGTHS, STATES, directions=2),
    recurrent("RNN", activations=["Relu"]),
    recurrent("RNN", activations=["LeakyRelu"], activation_alpha=[0.2], activation_beta=[0.0]),
    case("GRU", X, weights(1, 6, 4), weights(1, 6, 2), hidden_size=2, linear_before_reset=1),
]

CASES = [
    *(*ELEMENTWISE, *SHAPES, *INDEXING, *REDUCTIONS, *LAYERS),
    *(*SAMPLING, *SIGNALS, *QUANTIZED, *RECURRENT),
]

# Each with the mean and the deviation of its numbers.
RANDOM = [
    (case("RandomUniform", shape=[4000], low=2.0, high=4.0), 3, 3**-0.5),
    (case("RandomUniformLike", floats(4000), dtype=11), 0.5, 12**-0.5),
    (case("RandomNormal", shape=[4000], mean=1.0, scale=2.0), 1, 2),
    (case("RandomNormalLike", floats(4000)), 0, 1),
    (case("Bernoulli", np.full(4000, 0.2, np.float32)), 0.2, 0.4),
    (case("Multinomial", np.log(np.float32([[1, 4]])), sample_size=4000), 0.8, 0.4),
    (case("Dropout", np.ones(4000, np.float32), 0.5, True), 1, 1),
]
