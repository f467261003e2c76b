"""Preprocessing of categories: lookup, hashing, binning and encoding."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import FLOAT, INT32, INT64, STRING, Builder, DataType, Val
from modelport.ops.assertion import unless
from modelport.ops.hashing import buckets, cross, feature_hash, fingerprint, sip_hash
from modelport.ops.lookup import find, lookup
from modelport.ops.reduction import any_
from modelport.ops.searching import bucketize
from modelport.sources.keras.context import Context, keras_type, op
from modelport.sources.keras.parts import policy

_MODES = {"binary": "multi_hot", "tf-idf": "tf_idf"}


def encode(
    b: Builder, ids: Val, mode: str, depth: int, dtype: DataType, weights: Val | None = None
) -> Val:
    """Indices as they are, one-hot, or counted along the last axis. Negative ones count nowhere."""
    mode, ids = _MODES.get(mode, mode), b.cast(ids, INT64)
    if mode == "int":
        return b.cast(ids, dtype)
    if mode == "one_hot":
        has_axis = ids.rank > 1 and ids.dims[-1] == 1
        return b.cast(b.Equal(ids if has_axis else b.unsqueeze(ids, [-1]), b.arange(depth)), dtype)
    if mode not in ("multi_hot", "count", "tf_idf") or ids.rank > 2:
        raise Refusal(f"the output mode {quoted(mode)} is not supported at rank {ids.rank}")
    ones = b.cast((ids >= 0) & (ids < depth), FLOAT)
    ones = ones if weights is None else ones * b.cast(weights, FLOAT)
    zeros = b.full([b.shape(ids, 0, -1), depth], 0, FLOAT)
    counts = b.ScatterElements(zeros, b.Clip(ids, 0, depth - 1), ones, axis=-1, reduction="add")
    return b.cast(b.Min(counts, 1) if mode == "multi_hot" else counts, dtype)


def _dense(b: Builder, sparse: bool) -> None:
    if sparse:
        b.note("Sparse results of preprocessing layers are now dense.")


def _output_type(layer: Context) -> DataType:
    return keras_type((policy(layer.source) or "float32").removeprefix("mixed_"))


@op("CategoryEncoding")
def category_encoding(
    b: Builder,
    x: Val,
    count_weights: Val | None = None,
    *,
    layer: Context,
    num_tokens: int,
    output_mode: str = "multi_hot",
    sparse: bool = False,
) -> Val:
    _dense(b, sparse)
    is_wide = layer.version >= (3, 0) and (policy(layer.source) or "").startswith("mixed_")
    dtype = FLOAT if is_wide else _output_type(layer)
    return encode(b, x, output_mode, num_tokens, dtype, count_weights)


@op("Discretization", harmless=["num_bins", "epsilon"])
def discretization(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    bin_boundaries: list[float] | None,
    output_mode: str = "int",
    sparse: bool = False,
) -> Val:
    if bin_boundaries is None:
        raise Refusal("its file does not hold the boundaries of its bins")
    _dense(b, sparse)
    bins = bucketize(b, x, bin_boundaries)
    is_narrow = output_mode == "int" and layer.version >= (3, 12)
    dtype = INT32 if is_narrow else _binned_type(layer, output_mode)
    return encode(b, bins, output_mode, len(bin_boundaries) + 1, dtype)


def _binned_type(layer: Context, mode: str) -> DataType:
    dtype = _output_type(layer)
    return INT64 if mode == "int" and dtype.is_floating_point() else dtype


def _hashed(b: Builder, x: Val, count: int, salt: Any) -> Val:
    x = x if x.dtype == STRING else b.cast(x, INT64)
    if salt is None:
        return buckets(b, fingerprint(b, x), count)
    return buckets(b, sip_hash(b, x, [salt, salt] if isinstance(salt, int) else salt), count)


def _equal(b: Builder, x: Val, value: Any) -> Val:
    return b.Equal(x, b.const(value, x.dtype))


@op("Hashing")
def hashing(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    num_bins: int,
    salt: Any = None,
    mask_value: Any = None,
    output_mode: str = "int",
    sparse: bool = False,
) -> Val:
    _dense(b, sparse)
    has_mask = mask_value is not None and num_bins > 1
    bins = _hashed(b, x, num_bins - has_mask, salt)
    bins = b.Where(_equal(b, x, mask_value), 0, bins + 1) if has_mask else bins
    return encode(b, bins, output_mode, num_bins, _binned_type(layer, output_mode))


@op("HashedCrossing")
def hashed_crossing(
    b: Builder,
    *inputs: Val,
    layer: Context,
    num_bins: int,
    output_mode: str = "int",
    sparse: bool = False,
) -> Val:
    _dense(b, sparse)
    bins = buckets(b, cross(b, [feature_hash(b, x) for x in inputs]), num_bins)
    return encode(b, bins, output_mode, num_bins, _output_type(layer))


def terms_of(layer: Context, given: Any, special: list[Any]) -> list[Any]:
    """The vocabulary without the mask and out-of-vocabulary tokens that may lead it."""
    if isinstance(given, str):
        raise Refusal(f"its vocabulary is the file {quoted(given)}. Give the layer the list itself")
    terms = layer.source.vocabulary if given is None else list(given)
    if terms is None:
        raise Refusal("its vocabulary is not in the file. Save the model as .keras")
    leading = [str(term) for term in terms[: len(special)]]
    terms = terms[len(special) :] if leading == list(map(str, special)) else terms
    return terms[:-1] if terms[-1:] == [""] and given is None and "" in special else terms


def weigh(b: Builder, counts: Val, layer: Context, given: Any, known: int, special: int) -> Val:
    """Counts times the inverse document frequencies."""
    if given is None:
        return counts * layer.weight("idf_weights", FLOAT)
    weights = np.asarray(given, np.float32)
    front = np.full(special if len(weights) == known else 0, weights.mean())
    back = np.zeros(counts.size(-1) - len(front) - len(weights))
    weights = np.concatenate([front, weights, back]).astype(np.float32)
    return counts * b.buffer(b.scoped("idf_weights"), weights)


@op(
    "StringLookup",
    "IntegerLookup",
    harmless=["vocabulary_size", "vocabulary_dtype", "has_input_vocabulary"],
)
def index_lookup(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    op_type: str,
    oov_token: Any,
    vocabulary: Any = None,
    mask_token: Any = None,
    num_oov_indices: int = 1,
    max_tokens: int | None = None,
    invert: bool = False,
    output_mode: str = "int",
    pad_to_max_tokens: bool = False,
    idf_weights: Any = None,
    sparse: bool = False,
    oov_method: str = "floormod",
    salt: Any = None,
    encoding: str | None = "utf-8",
) -> Val:
    if (encoding or "utf-8").lower() not in ("utf-8", "utf8"):
        raise Refusal("ONNX strings are UTF-8")
    _dense(b, sparse)
    mode, is_text = _MODES.get(output_mode, output_mode), op_type == "StringLookup"
    has_mask = mask_token is not None and mode == "int"
    special = [mask_token] * has_mask + [oov_token] * num_oov_indices
    terms = terms_of(layer, vocabulary, special)
    keys = (
        np.array([str(t) for t in terms], object)
        if is_text
        else np.array([int(t) for t in terms], np.int64)
    )
    places = np.arange(len(special), len(special) + len(keys))
    if mask_token is not None and (has_mask or not invert):
        keys = np.append(keys, np.array([mask_token], keys.dtype))
        places = np.append(places, 0 if has_mask else -1)
    if invert:
        default = b.const(oov_token, STRING if is_text else INT64)
        return lookup(b, b.cast(x, INT64), places, keys, default)
    if num_oov_indices == 0:  # Keras raises an error for an unknown term
        ids = find(b, x, keys, places, -2)
        ids = unless(b, any_(b, b.Equal(ids, -2), None), ids)
    elif num_oov_indices == 1:
        ids = find(b, x, keys, places, int(has_mask))
    else:
        if is_text or oov_method == "farmhash":
            unknown = _hashed(b, x, num_oov_indices, salt)
        else:
            unknown = b.Mod(b.cast(x, INT64), num_oov_indices)
        ids = find(b, x, keys, places, -2)
        ids = b.Where(b.Equal(ids, -2), unknown + int(has_mask), ids)
    depth = max_tokens if pad_to_max_tokens and max_tokens else len(special) + len(terms)
    is_whole = mode == "int" or (layer.version >= (3, 0) and mode != "tf_idf")
    y = encode(b, ids, mode, depth, INT64 if is_whole else FLOAT)
    return weigh(b, y, layer, idf_weights, len(terms), len(special)) if mode == "tf_idf" else y
