"""Hashes of strings, and crosses of features."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from modelport.core.errors import Refusal
from modelport.ir import INT64, STRING, UINT8, Builder, DataType, Val
from modelport.ir.types import INT64_MAX
from modelport.ops import bits, hashing, segments, strings
from modelport.ops.layout import with_rank
from modelport.sources.tensorflow.interpreter import op
from modelport.sources.tensorflow.ops.ragged import as_sparse, rows_and_columns, splits_of

_TYPES = ("sparse_types", "dense_types", "out_type", "internal_type")
_RAGGED_TYPES = (
    "ragged_values_types",
    "ragged_splits_types",
    "sparse_values_types",
    "out_values_type",
)

Feature = tuple[Val, Val]  # all its values, and how many each row has


@op("StringToHashBucketFast")
def fast_buckets(b: Builder, x: Val, *, num_buckets: int) -> Val:
    cast = x.producer
    if cast and cast.op_type == "Cast" and cast.inputs[0].dtype in (DataType.INT32, INT64):
        x = cast.inputs[0]  # standard operators can hash the digits of an integer
    return hashing.buckets(b, hashing.fingerprint(b, x), num_buckets)


@op("StringToHashBucketStrong")
def keyed_buckets(b: Builder, x: Val, *, num_buckets: int, key: Sequence[int]) -> Val:
    if len(key) != 2:
        raise Refusal("its key must be two numbers")
    return hashing.buckets(b, hashing.sip_hash(b, x, key), num_buckets)


@op("StringToHashBucket")
def old_buckets(b: Builder, x: Val, *, num_buckets: int) -> Val:
    return hashing.buckets(b, hashing.murmur_hash(b, x), num_buckets)


@op("Fingerprint")
def fingerprint(b: Builder, x: Val, method: Val) -> Val:
    if x.dtype != STRING or x.rank != 1 or method.require_const("its method") != "farmhash64":
        raise Refusal("only farmhash64 of a vector of texts is supported")
    return bits.view(b, hashing.fingerprint(b, x), UINT8)


@op("SparseCross", harmless=_TYPES)
def cross(
    b: Builder, *inputs: Val, N: int, hashed_output: bool, num_buckets: int, hash_key: int
) -> list[Val]:
    features = _sparse_and_dense(b, inputs, N)
    if not hashed_output:
        return as_sparse(b, *_joined_cross(b, features, "_X_"))
    return as_sparse(b, *_hashed_cross(b, features, num_buckets, hash_key))


@op("SparseCrossV2", harmless=_TYPES)
def cross_with_separator(b: Builder, *inputs: Val, N: int) -> list[Val]:
    separator = inputs[-1].require_const("its separator").item()
    return as_sparse(b, *_joined_cross(b, _sparse_and_dense(b, inputs[:-1], N), separator))


@op("RaggedCross", harmless=[*_RAGGED_TYPES, "dense_types"])
def ragged_cross(
    b: Builder,
    *inputs: Val,
    Nsparse: int,
    input_order: str,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    out_row_splits_type: DataType,
) -> list[Val]:
    """`input_order` has a letter for each feature: Ragged, Sparse or Dense."""
    count = input_order.count("R")
    pairs = zip(inputs[:count], map(b.vector, inputs[count : 2 * count]), strict=True)
    others = _sparse_and_dense(b, inputs[2 * count :], Nsparse)
    kinds = {
        "R": iter([(values, splits[1:] - splits[:-1]) for values, splits in pairs]),
        "S": iter(others[:Nsparse]),
        "D": iter(others[Nsparse:]),
    }
    features = [next(kinds[letter]) for letter in input_order]
    if hashed_output:
        values, counts = _hashed_cross(b, features, num_buckets, hash_key)
    else:
        values, counts = _joined_cross(b, features, "_X_")
    return [values, b.cast(splits_of(b, counts), out_row_splits_type)]


def _sparse_and_dense(b: Builder, inputs: Sequence[Val], count: int) -> list[Feature]:
    """From the indices, values and shapes of `count` sparse features, and then the dense ones."""
    features = []
    for indices, values, sizes in (inputs[index : 3 * count : count] for index in range(count)):
        rows = with_rank(b, indices, 2)[:, 0]
        ones = b.full(b.shape(rows), 1, INT64)
        features.append((values, segments.segment_reduce(b, ones, rows, sizes[0], "add")))
    dense = [with_rank(b, x, 2) for x in inputs[3 * count :]]
    return features + [(x, b.Expand(b.dim(x, 1), b.dim(x, 0))) for x in dense]


def _hashed_cross(b: Builder, features: Sequence[Feature], buckets: int, key: int) -> Feature:
    counts, hashes = _combinations(b, features, lambda x: hashing.feature_hash(b, x))
    return hashing.buckets(b, hashing.cross(b, hashes, key), buckets or INT64_MAX), counts


def _joined_cross(b: Builder, features: Sequence[Feature], separator: str) -> Feature:
    counts, texts = _combinations(b, features, lambda x: b.cast(x, STRING))
    return strings.join(b, texts, separator), counts


def _combinations(
    b: Builder, features: Sequence[Feature], prepare: Callable[[Val], Val]
) -> tuple[Val, list[Val]]:
    """How many combinations each row has, and each feature's value in all of them."""
    counts = reduce(b.Mul, [width for _, width in features])
    rows, number = rows_and_columns(b, splits_of(b, counts))
    chosen: list[Val] = []
    for x, width in reversed(features):
        choices = b.Gather(width, rows)
        places = b.Gather(splits_of(b, width), rows) + b.Mod(number, choices)
        chosen.insert(0, b.Gather(prepare(b.reshape(x, -1)), places))
        number = number / choices
    return counts, chosen
