"""Each framework's operations on arrays, as a function and the kinds of operand that it takes."""

from functools import partial

import keras
import numpy as np
import tensorflow as tf

from tests.sources.tflite.models import op

TYPES = ["float16", "float32", "float64", "int8", "uint8", "int32", "int64", "bool"]
BOUNDARIES = [-2.5, 0.0, 0.1, 1.0, 1.0, 2.0**31, 1e20]


def _named(names, function_of, *kinds):
    return {name: (function_of(name), kinds) for name in names.split()}


def _along_rows(table):
    """Each of these functions on awkward rows, and on rows without elements."""
    return {
        **{name: (function, ("rows",)) for name, function in table.items()},
        **{f"{name} of nothing": (function, ("nothing",)) for name, function in table.items()},
    }


def _raw(name):
    function = getattr(tf.raw_ops, name)
    return lambda *operands: function(**dict(zip("xy", operands, strict=False)))


def _bounds(function, rows):
    edges = tf.cast(tf.constant([[0, 1, 1, 7, 30]]), rows.dtype)
    return function(sorted_inputs=tf.tile(edges, [tf.shape(rows)[0], 1]), values=rows)


def _segments(function, rows, *count):
    ids = tf.constant([0, 0, 2])[: tf.shape(rows)[1]]
    return tf.transpose(function(tf.transpose(rows), ids, *count))


TENSORFLOW = {
    **_named(
        "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Erfc Exp Expm1 Floor Invert "
        "IsFinite IsInf IsNan Lgamma Log Log1p LogicalNot Neg PopulationCount Reciprocal Rint "
        "Round Rsqrt Sign Sin Sinh Sqrt Square Tan Tanh",
        _raw,
        "x",
    ),
    **_named(
        "AddV2 ApproximateEqual BitwiseAnd BitwiseOr BitwiseXor DivNoNan Equal Greater "
        "GreaterEqual LeftShift Less LessEqual LogicalAnd LogicalOr Maximum Minimum Mul MulNoNan "
        "NotEqual RightShift SquaredDifference Sub Xdivy Xlog1py Xlogy",
        _raw,
        *("x", "y"),
    ),
    **_named("Div FloorDiv FloorMod Mod RealDiv TruncateDiv TruncateMod", _raw, "x", "divisor"),
    "Atan2": (tf.math.atan2, ("x", "y")),
    "Pow": (_raw("Pow"), ("x", "exponent")),
    "ClipByValue": (
        lambda x, y: tf.raw_ops.ClipByValue(t=x, clip_value_min=y, clip_value_max=y * y),
        ("x", "y"),
    ),
    "ComplexAbs": (lambda x, y: tf.abs(tf.complex(x, y)), ("x", "y")),
    "Bucketize": (lambda x: tf.raw_ops.Bucketize(input=x, boundaries=BOUNDARIES), ("x",)),
    **{f"Cast to {name}": (partial(tf.cast, dtype=name), ("x",)) for name in TYPES},
    **_along_rows(
        {
            "All": partial(tf.reduce_all, axis=1),
            "Any": partial(tf.reduce_any, axis=1),
            "ArgMax": partial(tf.argmax, axis=1),
            "ArgMin": partial(tf.argmin, axis=1),
            "Cumprod": partial(tf.math.cumprod, axis=1),
            "Cumprod backwards": partial(tf.math.cumprod, axis=1, exclusive=True, reverse=True),
            "Cumsum": partial(tf.cumsum, axis=1),
            "Cumsum backwards": partial(tf.cumsum, axis=1, exclusive=True, reverse=True),
            "CumulativeLogsumexp": partial(tf.math.cumulative_logsumexp, axis=1),
            "EuclideanNorm": partial(tf.math.reduce_euclidean_norm, axis=1),
            "LowerBound": partial(_bounds, tf.raw_ops.LowerBound),
            "Max": partial(tf.reduce_max, axis=1),
            "Mean": partial(tf.reduce_mean, axis=1),
            "Min": partial(tf.reduce_min, axis=1),
            "NthElement": lambda rows: tf.raw_ops.NthElement(input=rows, n=1),
            "Prod": partial(tf.reduce_prod, axis=1),
            "SegmentMax": partial(_segments, tf.math.segment_max),
            "SegmentMean": partial(_segments, tf.math.segment_mean),
            "SegmentMin": partial(_segments, tf.math.segment_min),
            "Sum": partial(tf.reduce_sum, axis=1),
            "TopKV2": lambda rows: tf.math.top_k(rows, 2)[1],
            "UnsortedSegmentMax": lambda rows: _segments(tf.math.unsorted_segment_max, rows, 3),
            "UnsortedSegmentProd": lambda rows: _segments(tf.math.unsorted_segment_prod, rows, 3),
            "UnsortedSegmentSum": lambda rows: _segments(tf.math.unsorted_segment_sum, rows, 3),
            "UpperBound": partial(_bounds, tf.raw_ops.UpperBound),
            "argsort": tf.argsort,
            "count_nonzero": partial(tf.math.count_nonzero, axis=1),
            "logsumexp": partial(tf.reduce_logsumexp, axis=1),
            "sort": tf.sort,
        }
    ),
}

_keras = partial(getattr, keras.ops)
_KERAS_ALONG_AXES = "all any argmax argmin argsort average count_nonzero cumprod cumsum diff "
_KERAS_ALONG_AXES += "logsumexp max mean median min norm prod sort sum"
_TFLITE_REDUCTIONS = "MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM"
KERAS = {
    **_named(
        "absolute arccos arccosh arcsin arcsinh arctan arctanh bitwise_not cbrt ceil cos cosh "
        "deg2rad erf exp exp2 expm1 floor isfinite isinf isnan isneginf isposinf log log10 log1p "
        "log2 logical_not nan_to_num negative reciprocal round rsqrt sign sin sinh sqrt square "
        "tan tanh trunc",
        _keras,
        "x",
    ),
    **_named(
        "add arctan2 bitwise_and bitwise_or bitwise_xor divide divide_no_nan equal greater "
        "greater_equal heaviside hypot isclose left_shift less less_equal logaddexp logical_and "
        "logical_or logical_xor maximum minimum multiply not_equal right_shift subtract",
        _keras,
        *("x", "y"),
    ),
    **_named("floor_divide mod", _keras, "x", "divisor"),
    "power": (keras.ops.power, ("x", "exponent")),
    "argmax of zeros": (lambda rows: keras.ops.argmax(keras.ops.sign(rows) * 0, 1), ("rows",)),
    "clip": (lambda x: keras.ops.clip(x, 1, 7), ("x",)),
    "digitize": (lambda x: keras.ops.digitize(x, np.array(BOUNDARIES)), ("x",)),
    "round to tenths": (partial(keras.ops.round, decimals=1), ("x",)),
    "round to tens": (partial(keras.ops.round, decimals=-1), ("x",)),
    **{f"cast to {name}": (partial(keras.ops.cast, dtype=name), ("x",)) for name in TYPES},
    **_along_rows(
        {
            **{name: partial(_keras(name), axis=1) for name in _KERAS_ALONG_AXES.split()},
            "norm 1": partial(keras.ops.norm, ord=1, axis=1),
            "norm inf": partial(keras.ops.norm, ord=np.inf, axis=1),
            "top_k": lambda rows: keras.ops.top_k(rows, 2)[1],
        }
    ),
}


def tflite_table(dtype):
    def same(name):
        return partial(op, name, out=dtype)

    def test(name):
        return partial(op, name, out="bool")

    def reducer(name):
        return lambda rows: op(name, rows, [1], out=dtype, Reducer={})

    def with_options(name, **options):
        return partial(op, name, out=dtype, **options)

    def arg_extreme(name, table):
        return lambda rows: op(name, rows, 1, out="int32", **{table: {"outputType": 2}})

    return {
        **_named(
            "ABS CEIL COS EXP FLOOR LOG LOGICAL_NOT NEG ROUND RSQRT SIGN SIN SQRT SQUARE TANH",
            same,
            "x",
        ),
        **_named(
            "ATAN2 BITWISE_XOR LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM RIGHT_SHIFT "
            "SQUARED_DIFFERENCE",
            same,
            *("x", "y"),
        ),
        **_named("EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL", test, "x", "y"),
        **_named("FLOOR_DIV FLOOR_MOD", same, "x", "divisor"),
        "ADD": (with_options("ADD", Add={}), ("x", "y")),
        "DIV": (with_options("DIV", Div={}), ("x", "divisor")),
        "MUL": (with_options("MUL", Mul={}), ("x", "y")),
        "POW": (same("POW"), ("x", "exponent")),
        "SUB": (with_options("SUB", Sub={}), ("x", "y")),
        "BUCKETIZE": (
            partial(op, "BUCKETIZE", out="int32", Bucketize={"boundaries": BOUNDARIES}),
            ("x",),
        ),
        **{f"CAST to {name}": (partial(op, "CAST", out=name), ("x",)) for name in TYPES},
        **_along_rows(
            {
                name: reducer(name)
                for name in [
                    "MEAN",
                    "REDUCE_ALL",
                    "REDUCE_ANY",
                    "REDUCE_MAX",
                    "REDUCE_MIN",
                    "REDUCE_PROD",
                    "SUM",
                ]
            }
        ),
        "ARG_MAX": (arg_extreme("ARG_MAX", "ArgMax"), ("rows",)),
        "ARG_MIN": (arg_extreme("ARG_MIN", "ArgMin"), ("rows",)),
        "CUMSUM": (lambda rows: op("CUMSUM", rows, 1, out=dtype, Cumsum={}), ("rows",)),
        "TOPK_V2": (lambda rows: op("TOPK_V2", rows, 2, out=[dtype, "int32"]), ("rows",)),
    }
