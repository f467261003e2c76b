"""Hashes, lengths, substrings and crosses."""

import numpy as np
import tensorflow as tf

from tests.sources.tensorflow.harness import batch, case, ints, raw, texts

_LETTERS = np.array([*"ab \n\0\x7f\x80é\u07ff\u0800€\uffff\U00010000😀\U0010ffff"], object)
_RANDOM = np.random.default_rng(0)
EVERY_LENGTH = texts(
    *("".join(map(chr, _RANDOM.integers(1, 128, size))) for size in range(200)),
    *("".join(_RANDOM.choice(_LETTERS, size)) for size in range(100)),
).reshape(2, -1)
WORDS = texts("größe", "a😀b€", "seventeen letters")
SPARSE = texts("a", "", "é", "", "", "", "long " * 9, "b", "c").reshape(3, 3)
CODE_POINTS = np.int32(
    [65, 0x7F, 0x80, 0x7FF, 0x800, 0xD800, 0xFDD0, 0xFFFF, 0x10000, 0x10FFFF, 0x110000, -1, 66]
)
MANY = 2**63 - 1


def _crossed(cross):
    def build(words, numbers):
        result = cross([tf.sparse.from_dense(words), numbers, tf.sparse.from_dense(numbers)])
        return result.indices, result.values, result.dense_shape

    return build


def _hashed_byte_pairs(x):
    pairs = tf.strings.ngrams(tf.strings.bytes_split(x), 2)
    return tf.strings.to_hash_bucket_fast(pairs.to_tensor(), 5000)


def _with_unknown_words(x):
    words = tf.lookup.KeyValueTensorInitializer(["größe", "b"], np.int64([0, 1]))
    table = tf.lookup.StaticVocabularyTable(words, num_oov_buckets=7)
    return table.lookup(x), table.size()


def _parts(build):
    return lambda *inputs: tf.nest.flatten(build(*inputs), expand_composites=True)


def _ragged_crosses(words, numbers):
    features = [
        numbers,
        tf.RaggedTensor.from_tensor(words, padding=""),
        tf.sparse.from_dense(numbers),
    ]
    return tf.ragged.cross(features), tf.ragged.cross_hashed(features, 99)


def _sparse_arithmetic(x):
    one, other = tf.sparse.from_dense(x), tf.sparse.from_dense(x[::-1] * -1)
    return [
        tf.sparse.slice(one, [1, 1], [9, 2]),
        tf.sparse.split(one, 3, -1),
        tf.sparse.concat(1, [one, other, one]),
        tf.sparse.add(one, other, 0.5),
        tf.sparse.add(one, x),
        one * x[0],
        one / (x[:, :1] + 9),
        tf.raw_ops.SparseDenseCwiseAdd(
            sp_indices=one.indices, sp_values=one.values, sp_shape=one.dense_shape, dense=x
        ),
        tf.sparse.reduce_sum(one, -1),
        tf.sparse.reduce_max(one, 0, keepdims=True),
        tf.sparse.reduce_max(one),
        tf.sparse.softmax(one),
    ]


def _n_grams(widths, pad_width, preserves):
    pads = {"separator": "|", "left_pad": "<", "right_pad": ">", "pad_width": pad_width}
    words, splits = texts(*"abcdefg"), np.int64([0, 4, 4, 5, 7])
    settings = {"ngram_widths": widths, "preserve_short_sequences": preserves}
    return raw("StringNGrams", words, splits, **pads, **settings)


COUNTED = np.int32([[3, 0, 3, 9], [1, 1, 1, 0]])
CASES = [
    _n_grams([1, 3], -1, False),
    _n_grams([4, 2], 1, False),
    _n_grams([3], 0, True),
    _n_grams([5], 1, True),
    raw("Fingerprint", WORDS, "farmhash64"),
    raw("AsString", np.int64([0, -7, 42, -1234, 99999, -(2**63)]), width=4, fill="0"),
    raw("AsString", np.int32([0, -7, 1000]), width=3),
    raw("StringSplit", texts(",a, b,", "", " ", "c"), ", ", skip_empty=False),
    raw("UnsortedSegmentJoin", SPARSE, np.int32([2, 0, 2]), 4, separator="+"),
    raw("DenseCountSparseOutput", COUNTED, [], binary_output=True, minlength=12),
    raw(
        "DenseCountSparseOutput", COUNTED, np.float32(COUNTED - 1), binary_output=False, maxlength=4
    ),
    raw("DenseCountSparseOutput", COUNTED[0], np.int64([]), binary_output=False),
    case("ragged crosses", _parts(_ragged_crosses), batch(SPARSE), batch(ints(3, 2))),
    case(
        "sparse arithmetic",
        _parts(_sparse_arithmetic),
        batch(np.float32([[0, -2, 0, 5], [0, 0, 0, 0], [3, -2, 0, 1]])),
    ),
    raw("StringToHashBucketFast", EVERY_LENGTH, num_buckets=MANY),
    raw("StringToHashBucketStrong", EVERY_LENGTH, num_buckets=MANY, key=[7, -(2**62)]),
    raw("StringToHashBucket", EVERY_LENGTH, num_buckets=MANY),
    raw("StringToHashBucket", WORDS[:0], num_buckets=5),
    raw("StringLength", EVERY_LENGTH),
    raw("StringLength", EVERY_LENGTH, unit="UTF8_CHAR"),
    raw("StringLength", texts("", "")),
    raw("Substr", WORDS, np.int32([2, -4, 17]), np.int32([4, -1, 2])),
    raw("Substr", WORDS, np.int64([[1], [-3]]), np.int64([[2], [9]]), unit="UTF8_CHAR"),
    raw("UnicodeDecodeWithOffsets", EVERY_LENGTH[1, 40:70], input_encoding="UTF-8"),
    raw(
        "UnicodeDecode", texts("a\tb", ""), input_encoding="UTF-8", replace_control_characters=True
    ),
    *(
        raw(
            "UnicodeEncode", CODE_POINTS, np.int64([0, 2, 2, 13]), output_encoding="UTF-8", errors=e
        )
        for e in ("replace", "ignore")
    ),
    case("hashed integers", lambda x: tf.strings.to_hash_bucket_fast(tf.as_string(x), 99), ints(9)),
    case("hashed byte pairs", _hashed_byte_pairs, WORDS),
    case("hashed byte pairs of ASCII", _hashed_byte_pairs, EVERY_LENGTH[0, :9]),
    case("buckets for unknown words", _with_unknown_words, WORDS),
    case("hashed cross", _crossed(tf.sparse.cross_hashed), batch(SPARSE), batch(ints(3, 2))),
    case("joined cross", _crossed(tf.sparse.cross), batch(SPARSE), batch(ints(3, 2))),
]
