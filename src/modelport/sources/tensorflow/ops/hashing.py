"""Hashes of strings, and crosses of features."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from modelport.core.errors import Refusal
from modelport.ir import INT64, STRING, Builder, DataType, Val
from modelport.ir.types import INT64_MAX
from modelport.ops import hashing, segments, strings
from modelport.ops.layout import with_rank
from modelport.sources.tensorflow.interpreter import op
from modelport.sources.tensorflow.ops.ragged import as_sparse, rows_and_columns, splits_of

_TYPES = ("sparse_types", "dense_types", "out_type", "internal_type")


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


@op("SparseCross", harmless=_TYPES)
def cross(
    b: Builder, *inputs: Val, N: int, hashed_output: bool, num_buckets: int, hash_key: int
) -> list[Val]:
    if not hashed_output:
        return _joined_cross(b, inputs, N, "_X_")
    counts, features = _combinations(b, inputs, N, lambda x: hashing.feature_hash(b, x))
    hashes = hashing.cross(b, features, hash_key)
    return as_sparse(b, hashing.buckets(b, hashes, num_buckets or INT64_MAX), counts)


@op("SparseCrossV2", harmless=_TYPES)
def cross_with_separator(b: Builder, *inputs: Val, N: int) -> list[Val]:
    return _joined_cross(b, inputs[:-1], N, inputs[-1].require_const("its separator").item())


def _joined_cross(b: Builder, inputs: Sequence[Val], count: int, separator: str) -> list[Val]:
    counts, features = _combinations(b, inputs, count, lambda x: b.cast(x, STRING))
    return as_sparse(b, strings.join(b, features, separator), counts)


def _combinations(
    b: Builder, inputs: Sequence[Val], count: int, prepare: Callable[[Val], Val]
) -> tuple[Val, list[Val]]:
    """How many combinations each row has, and each feature's value in all of them.

    The inputs are the indices, values and shapes of `count` sparse features, then the dense ones.
    """
    indices, values = inputs[:count], list(inputs[count : 2 * count])
    dense = [with_rank(b, x, 2) for x in inputs[3 * count :]]
    batch = inputs[2 * count][:1] if count else b.dim(dense[0], 0)
    owners = [with_rank(b, x, 2)[:, 0] for x in indices]
    widths = [
        segments.segment_reduce(b, b.full(b.shape(x), 1, INT64), x, b.scalar(batch), "add")
        for x in owners
    ]
    widths += [b.Expand(b.dim(x, 1), batch) for x in dense]
    counts = reduce(b.Mul, widths)
    rows, number = rows_and_columns(b, splits_of(b, counts))
    features: list[Val] = []
    for x, width in reversed(list(zip([*values, *dense], widths, strict=True))):
        choices = b.Gather(width, rows)
        places = b.Gather(splits_of(b, width), rows) + b.Mod(number, choices)
        features.insert(0, b.Gather(prepare(b.reshape(x, -1)), places))
        number = number / choices
    return counts, features
