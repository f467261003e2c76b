"""Small graphs for lowering: the lowest opset that each must reach, how to build it, its inputs."""

import numpy as np

from modelport.ir import FLOAT, INT64, DataType
from tests.support import floats

ML = "ai.onnx.ml"
X, IMAGE = floats(3, 4, 5), floats(2, 4, 6, 7)
ODD = np.array([[np.nan, np.inf, -np.inf, 0.0, 1.0], [-2.5, -0.5, 0.5, 1.5, 2.5]], np.float32)
BIG = np.array([2**63 - 1, 2**63 - 2, -(2**63), 2**53 + 1, 2**53, -7, 0])
INTS = np.array([[7, -7, 3, 0], [-128, 127, 12, -1]])
WORDS = np.array(["a", "b", "é", ""], object)
EMPTY = np.zeros((0, 4, 5), np.float32)

CASES = {}


def case(name, lowest, build, *arrays, opset=21, fixed=False):
    """With `fixed`, the lowest opset holds only when the inputs have fixed shapes."""
    assert name not in CASES
    CASES[name] = lowest, build, [np.asarray(a) for a in arrays], opset, fixed


def op(op_type, *constants, outputs=1, **attrs):
    return lambda b, *inputs: b.node(op_type, *inputs, *constants, outputs=outputs, **attrs)


for name in ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Min"):
    case(f"{name} int64", 7, op(name), BIG, BIG[:, None])
    case(f"{name} int32", 7, op(name), INTS.astype(np.int32), np.int32(3))
    values = X if name in ("Max", "Min") else ODD
    case(f"{name} float", 7, op(name), values, values[0, ::-1])
    case(f"{name} double", 7, op(name), values.astype(float), values[0, ::-1].astype(float))
case("Equal strings", 7, op("Equal", WORDS[::2, None]), WORDS)
case("Equal strings at run time", 19, op("Equal"), WORDS, WORDS[::-1])
for name in ("IsNaN", "IsInf", "Round", "Sign", "ThresholdedRelu"):
    case(name, 7, op(name), ODD)
for name in ("Ceil", "Floor", "IsNaN"):
    case(f"{name} double", 7, op(name), ODD * np.array([[1e30], [1.1]]))
case("IsInf negative", 7, op("IsInf", detect_positive=0), ODD)
case("Sign int", 7, op("Sign"), BIG)
case("Relu int", 7, op("Relu"), BIG)
for name in ("Erf", "Gelu", "HardSwish", "Mish", "Celu", "Shrink", "Sinh", "Cosh", "Asinh"):
    case(name, 7, op(name), np.concatenate([X * 3, X / 1000]))
case("Gelu tanh", 7, op("Gelu", approximate="tanh"), X * 3)
case("Acosh", 7, op("Acosh"), abs(X) + 1)
case("Atanh", 7, op("Atanh"), np.tanh(X))
case("Swish", 7, op("Swish", alpha=0.5), X, opset=24)
case("Where", 7, op("Where"), ODD > 0, ODD[0], ODD[:, ::-1])
case("Where int", 7, op("Where"), BIG > 0, BIG, BIG[::-1])
case("Where bool", 7, op("Where"), X > 0, X > 1, X < -1)
case("Where strings", 7, op("Where"), INTS > 0, WORDS, WORDS[::-1])
case("Where finite", 7, op("Where", 2.0, -3.0), X > 0)
case("Clip", 7, op("Clip", None, 0.5), X)
case("Clip at run time", 7, op("Clip"), X, np.float32(-0.2), np.float32(0.4))
case("Clip int", 7, op("Clip", -5, 2**53), BIG)
case("Clip double", 7, op("Clip", -0.1, 0.1), X.astype(float))
case("Sum", 7, op("Sum"), X, X[0], X[0, 0])
case("Mean", 7, op("Mean"), X, X[0])
case("Add int8", 7, op("Add"), INTS.astype(np.int8), INTS.astype(np.int8))
case("Pow mixed", 7, op("Pow", np.int64(3)), X)
case("Pow int", 7, op("Pow", 3), INTS * 1001)
case("Pow int32", 7, op("Pow"), INTS.astype(np.int32), np.int32([0, 1, 2, 3]))
for fmod in (0, 1):
    case(f"Mod {fmod}", 7, op("Mod", fmod=fmod), INTS, [[3], [-5]])
case("Mod float", 10, op("Mod", fmod=1), X * 9, X[0])
case("Mod floored", 10, op("Mod"), X * 9, X[0], opset=28)
for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor"):
    case(name, 7, op(name), BIG, BIG[:, None])
    case(f"{name} int8", 7, op(name), INTS.astype(np.int8), INTS[::-1].astype(np.int8))
case("BitwiseNot", 7, op("BitwiseNot"), INTS.astype(np.uint8))
for way in ("LEFT", "RIGHT"):
    case(f"BitShift {way}", 7, op("BitShift", direction=way), *np.uint32([INTS[1], [0, 1, 9, 31]]))
    case(f"BitShift {way} signed", 7, op("BitShift", direction=way), *np.int8(INTS), opset=28)

case("Shape", 7, op("Shape", start=1, end=-1), IMAGE)
case("Reshape", 7, op("Reshape", [0, -1]), X)
case("Reshape to nothing", 7, lambda b, x, y: b.reshape(x, b.shape(y)), EMPTY, np.zeros((4, 0, 2)))
case("Reshape to fixed zeros", 7, lambda b, x: b.reshape(x[:, :0], 0, 3), X)
case("Reshape at run time", 7, op("Reshape", allowzero=1), X, [5, -1, 2], fixed=True)
case("Flatten int", 7, op("Flatten", axis=-1), X.astype(int))
case("Squeeze", 7, op("Squeeze", [-2]), X[:, :1])
case("Unsqueeze", 7, op("Unsqueeze", [-1, 0]), X)
case("Unsqueeze at run time", 13, op("Unsqueeze"), X, [1], fixed=True)
case("Concat", 7, op("Concat", axis=-1), X, X)
case("Split evenly", 7, op("Split", outputs=2, num_outputs=2, axis=-2), X)
case("Split unevenly", 7, op("Split", outputs=3, num_outputs=3, axis=-1), X)
case("Split at run time", 7, op("Split", outputs=2, axis=1), X, [1, 3])
for name in ("L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"):
    case(f"Reduce{name}", 7, op(f"Reduce{name}", [-1, 0], keepdims=0), X)
    case(f"Reduce{name} nothing", 7, op(f"Reduce{name}", noop_with_empty_axes=1), X)
case("ReduceLogSum", 7, op("ReduceLogSum", [1], noop_with_empty_axes=1), abs(X))
case("ReduceMax bool", 7, op("ReduceMax", [1]), X > 1)
for name in ("ArgMax", "ArgMin"):
    case(name, 7, op(name, axis=-1, select_last_index=1), X.round())
    case(f"{name} double", 7, op(name), 1 + X.astype(float) / 1e10)
case("TopK", 7, op("TopK", [2], outputs=2, axis=-2, largest=0), X)
case("TopK int32", 7, op("TopK", [2], outputs=2, largest=0), INTS.astype(np.int32))
case("TopK at run time", 10, op("TopK", outputs=2), X, [2])
case("Slice at run time", 7, op("Slice", [2, -3], [-2, 1]), X, [9, 1], [-9, 3], fixed=True)
case("Expand", 7, op("Expand", [2, 1, 4, 1]), X[:, :1])
case("ConstantOfShape", 7, lambda b, x: b.full(b.shape(x), 7), X)
case("Range", 7, op("Range"), 10, -3, -4)
case("Range empty", 7, op("Range"), np.int32(3), np.int32(2), np.int32(2))
case("Range float", 7, op("Range"), *np.float32([0.5, 2.0, 0.4]))
case("Trilu", 7, op("Trilu", 1), ODD)
case("Trilu lower", 7, op("Trilu", upper=0), X > 0, -1)
case("EyeLike", 7, op("EyeLike", k=1), ODD)
case("DepthToSpace", 7, op("DepthToSpace", blocksize=2, mode="CRD"), floats(1, 8, 2, 3))
case("Pad axes", 7, op("Pad", [1, 2], 0.5, [-1]), X)
case("Pad int", 7, op("Pad", [0, 1, 2, -1], 2**60 + 1), INTS)
case("Pad at run time", 7, op("Pad", mode="reflect"), X, [0, 2, 1, 1, 0, 3], fixed=True)

case("Gather", 7, op("Gather", [-1, 0], axis=-1), X)
case("GatherElements", 7, op("GatherElements", axis=-2), X, INTS[None] % 7 - 3)
case("GatherND", 7, op("GatherND"), X, [[0, -1], [2, 1]], fixed=True)
case("GatherND batch", 7, op("GatherND", [[[1]], [[-1]], [[0]]], batch_dims=1), X)
case("OneHot", 7, op("OneHot", 3, np.float32([-1, 2]), axis=1), INTS % 7 - 3)
case("ReverseSequence", 7, op("ReverseSequence"), X, [3, 1, 2, 3])
case("ReverseSequence batch", 7, op("ReverseSequence", batch_axis=0, time_axis=1), X, [4, 1, 2])
for how in ("none", "add", "mul", "max", "min"):
    rows = [[2, -1], [0, 1]] if how == "none" else [[2, -1], [2, 3]]
    case(f"ScatterND {how}", 9, op("ScatterND", rows, X[0, :2], reduction=how), X)
    case(
        f"ScatterElements {how}",
        9,
        op("ScatterElements", axis=-1, reduction=how),
        X[0],
        np.array(rows) + [0, 1],
        X[1, :2, :2],
    )
case("TensorScatter", 9, op("TensorScatter", mode="circular"), X, X[:, :2] + 9, [0, 3, 1], opset=24)
case("CumSum", 7, op("CumSum", -2, exclusive=1, reverse=1), X)
case("CumSum empty", 7, op("CumSum", 0), EMPTY)
case("CumProd", 7, op("CumProd", 1), X, opset=26)

for name in ("Softmax", "LogSoftmax", "Hardmax"):
    case(name, 7, op(name), X)
    case(f"{name} inner", 7, op(name, axis=1), X)
case("Gemm", 7, op("Gemm", transB=1, alpha=2.0), X[0], X[1])
case("Dropout", 7, op("Dropout", 0.3, False, outputs=2), X)
case("BatchNormalization", 7, op("BatchNormalization", *abs(floats(4, 4))), IMAGE)
case(
    "BatchNormalization training",
    7,
    op("BatchNormalization", *abs(floats(4, 4)), outputs=3, training_mode=1),
    IMAGE,
)
case("LayerNormalization", 7, op("LayerNormalization", X[0], X[1], axis=1, outputs=3), X)
case("GroupNormalization", 7, op("GroupNormalization", *floats(2, 4), num_groups=2), IMAGE)
case("RMSNormalization", 7, op("RMSNormalization", X[0, 0]), X, opset=23)
case("Attention", 7, op("Attention", is_causal=1), IMAGE, IMAGE * 2, IMAGE + 1, opset=23)
case("GlobalLpPool", 7, op("GlobalLpPool", p=3), IMAGE)
case(
    "LpPool",
    7,
    op("LpPool", kernel_shape=[2, 2], dilations=[2, 1], strides=[2, 2], ceil_mode=1),
    IMAGE,
)
case("RoiAlign", 16, op("RoiAlign", np.float32([[0, 1, 4, 3]]), [1], output_height=2), IMAGE)
for name, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
    case(
        name,
        7,
        op(name, floats(1, 2 * gates, 5), floats(1, 2 * gates, 2), hidden_size=2, outputs=2),
        X,
    )
case("Col2Im", 9, op("Col2Im", [3, 4], [2, 2], dilations=[1, 2]), floats(2, 8, 4))
case(
    "DeformConv",
    7,
    lambda b, x, offsets: b.DeformConv(x, floats(3, 2, 2, 2), offsets, pads=[1, 0, 0, 0]),
    *(floats(2, 2, 4, 5), floats(2, 8, 4, 4)),
)
for mode in ("linear", "nearest", "cubic"):
    for padding in ("zeros", "border", "reflection"):
        for corners in (0, 1):
            sample = op("GridSample", mode=mode, padding_mode=padding, align_corners=corners)
            case(f"GridSample {mode} {padding} {corners}", 7, sample, IMAGE, floats(2, 3, 3, 2))

case("Resize", 7, op("Resize", None, np.float32([1, 1, 2, 3])), IMAGE)
case(
    "Resize axes",
    7,
    op("Resize", None, None, [9, 5], axes=[2, 3], keep_aspect_ratio_policy="not_larger"),
    IMAGE,
)
CROP = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"}
case(
    "Resize crop",
    7,
    op(
        "Resize",
        np.float32([0, 0, 0.1, 0.3, 1, 1, 0.8, 1.4]),
        None,
        [2, 4, 3, 4],
        extrapolation_value=5.0,
        **CROP,
    ),
    IMAGE,
)

for equation, arrays in {
    "bij,bkj->bki": (X, X[:, :2]),
    "...ij,j": (X, X[0, 0]),
    "ii->i": (X[0, :, :4],),
    "abcd,bd,e->ea": (IMAGE, IMAGE[0, :, 0], X[0, 0]),
}.items():
    case(f"Einsum {equation}", 7, op("Einsum", equation=equation), *arrays)
case("DFT", 7, op("DFT", 6, 1), X[..., :2], fixed=True)
case("DFT inverse", 7, op("DFT", inverse=1), X[..., :2], fixed=True)
case("DFT real", 7, op("DFT", onesided=1), IMAGE[..., :1], fixed=True)
case("STFT", 7, op("STFT", 2, X[0, 0]), floats(2, 12, 1), fixed=True)

SCALES, ZEROS = np.float32([0.01, 0.02, 0.03, 0.5]), np.int8([0, -3, 4, 100])
case("QuantizeLinear", 7, op("QuantizeLinear", np.float32(0.01), output_dtype=DataType.INT8), X)
case("QuantizeLinear by channel", 7, op("QuantizeLinear", SCALES, ZEROS), X)
case("DequantizeLinear", 7, op("DequantizeLinear", SCALES, ZEROS), INTS.astype(np.int8))
case(
    "DequantizeLinear blocks",
    7,
    op("DequantizeLinear", SCALES.reshape(2, 2), block_size=2),
    INTS.astype(np.int16),
)
case("DynamicQuantizeLinear", 7, op("DynamicQuantizeLinear", outputs=3), X)
case(
    "MatMulInteger",
    7,
    op("MatMulInteger", np.uint8(3)),
    INTS.astype(np.uint8),
    INTS.T.astype(np.uint8),
)


def scan(b, x, first):
    with b.subgraph() as body:
        total = b.input("total", FLOAT, first.shape) + b.input("item", FLOAT, first.shape)
        b.output(total)
        b.output(total * first)
    settings = {"scan_input_axes": [-2], "scan_input_directions": [1], "scan_output_axes": [1]}
    return b.node("Scan", first, x, outputs=2, body=body, num_scan_inputs=1, **settings)


def sequence_in_loop(b, x):
    def body(step, kept, grown):
        return None, [kept, b.SequenceInsert(grown, b.SequenceAt(kept, step) * 2.0)], []

    states = [b.SplitToSequence(x), b.SequenceEmpty()]
    return b.ConcatFromSequence(b.loop(body, states, trips=2)[1], axis=0)


case("Scan", 7, scan, X, X[:, 0], fixed=True)
case("Loop", 7, lambda b, x: b.loop(lambda i: (None, [], [x[i] * 2.0]), trips=2), X)
case("If", 7, lambda b, x, c: b.if_(c, lambda: [b.Gelu(x)], lambda: [x]), X, True)
case("If of two shapes", 11, lambda b, x, c: b.if_(c, lambda: [x[0]], lambda: [x]), X, True)
case("sequence in a loop", 13, sequence_in_loop, X)

for name, attrs, x in (
    ("strings", {"keys_strings": ["a", "é"], "values_strings": ["x", "y"]}, WORDS),
    ("ints", {"keys_int64s": [7, -1], "values_floats": [0.5, 2], "default_float": 9}, INTS),
    ("NaN", {"keys_floats": [np.nan, 1], "values_int64s": [4, 5]}, ODD),
    (
        "doubles",
        {"keys_tensor": np.array([0.5, np.nan]), "values_int64s": [4, 5]},
        ODD.astype(float),
    ),
):
    case(f"LabelEncoder {name}", 7, op("LabelEncoder", domain=ML, **attrs), x)


def forest(b, x, thresholds):
    return b.node(
        "TreeEnsemble",
        x,
        domain=ML,
        n_targets=2,
        tree_roots=[0, 2, 4],
        nodes_modes=np.uint8([0, 1, 6, 3, 2]),
        nodes_featureids=[0, 2, 1, 0, 2],
        nodes_splits=thresholds,
        membership_values=np.array([1, 40, 3, np.nan], thresholds.dtype),
        nodes_missing_value_tracks_true=[1, 0, 1, 0, 0],
        nodes_truenodeids=[1, 0, 3, 3, 6],
        nodes_trueleafs=[0, 1, 0, 1, 1],
        nodes_falsenodeids=[2, 1, 5, 4, 7],
        nodes_falseleafs=[1, 1, 1, 1, 1],
        leaf_targetids=[0, 0, 0, 1, 1, 1, 0, 0],
        leaf_weights=2 ** np.arange(8, dtype=thresholds.dtype),
    )


SPLITS = np.array([0.1, 0.3, 0, 0.7, 0.1])
_NEAR = [f(t) for t in SPLITS for f in (float, np.float32, lambda t: np.nextafter(t, 9))]
ROWS = np.random.default_rng(0).choice([*_NEAR, np.nan, np.inf, -np.inf, 1, 3, 40], (600, 3))
ROWS[:, 1] = np.where(np.isinf(ROWS[:, 1]), 2, ROWS[:, 1].round())
case("TreeEnsemble", 7, lambda b, x: forest(b, x, np.float32(SPLITS)), np.float32(ROWS))
case("TreeEnsemble double", 7, lambda b, x: forest(b, x, SPLITS), ROWS)
case("TreeEnsemble widened", 7, lambda b, x: forest(b, b.cast(x, float), SPLITS), np.float32(ROWS))
case("Cast", 7, lambda b, x: b.cast(x, INT64), X * 9)
case("Cast to string", 9, op("Cast", to=DataType.STRING), INTS)
case("NonZero", 9, op("NonZero"), INTS)
