"""Calls of `keras.ops` and of TensorFlow's functions, by the names that they are stored under."""

import re
from functools import reduce

import numpy as np
import tensorflow as tf
from keras import activations, ops
from keras.src.activations.activations import Mish
from keras.src.ops import numpy as numpy_ops

from tests.support import floats

X, Y = floats(2, 3, 4) * 2, floats(2, 3, 4, seed=1)
SPECIAL = np.array([[np.nan, np.inf, -np.inf, 0, -2.5, 1.5]], np.float32)
UNIT, POSITIVE = np.tanh(X), np.abs(X) + 1
WHOLE = np.array([[-7, 7, 0, 5], [3, -1, 9, -8]], np.int32)
SMALL = np.array([[2, 3, 1, 0], [1, 2, 3, 2]], np.int32)
DIVISORS = np.array([[2, -3, 4, 5], [-2, 3, 2, 3]], np.int32)
IMAGE = floats(2, 6, 4, 4)
DEFINITE = X @ X.swapaxes(1, 2) + np.eye(3, dtype=np.float32)
KERNEL = floats(3, 3, 4, 2)


def function_of(name):
    if name.startswith("tf."):
        return reduce(getattr, name.split(".")[1:], tf)
    snake = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.removeprefix("ops.")).lower()
    return getattr(ops, snake, None) or getattr(ops.image, snake)


def plain(names, *arrays):
    """Each function on the arrays. Lower-case names are TensorFlow's."""
    spelled = [f"ops.{n}" if n[0].isupper() else f"tf.{n}" for n in names.split()]
    return [(name, function_of(name), arrays) for name in spelled]


def both(names, call, *arrays):
    """`call(function, *inputs)` for each function."""
    return [(n, lambda *xs, f=f: call(f, *xs), arrays) for n, f, _ in plain(names)]


def one(name, function, *arrays):
    return [(name, function, arrays)]


CASES = [
    *plain("Absolute Negative Sign Square Copy StopGradient Real Trunc Fabs Cbrt Sinc", X),
    *plain("Ceil Cos Cosh Erf Erfc Exp Exp2 Expm1 Floor Sin Sinh Tan Tanh Arcsinh Arctan", X),
    *plain("Deg2rad Rad2deg Reciprocal Ravel Round", X),
    *plain("math.abs math.negative math.sign math.square identity stop_gradient math.round", X),
    *plain("Erfinv math.erfinv", np.tanh(X)),
    *plain("math.ceil math.cos math.cosh math.erf math.erfc math.exp math.expm1 math.floor", X),
    *plain("math.sin math.sinh math.tan math.tanh math.asinh math.atan math.reciprocal shape", X),
    *plain("Arccos Arcsin Arctanh math.acos math.asin math.atanh", UNIT),
    *plain("Arccosh Log Log10 Log2 Log1p Sqrt Rsqrt Lgamma", POSITIVE),
    *plain("math.acosh math.log math.log1p math.sqrt math.rsqrt math.lgamma", POSITIVE),
    *plain("Isnan Isinf Isposinf Isneginf Isfinite NanToNum", SPECIAL),
    *plain("math.is_nan math.is_inf math.is_finite", SPECIAL),
    *plain("BitwiseNot BitwiseInvert LogicalNot Exp Mean Isnan Sum", WHOLE),
    *plain("math.logical_not", X > 0),
    *one("ops.Abs", lambda x: numpy_ops.Abs()(x), X),
    *plain("Add Subtract Multiply Divide TrueDivide Maximum Minimum Mod Fmod FloorDivide", X, Y),
    *plain("Arctan2 Hypot Logaddexp Greater GreaterEqual Less LessEqual Append", X, Y),
    *plain("math.add math.subtract math.multiply math.truediv realdiv math.atan2", X, Y),
    *plain("math.maximum math.minimum math.squared_difference math.floormod", X, Y),
    *plain("math.greater math.greater_equal math.less math.less_equal", X, Y),
    *plain(
        "FloorDivide Mod Divide Equal NotEqual BitwiseAnd BitwiseOr BitwiseXor", WHOLE, DIVISORS
    ),
    *plain("math.truediv math.equal math.not_equal", WHOLE, DIVISORS),
    *plain("LeftShift RightShift BitwiseLeftShift BitwiseRightShift Power", WHOLE, SMALL),
    *plain("Power FloatPower math.pow", POSITIVE, Y),
    *plain("DivideNoNan math.divide_no_nan Heaviside Isclose", np.round(X), np.round(Y)),
    *plain("LogicalAnd LogicalOr LogicalXor math.logical_and math.logical_or", X > 0, Y > 0),
    *one("ops.Subtract", lambda x: 2.5 - x * 2, WHOLE),
    *one("tf.__operators__.add", lambda x: 2 - (x + np.ones(4, np.float32)), X),
    *one("tf.floor_div", lambda x: tf.compat.v1.floor_div(x, 2), WHOLE),
    *both("math.add_n Concatenate Stack stack Hstack Vstack", lambda f, x, y: f([x, y, x]), X, Y),
    *both("Concatenate concat Stack stack", lambda f, x, y: f([x, y], -1), X, Y),
    *both("Cast cast", lambda f, x: f(x, "int32"), X),
    *both("Array ConvertToTensor convert_to_tensor", lambda f, x: f(x) + 1, X),
    *both("Round", lambda f, x: f(x, 1), X),
    *both("Clip clip_by_value", lambda f, x: [f(x, -1, 0.5), f(x, 1, -1)], X),
    *both("clip_by_value", lambda f, x, y: f(x, y, 0.5), X, Y),
    *plain("Square", X > 0),
    *plain("Sigmoid Relu", WHOLE),
    *both("Add", lambda f, x: f(x, np.array([1, 2, 3, 300], np.int32)), SMALL.astype(np.uint8)),
    *both("Multiply", lambda f, x: f(x, Y[0] * 1e5), X.astype(np.float16)),
    *both("Var", lambda f, x: f(x, ()), X),
    *both("squeeze", lambda f, x: f(x[:1, :1], []), X),
    *both("ensure_shape", lambda f, x: f(x, [None, 3, 4]), X),
    *both("linalg.band_part", lambda f, x: f(x, -1, 0), X),
    *both("compat.v1.where", lambda f, x: f(x[:, 0, 0] > 0, x, -x), floats(4, 4, 4)),
    *both("Where where", lambda f, x, y: f(x > 0, y, 2.0), X, Y),
    *both("Sum Prod Max Min Mean Var Std Logsumexp Median", lambda f, x: f(x, (0, -1), True), X),
    *plain("Sum Max Mean Median Average CountNonzero Argmax Cumsum Sort Diff Flip", X),
    *both(
        "math.reduce_sum math.reduce_prod math.reduce_max math.reduce_min math.reduce_mean "
        "math.reduce_variance math.reduce_std math.reduce_logsumexp math.argmax math.argmin",
        lambda f, x: f(x, 1),
        X,
    ),
    *both("All Any math.reduce_all math.reduce_any", lambda f, x: f(x, -1), X > 0),
    *both(
        "Argmax Argmin Cumsum Cumprod Sort Argsort Unstack Normalize", lambda f, x: f(x, axis=1), X
    ),
    *both("Average", lambda f, x, w: f(x, 1, w), X, POSITIVE),
    *both("math.cumsum", lambda f, x: f(x, 2, True, True), X),
    *both("TopK math.top_k", lambda f, x: list(f(x, 2)), X),
    *both("Norm norm", lambda f, x: [f(x, ord=n, axis=-1) for n in (1, 2, 3)], X),
    *both("Normalize", lambda f, x: f(x, order=1), X),
    *both("math.l2_normalize", lambda f, x: f(x, 1), X),
    *both("Matmul Dot", lambda f, x: f(x, floats(4, 5)), X),
    *plain("Det Inv", DEFINITE),
    *both("Cholesky", lambda f, x: f(x, upper=True), DEFINITE),
    *plain("Solve", DEFINITE, Y),
    *plain("SolveTriangular", DEFINITE, Y[..., 0]),
    *both("linalg.matmul", lambda f, x, y: f(x, y, transpose_b=True), X, Y),
    *both("Einsum", lambda f, x, y: f("bik,bjk->bij", x, y), X, Y),
    *both("Tensordot tensordot", lambda f, x: f(x, floats(4, 3, 2), [[1, 2], [1, 0]]), X),
    *plain("Inner Outer", X, Y),
    *both("Digitize", lambda f, x: f(x, np.array([-1, 0, 2], np.float32)), X),
    *both("Reshape reshape", lambda f, x: f(x, (-1, 2, 6)), X),
    *one("tf.reshape", lambda x: tf.reshape(x, [tf.shape(x)[0], -1]), X),
    *both("ExpandDims expand_dims", lambda f, x: f(x, -2), X),
    *both("Squeeze squeeze", lambda f, x: f(x, 1), X[:, :1]),
    *both("Transpose transpose", lambda f, x: [f(x), f(x, (0, 2, 1))], X),
    *both("Swapaxes Moveaxis", lambda f, x: f(x, 0, -1), X),
    *both("BroadcastTo broadcast_to", lambda f, x: f(x[0], (2, 3, 4)), X),
    *both("unstack", lambda f, x: f(x, axis=2), X),
    *both("Split split", lambda f, x: [*f(x, 2, -1), *f(x, [1, 3], 2)], X),
    *both("Tile tile", lambda f, x: f(x, (1, 2, 3)), X),
    *both("Repeat repeat", lambda f, x: [f(x, 2, 1), f(x, [1, 0, 2], 1)], X),
    *both("Flip", lambda f, x: f(x, 1), X),
    *both("reverse", lambda f, x: f(x, [1, 2]), X),
    *both("Roll roll", lambda f, x: f(x, [1, -5], [1, 2]), X),
    *both(
        "Pad pad",
        lambda f, x: [f(x, [[0, 0], [2, 1], [0, 3]], m) for m in ("reflect", "symmetric")],
        X,
    ),
    *both("Pad pad", lambda f, x: f(x, [[0, 0], [2, 1], [0, 3]], constant_values=2), X),
    *both("Tril Triu", lambda f, x: f(x, 1), X),
    *plain("ZerosLike OnesLike zeros_like ones_like", X),
    *both("FullLike", lambda f, x: f(x, 3, "int32"), X),
    *both("zeros ones", lambda f, x: f(tf.shape(x)), X),
    *both("fill", lambda f, x: f([tf.shape(x)[0], 2], 1.5), X),
    *both("range", lambda f, x: f(1, tf.shape(x)[2]), X),
    *both("sequence_mask", lambda f, x: [f(x), f(x, 5, tf.float32)], SMALL),
    *one("ops.GetItem", lambda x: [x[:, -1], x[..., None, 1::2], x[:, ::-1, :-1]], X),
    *one(
        "tf.__operators__.getitem",
        lambda x: [x[:, -1], x[..., None, 1::2], x[: tf.shape(x)[0] - 1]],
        X,
    ),
    *both("Take gather", lambda f, x, i: f(x, i, axis=2), X, SMALL),
    *both("gather", lambda f, x, i: f(x, i, axis=2, batch_dims=1), X, SMALL),
    *both("gather_nd", lambda f, x: f(x, [[0, 2], [1, 1]]), X),
    *both("TakeAlongAxis", lambda f, x, i: f(x, i[:, None], 2), X, SMALL),
    *both("Slice slice", lambda f, x: f(x, [0, 1, 1], [2, 2, 3]), X),
    *both("SliceUpdate", lambda f, x, y: f(x, [0, 1, 2], y), X, Y[:, :2, :1]),
    *both("ScatterUpdate", lambda f, x, y: f(x, [[0, 2], [1, 0]], y), X, Y[:, 0]),
    *both("OneHot one_hot", lambda f, x: f(x, 6, axis=1), WHOLE),
    *plain("Celu Elu Gelu Glu HardShrink HardSigmoid HardSilu HardTanh LeakyRelu LogSigmoid", X),
    *plain("LogSoftmax Relu Relu6 Selu Sigmoid Silu SoftShrink Softmax Softplus Softsign", X),
    *plain("SparsePlus SparseSigmoid Sparsemax Squareplus TanhShrink", X),
    *plain("nn.elu nn.gelu nn.relu nn.relu6 nn.selu nn.silu nn.softsign nn.leaky_relu", X),
    *plain("math.log_sigmoid math.sigmoid math.softplus nn.softmax nn.log_softmax", X),
    *one("ops.Mish", lambda x: Mish()(x), X),
    *one("ops.ReLU", lambda x: activations.relu(x, 0.1, 2.0), X),
    *both("Threshold", lambda f, x: f(x, 0.5, -1.0), X),
    *both("MaxPool AveragePool", lambda f, x: f(x, 3, 2, "same"), IMAGE),
    *both("AdaptiveMaxPool AdaptiveAveragePool", lambda f, x: f(x, (4, 3)), IMAGE),
    *both("Conv DepthwiseConv", lambda f, x: f(x, KERNEL, 2, "same"), IMAGE),
    *both("SeparableConv", lambda f, x: f(x, KERNEL, floats(1, 1, 8, 3)), IMAGE),
    *both("ConvTranspose", lambda f, x: f(x, floats(3, 3, 2, 4), 2), IMAGE),
    *both(
        "DepthToSpace SpaceToDepth nn.depth_to_space nn.space_to_depth", lambda f, x: f(x, 2), IMAGE
    ),
    *both("ExtractPatches", lambda f, x: f(x, (3, 2), padding="same"), IMAGE),
    *both("Resize image.resize", lambda f, x: f(x, (3, 7)), IMAGE),
    *both("Resize image.resize", lambda f, x: f(x, (3, 8)), np.uint8(np.abs(IMAGE) * 60)),
    *both("nn.bias_add", lambda f, x: [f(x, Y[0, 0]), f(x, floats(6), "NCHW")], IMAGE),
    *both("nn.max_pool2d nn.avg_pool2d nn.avg_pool", lambda f, x: f(x, 3, [2, 1], "SAME"), IMAGE),
    *both("nn.max_pool2d", lambda f, x: f(x, [1, 2, 3, 1], 2, "VALID"), IMAGE),
    *both("nn.local_response_normalization", lambda f, x: f(x, 1), IMAGE),
    *both(
        "image.extract_patches", lambda f, x: f(x, [1, 3, 2, 1], [1] * 4, [1] * 4, "SAME"), IMAGE
    ),
    *one(
        "tf.image.resize_bilinear",
        lambda x: tf.compat.v1.image.resize_bilinear(x, (3, 7), align_corners=True),
        IMAGE,
    ),
    *one(
        "tf.image.resize_nearest_neighbor",
        lambda x: tf.compat.v1.image.resize_nearest_neighbor(x, [tf.shape(x)[1] * 2, 3]),
        IMAGE,
    ),
    *both("random.normal", lambda f, x: tf.sign(f(tf.shape(x), x, 1e-6)), X),
    *both("Moments", lambda f, x: list(f(x, [1])), X),
    *one("ops.RGBToGrayscale", ops.image.rgb_to_grayscale, IMAGE[..., :3]),
    *one(
        "ops.BatchNorm", lambda x: ops.batch_normalization(x, Y[0, :, 0], POSITIVE[0, :, 0], 1), X
    ),
    *one("ops.LayerNorm", lambda x: ops.layer_normalization(x, Y[0, 0]), X),
    *one("ops.RMSNorm", ops.rms_normalization, X),
    *one("ops.STFT", lambda x: list(ops.stft(x, 6, 2, 8, "hamming")), floats(2, 20)),
    *both(
        "DotProductAttention", lambda f, x: f(x, x[:, :, :2], x[:, :, 2:], is_causal=True), IMAGE
    ),
]
NAMES = {name for name, _, _ in CASES}
