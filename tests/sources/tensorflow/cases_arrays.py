"""Shapes, indexing, searching, and sparse, ragged and string tensors."""

import numpy as np
import tensorflow as tf

from tests.sources.tensorflow.harness import (
    Const,
    Fixed,
    batch,
    case,
    i32,
    i64,
    ints,
    raw,
    texts,
    v1,
)
from tests.support import floats

f32 = np.float32
X, CUBE = floats(3, 4), floats(2, 3, 4)
PLACES = batch(np.int32([[1, 2], [0, 0], [1, 2]]))
SPARSE, SPLITS = np.int64([[0, 1], [2, 0], [2, 3]]), np.int64([0, 2, 2, 5])
SPECIAL_CASING = texts(
    *("ΟΔΟΣ ΣΟΦΟΣ.", "Σ", "ΔΣΣ", "Δ'Σ^Δ", "1Σ", "İz", "Straße ﬁn", ""),
    "".join(map(chr, [*range(1, 0x180), *range(0x370, 0x590), *range(0x1E00, 0x2000)])),
)
WORDS = texts("Hello  World", "", " a\tb\nc ", "Ünï,cöde,,x", ",")
CONTRIB = {"extra_opset": "ai.onnx.contrib"}
MASKS = {"begin_mask": 1, "end_mask": 8, "new_axis_mask": 2, "shrink_axis_mask": 4}


def table(keys, values, default, dtype):
    def build(x):
        found = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(keys, values, dtype), default
        )
        return found.lookup(x), found.size()

    return build


def older_table(x):
    handle = tf.raw_ops.HashTableV2(key_dtype=tf.int64, value_dtype=tf.float32)
    fill = tf.raw_ops.InitializeTableV2(
        table_handle=handle, keys=np.int64([7, 3]), values=[0.5, 2.0]
    )
    v1.add_to_collection(v1.GraphKeys.TABLE_INITIALIZERS, fill)
    return tf.raw_ops.LookupTableFindV2(table_handle=handle, keys=x, default_value=-1.0)


def oldest_table(x):
    handle = tf.raw_ops.HashTable(key_dtype=tf.int64, value_dtype=tf.float32)
    fill = tf.raw_ops.InitializeTable(table_handle=handle, keys=np.int64([7, 3]), values=[0.5, 2.0])
    v1.add_to_collection(v1.GraphKeys.TABLE_INITIALIZERS, fill)
    found = tf.raw_ops.LookupTableFind(table_handle=handle, keys=x, default_value=-1.0)
    return found, tf.raw_ops.LookupTableSize(table_handle=handle)


def ragged(values, splits):
    return tf.RaggedTensor.from_row_splits(values, splits, validate=False)


def map_rows(values, splits):
    spec = tf.RaggedTensorSpec([None], tf.float32, 0)
    result = tf.map_fn(
        lambda row: tf.concat([row, row[:1] * 2], 0),
        ragged(values, splits),
        fn_output_signature=spec,
    )
    return result.values, result.row_splits


def checked(x):
    checks = [tf.debugging.assert_less(x, 100.0), tf.print("", end=""), tf.no_op()]
    with tf.control_dependencies([*checks, tf.raw_ops.ControlTrigger()]):
        return x + 1


CASES = [
    *(
        raw(n, CUBE)
        for n in (
            "Identity",
            "StopGradient",
            "Snapshot",
            "PreventGradient",
            "DeepCopy",
            "Shape",
            "Size",
            "Rank",
            "ZerosLike",
            "OnesLike",
        )
    ),
    raw("CheckNumerics", X, message="m"),
    raw("CheckNumericsV2", X, message="m"),
    raw("GuaranteeConst", X),
    raw("Print", X, [X], first_n=0),
    case("checks", checked, X),
    raw("IdentityN", [X, ints(2)]),
    raw("EnsureShape", X, shape=[None, 4]),
    raw("PlaceholderWithDefault", X, shape=[None, 4]),
    raw("ShapeN", [X, CUBE], out_type=tf.int64),
    raw("ZerosLike", WORDS),
    *(
        case("Const", lambda x, c=c: (x, tf.constant(c)), X)
        for c in (
            np.float16([1, 2]),
            np.uint16([9, 65535]),
            np.int8(-3),
            [True, False],
            np.uint64([2**63]),
            np.complex64([1j, 2]),
            np.zeros((0, 2)),
            texts("é", ""),
        )
    ),
    case("short Const", lambda x: x + v1.constant([1.0, 2.0], shape=[3, 4]), X),
    *(raw("Reshape", CUBE, s) for s in ([4, -1], i32(-1, 2, 2), i64(24))),
    raw("Reshape", np.zeros((2, 0), f32), i32(0, 5)),
    raw("ExpandDims", X, -1),
    raw("Squeeze", floats(1, 3, 1), axis=[-1]),
    raw("Squeeze", floats(1, 3, 1)),
    *(raw("Transpose", CUBE, p) for p in ([2, 0, 1], i32(1, 2, 0))),
    raw("ConjugateTranspose", X, [1, 0]),
    raw("Pack", [X, -X], axis=-2),
    *(raw("Unpack", CUBE, num=n, axis=a) for n, a in ((2, 0), (4, -1))),
    raw("ConcatV2", [np.int32([2**24 + 1]), np.int32([]), np.int32([-(2**31)])], 0),
    raw("Concat", 1, [X, X]),
    raw("Split", -1, CUBE, num_split=2),
    *(raw("SplitV", CUBE, s, 2, num_split=3) for s in ([1, -1, 0], i32(1, 2, 1))),
    *(raw("Tile", X, r) for r in ([2, 1], i32(0, 3))),
    raw("BroadcastTo", floats(3, 1), i32(2, 3, 4)),
    raw("BroadcastArgs", i32(3, 1), i32(2, 1, 0)),
    *(raw("Fill", i32(2, 3), v) for v in (1.5, np.int64(7), "text")),
    raw("Empty", i32(2, 3), dtype=tf.float32, init=True),
    *(
        raw("Range", *map(t, bounds))
        for t in (np.int32, np.int64, f32)
        for bounds in ((2, 11, 3), (5, -4, -2), (3, 3, 1))
    ),
    raw("Range", f32(0), f32(0.9), f32(0.3)),
    *(raw("LinSpace", f32(1), f32(-2), np.int32(n)) for n in (1, 7)),
    *(
        raw("Pad", x, p)
        for x in (X, ints(3, 4, dtype=np.int16))
        for p in ([[0, 1], [2, 0]], Fixed(np.int32([[1, 0], [0, 3]])))
    ),
    raw("PadV2", X, [[1, 1], [0, 2]], f32(7)),
    raw("PadV2", WORDS, [[1, 2]], "pad"),
    *(
        raw("MirrorPad", X, p, mode=m)
        for m in ("REFLECT", "SYMMETRIC")
        for p in ([[1, 0], [1, 1]], [[2, 0], [1, 3]], Fixed(np.int32([[2, 1], [0, 3]])))
    ),
    *(raw("ReverseV2", CUBE, a) for a in ([0, -1], i32(1))),
    raw("Reverse", CUBE, [True, False, True]),
    raw("ReverseSequence", CUBE, np.int32([2, 0]), seq_dim=1),
    raw("ReverseSequence", CUBE, np.int64([4, 1, 3]), seq_dim=2, batch_dim=1),
    *(raw("Roll", CUBE, s, [1, -1]) for s in ([-1, 9], i32(3, -5))),
    # Indexing
    *(raw("Slice", CUBE, *b) for b in (([0, 1, 1], [-1, 2, 0]), (i32(1, 0, 2), i32(1, -1, 2)))),
    raw("StridedSlice", CUBE, [9, 0, -1, 3], [0, 0, 0, 0], [-1, 1, 1, -2], **MASKS),
    raw("StridedSlice", CUBE, i32(9, 0, -2, 3), i32(0, 0, 0, 0), i32(-1, 1, 1, -2), **MASKS),
    case(
        "slices",
        lambda x, i: (x[..., i:], x[i, None, ::-1], x[:, -9::-1], x[i - 9 : i : 2]),
        CUBE,
        np.int32(1),
    ),
    raw("TensorStridedSliceUpdate", CUBE, [0, 2], [2, 0], [1, -1], floats(2, 2, 4)),
    raw("Gather", X, ints(2, 2, low=0, high=3)),
    *(
        raw("GatherV2", floats(2, 3, 4, 5), ints(2, 3, 2, low=0, high=3), a, batch_dims=d)
        for a, d in ((-1, 0), (1, 1), (3, 1), (2, -1))
    ),
    raw("GatherNd", CUBE, PLACES),
    *(
        raw("OneHot", np.int32([[0, -1], [2, 3]]), np.int32(3), 1.0, 0.0, axis=a)
        for a in (-1, 0, 1)
    ),
    raw("OneHot", np.uint8([1, 0]), 2, True, False),
    raw("ScatterNd", PLACES, floats(3, 4), [2, 3, 4]),
    *(raw(f"TensorScatter{n}", CUBE, PLACES, X) for n in ("Add", "Sub", "Max", "Min")),
    raw("TensorScatterUpdate", CUBE, batch(np.int32([[1], [0]])), -CUBE),
    *(raw("Where", x) for x in (CUBE > 0, ints(3, 4, low=0, high=2), np.float64([0, 1e-60]))),
    raw("InvertPermutation", np.int32([2, 0, 3, 1])),
    raw("UnravelIndex", np.int32([22, 0, 5]), [2, 3, 4]),
    raw("DynamicPartition", CUBE, np.int32([[0, 2, 2], [0, 0, 2]]), num_partitions=3),
    raw("DynamicStitch", [np.int32([2, 0]), np.int32([[1], [0]])], [floats(2, 4), floats(2, 1, 4)]),
    raw("ParallelDynamicStitch", [Const([2, 0]), Const(1)], [floats(2, 4), floats(4)]),
    raw("ConcatOffset", -1, [i32(2, 3), i32(2, 5), i32(2, 1)]),
    # Searching
    raw("TopKV2", f32([[1, 3, 3, 0, 2]]), np.int32(3)),
    raw("TopKV2", ints(2, 6), 2, index_type=tf.int64),
    *(raw("NthElement", X, 1, reverse=r) for r in (False, True)),
    raw(
        "InTopKV2",
        f32([[1, 3, 3], [2, 1, 0], [0, 1, 2], [np.nan, 1, 0]]),
        np.int32([2, 1, 5, 1]),
        1,
    ),
    *(
        raw(n, f32([[1, 2, 2, 2, 5]]), f32([[0, 1, 2, 3, 5, 9]]))
        for n in ("LowerBound", "UpperBound")
    ),
    raw("Bucketize", f32([-1, 0, 0.5, 1, 7]), boundaries=[0, 1, 2]),
    *(
        raw(n, x)
        for n in ("Unique", "UniqueWithCounts")
        for x in (ints(12, low=0, high=5), WORDS[[1, 0, 1]])
    ),
    *(
        raw(n, np.int32([[2, 1], [0, 0], [2, 1]]), [0], out_idx=tf.int64)
        for n in ("UniqueV2", "UniqueWithCountsV2")
    ),
    raw("ListDiff", np.int32([5, 1, 5, 3]), np.int32([3, 9])),
    *(
        raw(
            "DenseToDenseSetOperation",
            ints(2, 2, 4, low=0, high=5),
            ints(2, 2, 3, low=0, high=5),
            set_operation=o,
        )
        for o in ("a-b", "b-a", "intersection", "union")
    ),
    *(
        raw(
            "CTCGreedyDecoder",
            floats(9, 3, 3),
            np.int32([9, 4, 0]),
            merge_repeated=m,
            blank_index=k,
        )
        for m, k in ((True, -1), (False, 0))
    ),
    # Sparse and ragged
    raw("SparseToDense", batch(SPARSE), i64(3, 4), floats(3), f32(9)),
    raw("SparseToDense", np.int32([1, 3]), [5], 1, 0),
    raw("SparseReshape", SPARSE, i64(3, 4), i64(2, -1, 2)),
    raw("SparseReorder", np.int64([[2, 0], [0, 3], [0, 1]]), floats(3), i64(3, 4)),
    raw(
        "SparseBincount",
        np.int64([[0, 1], [0, 3], [2, 0]]),
        np.int32([1, 1, 5]),
        i64(3, 4),
        4,
        floats(3),
    ),
    raw(
        "SparseBincount",
        np.int64([[0], [3]]),
        np.int32([1, 1]),
        i64(4),
        2,
        floats(2),
        binary_output=True,
    ),
    raw("SparseMatMul", floats(3, 2), floats(3, 4), transpose_a=True, b_is_sparse=True),
    raw("InTopK", floats(4, 5), np.int32([0, 4, 2, 2]), k=2),
    case("oldest table", oldest_table, np.int64([[3, 4], [7, 7]])),
    raw("SparseFillEmptyRows", SPARSE, floats(3), i64(4, 4), f32(9)),
    *(
        raw(
            "SparseTensorDenseMatMul",
            SPARSE,
            floats(3),
            i64(4, 4),
            floats(4, 4),
            adjoint_a=a,
            adjoint_b=a,
        )
        for a in (False, True)
    ),
    raw("RaggedRange", np.int32([0, 5, 9]), np.int32([3, 5, 2]), np.int32([2, 1, -3])),
    raw("RaggedRange", f32(0), f32([1, 2.5]), f32(0.5)),
    raw("RaggedGather", [SPLITS], floats(5, 2), np.int32([2, 1, 0, 2]), OUTPUT_RAGGED_RANK=1),
    raw(
        "RaggedGather",
        [np.int64([0, 1, 3]), SPLITS],
        floats(5),
        np.int32([[1], [0]]),
        OUTPUT_RAGGED_RANK=3,
    ),
    raw("RaggedTensorToSparse", [np.int64([0, 1, 3]), SPLITS], floats(5, 2)),
    *(
        case(
            "ragged to dense",
            lambda v, s, shape=shape: ragged(v, s).to_tensor(7.0, shape=shape),
            batch(floats(5, 2)),
            SPLITS,
        )
        for shape in (None, [2, 4, 2], [None, 1, None])
    ),
    case(
        "row ids to dense",
        lambda v, r: tf.RaggedTensor.from_value_rowids(v, r, 4, validate=False).to_tensor(),
        floats(3),
        np.int64([0, 2, 2]),
    ),
    case("ragged map", map_rows, floats(5), SPLITS),
    # Strings and tables
    raw("StringJoin", [WORDS, Const("!"), WORDS], separator="-"),
    raw("ReduceJoin", np.stack([WORDS, WORDS[::-1]]), [0, 1], separator="|"),
    *(raw(n, WORDS) for n in ("StringLower", "StringUpper")),
    *(raw(n, SPECIAL_CASING, encoding="utf-8") for n in ("StringLower", "StringUpper")),
    raw("StringToNumber", texts("1.5", "-2e3", "inf")),
    raw("StringToNumber", texts("16777217", "-4"), out_type=tf.int32),
    *(raw("AsString", x) for x in (np.int64([-5, 2**53 + 1]), np.array([True, False]))),
    *(
        raw(
            "AsString",
            f32([0, -0.0, 0.125, -2.5, 0.9999999, 123456.79, 1e20, -3e38, np.inf, np.nan]),
            precision=p,
        )
        for p in (-1, 0, 2)
    ),
    *(
        raw("StringSplitV2", WORDS, s, maxsplit=m)
        for s, m in (("", -1), (",", -1), (",", 1), ("  ", -1))
    ),
    raw("StringSplit", WORDS, " ,"),
    raw("StaticRegexFullMatch", WORDS, pattern=r".*\pL"),
    raw("RegexFullMatch", WORDS, "H.*"),
    raw("StaticRegexReplace", WORDS, pattern="([lo])", rewrite=r"<\1>", options=CONTRIB),
    *(
        raw("StaticRegexReplace", texts("a.b,, c-d]", "", "é^\\.", "..."), pattern=old, rewrite=new)
        for old, new in [(r"[,-\.\]\\^]", ""), (r"\.", " . "), ("[a-c-]", "_"), (" ", "")]
    ),
    *(
        raw(
            "StringNGrams",
            texts(*"abcdéf")[: splits[-1]],
            np.array(splits, dtype),
            separator=" ",
            ngram_widths=widths,
            left_pad="",
            right_pad="",
            pad_width=0,
            preserve_short_sequences=False,
        )
        for splits, dtype, widths in [
            ([0, 1, 1, 4, 6], "int64", [2, 1, 3]),
            ([0, 2, 3], "int32", [4]),
            ([0, 0], "int64", [1, 2]),
        ]
    ),
    raw("RegexReplace", WORDS, ",", ";", replace_global=False, options=CONTRIB),
    raw("StringStrip", WORDS, options=CONTRIB),
    *(
        raw("GatherV2", np.stack([WORDS, WORDS[::-1]]), np.int32([1, 0, 1]), axis)
        for axis in (0, 1)
    ),
    case("words to ids", table([",", "", "z"], np.int64([4, 2**40, 1]), -1, tf.string), WORDS),
    case(
        "ids to words",
        table(np.int64([3, -2]), ["é", "b"], "?", tf.int64),
        ints(4, 5, dtype=np.int64),
    ),
    case("ids to floats", older_table, np.int64([3, 4, 7])),
]
