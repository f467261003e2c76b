"""Arithmetic, reductions, matrices and transforms."""

import numpy as np
import tensorflow as tf

from tests.sources.tensorflow.harness import Const, Fixed, batch, case, i32, ints, raw, texts
from tests.support import floats

f32 = np.float32
X, Y, CUBE = floats(3, 4), floats(4), floats(2, 3, 4)
FINITE = f32([-50, -2.5, -1, -0.5, -1e-9, -0.0, 0, 1e-9, 0.5, 1, 1.5, 2.5, 7, 50])
EDGES = f32([*FINITE, -np.inf, np.inf, np.nan])
BIG = np.int32([-(2**31) + 1, -(2**24) - 1, -7, -6, -1, 0, 1, 6, 7, 2**24 + 1, 2**31 - 1])
HUGE = np.int64(
    [-(2**62) - 1, -(2**53) - 1, -(2**31) - 5, -7, 0, 7, 2**31 + 5, 2**53 + 1, 2**62 + 1]
)
FLAGS = ints(3, 4) > 0
Z, W = (floats(2, 6, seed=s) + 1j * floats(2, 6, seed=s + 1) for s in (0, 2))
IDS = np.int32([0, 0, 2, 2, 2, 5])
EINSUMS = {
    "abc,cde->abde": [(2, 3, 4), (4, 2, 5)],
    "aecd,abcd->acbe": [(2, 3, 4, 5), (2, 6, 4, 5)],
    "...ij,...jk->...ik": [(5, 1, 2, 3), (4, 3, 2)],
    "ii->": [(3, 3)],
    "i,j->ij": [(2,), (3,)],
    "ij,ij->": [(2, 3), (2, 3)],
    "abc->ca": [(2, 3, 4)],
    "ab,cd->ad": [(2, 3), (4, 5)],
}


def each(names, *args, **attrs):
    return [raw(name, *args, **attrs) for name in names.split()]


def compiled(build, count):
    return tf.function(lambda x, ids: build(x, ids, count), jit_compile=True)


def relative(function):
    """Makes the comparison relative however small the result is."""
    return lambda x: tf.math.log(tf.abs(function(x)))


CASES = [
    *each(
        "Abs Neg Ceil Floor Round Rint IsInf IsNan IsFinite Square Reciprocal Inv Sqrt "
        "Rsqrt Log Log1p Exp Expm1 Atan Asinh Erf Erfc",
        EDGES,
    ),
    *each(
        "Sign Sin Cos Tan Sinh Cosh Tanh Sigmoid Softplus Softsign Elu Selu Relu Relu6 "
        "Asin Acos Acosh Atanh Lgamma Digamma Erfinv Ndtri",
        FINITE,
    ),
    *each("Abs Neg Sign Relu Relu6 Invert PopulationCount Round", BIG),
    *each("Abs Sign Relu", HUGE),
    raw("Tanh", X.astype(np.float64)),
    raw("Relu", X.astype(np.float16)),
    case("small log1p", relative(tf.math.log1p), f32([1e-9, -1e-6, 1e-3])),
    case("small expm1", relative(tf.math.expm1), f32([1e-9, -1e-6, 1e-3])),
    case("tail of erfc", relative(tf.math.erfc), f32([1.4, 1.51, 2, 3, 6, 9])),
    *each(
        "Add AddV2 Sub Mul Div RealDiv Maximum Minimum SquaredDifference BiasAdd BiasAddV1 "
        "Greater GreaterEqual Less LessEqual Equal NotEqual FloorDiv FloorMod Mod "
        "TruncateMod TruncateDiv",
        X,
        Y,
    ),
    *(
        row
        for x in (BIG, HUGE)
        for row in each(
            "FloorDiv FloorMod TruncateDiv TruncateMod Maximum Minimum Less Equal "
            "BitwiseAnd BitwiseOr BitwiseXor",
            x[:, None],
            np.array([-7, -2, 3, 2**24 + 3], x.dtype),
        )
    ),
    *(
        row
        for t in (np.int8, np.int16, np.uint8)
        for row in each("AddV2 Maximum", ints(5, dtype=t), ints(5, dtype=t, seed=1))
    ),
    *(
        row
        for x in (BIG, HUGE, BIG.astype(np.uint8))
        for row in each("LeftShift RightShift", x[:, None], np.array([0, 1, 5, 31], x.dtype))
    ),
    *each("Atan2 DivNoNan MulNoNan Xdivy Xlogy Xlog1py", FINITE[:, None], FINITE),
    raw("Pow", np.abs(X), Y),
    raw("Pow", X, Const(f32(3))),
    raw("Pow", np.int32([-3, 2, 7]), np.int32([3, 30, 0])),
    raw("Pow", np.int64([-3, 3, 7]), np.int64([39, 38, 0])),
    raw("Add", texts("a", "é"), texts("", "b")),
    raw("Equal", texts("a", "é"), Const("é")),
    raw("Equal", Fixed(X), Fixed(floats(5)), incompatible_shape_error=False, needs_sizes=True),
    raw("ApproximateEqual", X, X + floats(3, 4, seed=1), tolerance=0.5),
    *each("LogicalAnd LogicalOr", FLAGS, FLAGS[0]),
    raw("LogicalNot", FLAGS),
    raw("Einsum", [floats(2, 3, 4, 4), floats(3, 4, 5)], equation="...ii,...ij->...j"),
    raw("AddN", [X, X * 2, -X]),
    raw("AccumulateNV2", [X, X * 2], shape=[3, 4]),
    raw("BiasAdd", floats(2, 4, 3, 3), Y, data_format="NCHW"),
    raw("LeakyRelu", X, alpha=-1.5),
    *each("Softmax LogSoftmax", CUBE * 30),
    raw("ClipByValue", X, -0.5, 0.5),
    raw("ClipByValue", BIG, np.int32(-(2**24) - 3), np.int32(2**24 + 3)),
    raw("ClipByValue", HUGE, Const(np.int64(-(2**40))), Const(np.int64(2**53 + 3))),
    raw("Select", FLAGS[:, 0], X, -X),
    raw("Select", FLAGS, ints(3, 4, dtype=np.int16), ints(3, 4, dtype=np.int16, seed=1)),
    raw("SelectV2", FLAGS[0], FLAGS, ~FLAGS),
    *(
        raw("Cast", FINITE, DstT=t)
        for t in (tf.int32, tf.bool, tf.float16, tf.float64, tf.complex64)
    ),
    raw("Cast", BIG, DstT=tf.uint8),
    *(raw("Bitcast", BIG, type=t) for t in (tf.uint32, tf.int8)),
    raw("Bitcast", batch(ints(3, 4, dtype=np.int8)), type=tf.int32),
    # Reductions
    *(
        row
        for axes, keep in (([0, -1], True), (1, False), (i32(2, 0), False))
        for row in each("Sum Prod Max Min Mean EuclideanNorm", CUBE, axes, keep_dims=keep)
    ),
    *each("Sum Max Mean", CUBE, Const(np.int32([]))),
    *each("Max Min", BIG, 0),
    *each("Max Min", HUGE, 0),
    raw("Sum", HUGE[4:8], 0),
    raw("Sum", ints(3, 4, dtype=np.int8), 1),
    raw("Mean", ints(3, 4), 1),
    *each("All Any", FLAGS, 1),
    *each("All Any", np.zeros((2, 0), bool), 1),
    raw("Sum", np.zeros((2, 0), f32), 1),
    raw("L2Loss", X),
    *(
        row
        for x in (f32([[1, 3, 3, 1]]), BIG, FLAGS)
        for row in each("ArgMax ArgMin", x, -1, output_type=tf.int32)
    ),
    *(
        row
        for flag in (False, True)
        for row in each(
            "Cumsum Cumprod CumulativeLogsumexp", floats(2, 5), -1, exclusive=flag, reverse=flag
        )
    ),
    *each("SegmentSum SegmentProd SegmentMax SegmentMin SegmentMean", floats(6, 2), IDS),
    *(
        case(row.name, compiled(row.build, 7), floats(6, 2), IDS)
        for row in each("SegmentSumV2 SegmentProdV2 SegmentMaxV2 SegmentMinV2")
    ),
    *(
        raw(f"UnsortedSegment{n}", x, np.int32([[3, -1, 0], [3, 3, 1]]), np.int32(5))
        for n in ("Sum", "Prod", "Max", "Min")
        for x in (CUBE, ints(2, 3))
    ),
    *(
        raw(f"SparseSegment{n}", X, np.int32([2, 0, 1, 1, 2, 0]), IDS)
        for n in ("Sum", "Mean", "SqrtN")
    ),
    *(
        raw(f"SparseSegment{n}WithNumSegments", X, np.int32([2, 0, 1, 1, 2, 0]), IDS, 8)
        for n in ("Sum", "Mean", "SqrtN")
    ),
    raw("Bincount", IDS, 4, Const(np.int32([]))),
    raw("Bincount", IDS, np.int32(7), floats(6)),
    raw("RaggedBincount", np.int64([0, 2, 2, 6]), IDS, 4, floats(6)),
    raw("RaggedBincount", np.int64([0, 6, 6]), IDS, 6, Const(f32([])), binary_output=True),
    raw("DenseBincount", IDS.reshape(2, 3), 4, floats(2, 3)),
    raw("DenseBincount", IDS.reshape(2, 3), 6, Const(f32([])), binary_output=True),
    # Matrices
    *(
        raw("MatMul", floats(3, 3), floats(3, 3, seed=1), transpose_a=a, transpose_b=not a)
        for a in (False, True)
    ),
    raw("MatMul", ints(2, 3), ints(3, 2)),
    raw("BatchMatMul", CUBE, CUBE, adj_x=True),
    raw("BatchMatMulV2", floats(5, 1, 3, 4), CUBE, adj_y=True),
    raw("BatchMatMulV3", ints(2, 2, 3, dtype=np.int8), ints(3, 2, dtype=np.int8), Tout=tf.int32),
    *(raw("Einsum", [floats(*s) for s in shapes], equation=e) for e, shapes in EINSUMS.items()),
    raw("Cross", floats(2, 3), floats(2, 3, seed=1)),
    raw("MatrixDeterminant", floats(2, 3, 3)),
    raw("MatrixInverse", floats(2, 3, 3), adjoint=True),
    *(
        raw("MatrixBandPart", CUBE, low, high)
        for low, high in ((1, -1), (0, 0), (np.int64(-1), np.int64(1)))
    ),
    *each("Diag MatrixDiag", X),
    raw("DiagPart", floats(2, 3, 2, 3)),
    raw("MatrixDiagPart", CUBE),
    raw("MatrixSetDiag", CUBE, floats(2, 3)),
    raw("MatrixDiagV2", X, 1, -1, -1, 9.0),
    raw("MatrixDiagV3", X, np.int32(-1), 5, -1, 9.0),
    raw("MatrixDiagPartV2", CUBE, [-1, 2], 9.0),
    raw("MatrixSetDiagV2", CUBE, floats(2, 2), -1),
    *(
        row
        for align in ("RIGHT_LEFT", "LEFT_RIGHT", "RIGHT_RIGHT")
        for row in (
            raw("MatrixDiagV3", batch(floats(2, 4, 3)), [-1, 2], 3, 4, 9.0, align=align),
            raw("MatrixDiagPartV3", CUBE, [-2, 3], 9.0, align=align),
            raw("MatrixSetDiagV3", Fixed(CUBE), Fixed(floats(2, 4, 3)), [-1, 2], align=align),
        )
    ),
    # Complex numbers
    raw("Complex", X, Y),
    *each("Real Imag Angle ComplexAbs Conj Square Exp Neg Shape Size ZerosLike", Z),
    *each("AddV2 Mul RealDiv", Z, W),
    raw("MatMul", Z, W, transpose_b=True),
    raw("BatchMatMulV2", Z, W, adj_x=True),
    raw("Cast", Z, DstT=tf.float32),
    case(
        "complex moves",
        lambda z: tf.concat([tf.transpose(z)[::2], tf.reshape(z, [-1, 2])], 0) * (1 + 2j),
        Z,
    ),
    *each(
        "FFT FFT2D FFT3D IFFT IFFT2D IFFT3D",
        (floats(2, 3, 5, 8) + 1j * floats(2, 3, 5, 8, seed=1)) / 11,
    ),
    *(raw("RFFT", floats(2, 12), n) for n in ([8], [10], i32(9))),
    case("padded RFFT", lambda x: tf.signal.rfft(x, [16]), floats(2, 12)),
    raw("RFFT2D", CUBE, [2, 3]),
    raw("RFFT3D", CUBE, [2, 3, 4]),
    *(raw("IRFFT", Z, [n]) for n in (8, 9, 10)),
    case("IRFFT2D", lambda x: tf.signal.irfft2d(tf.signal.rfft2d(x), [3, 4]), CUBE),
    case("IRFFT3D", lambda x: tf.signal.irfft3d(tf.signal.rfft3d(x), [2, 3, 4]), CUBE),
    case("stft", lambda x: tf.abs(tf.signal.stft(x, 20, 6, 32)), floats(2, 90)),
    case(
        "inverse stft",
        lambda x: tf.signal.inverse_stft(tf.signal.stft(x, 16, 4), 16, 4),
        floats(2, 40),
    ),
    case("mfcc", tf.signal.mfccs_from_log_mel_spectrograms, batch(floats(2, 3, 10))),
]
