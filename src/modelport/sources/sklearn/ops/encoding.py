"""Encoders of categories, labels and dicts."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, FLOAT, INT64, STRING, Array, Builder, Val
from modelport.sources.sklearn.steps import op, texts
from modelport.sources.sklearn.upgrades import release_behind, warning_joins_infrequent
from modelport.tabular import heads, text
from modelport.tabular.encoders import SEPARATOR, find_gaps, from_map, lookup, one_hot
from modelport.tabular.missing import is_missing
from modelport.tabular.numerics import fail_where, scattered
from modelport.tabular.retyping import allow_gaps
from modelport.tabular.table import Table

_UNKNOWN = -1


def _grouped(model: Any, index: int) -> Array:
    """The code of each category, of which the infrequent ones share the last."""
    groups = model._default_to_infrequent_mappings[index] if model._infrequent_enabled else None
    return np.arange(len(model.categories_[index])) if groups is None else np.asarray(groups)


def _codes(
    b: Builder, model: Any, table: Table, index: int, codes: Any = None, unknown: int = _UNKNOWN
) -> Val:
    x = table.column(b, index)
    if any(map(is_missing, model.categories_[index][-2:])):
        allow_gaps(x)
    x = b.cast(x, DOUBLE) if x.dtype == FLOAT else x  # 0.1 in float32 is not the category 0.1
    try:
        found = lookup(b, x, model.categories_[index], codes, unknown)
    except Refusal as refusal:
        raise Refusal(f"in {table.title(index)}, {refusal}") from refusal
    is_strict = getattr(model, "handle_unknown", None) == "error"
    return fail_where(b, found, found < 0, "unknown_category") if is_strict else found


@op("OneHotEncoder")
def one_hot_encoder(b: Builder, model: Any, *, table: Table) -> Table:
    blocks, dropped = [], model._drop_idx_after_grouping
    joining = ["infrequent_if_exist"] + ["warn"] * warning_joins_infrequent(release_behind(model))
    for index in range(len(model.categories_)):
        groups = _grouped(model, index)
        has_rest = model._infrequent_enabled and model._infrequent_indices[index] is not None
        joins_rest = has_rest and model.handle_unknown in joining
        codes = _codes(
            b, model, table, index, groups, int(groups.max()) if joins_rest else _UNKNOWN
        )
        wanted = [c for c in range(groups.max() + 1) if dropped is None or c != dropped[index]]
        blocks += [one_hot(b, codes, wanted, model.dtype)] if wanted else []
    return Table(blocks, is_sparse=model.sparse_output)


@op("OrdinalEncoder")
def ordinal_encoder(b: Builder, model: Any, *, table: Table) -> Table:
    blocks = []
    for index, categories in enumerate(model.categories_):
        values, groups = np.zeros(len(categories) + 1, model.dtype), _grouped(model, index)
        values[: len(groups)] = groups
        if index in model._missing_indices:
            values[model._missing_indices[index]] = model.encoded_missing_value
        if model.handle_unknown == "use_encoded_value":
            values[_UNKNOWN] = model.unknown_value
        blocks.append(b.Gather(values, _codes(b, model, table, index)))
    return Table(blocks)


@op("TargetEncoder")
def target_encoder(b: Builder, model: Any, *, table: Table) -> Table:
    width, blocks = np.size(model.target_mean_), []
    for index in range(len(model.categories_)):
        known = np.column_stack(model.encodings_[index * width : (index + 1) * width])
        values = np.vstack([known, np.ravel(model.target_mean_)]).astype(float)
        blocks.append(b.Gather(values, heads.flat(b, _codes(b, model, table, index))))
    return Table(blocks)


@op("LabelEncoder")
def label_encoder(b: Builder, model: Any, *, table: Table) -> Table:
    codes = lookup(b, table.column(b, 0), model.classes_)
    return Table([fail_where(b, codes, codes < 0, "unknown_label")])


@op("LabelBinarizer")
def label_binarizer(b: Builder, model: Any, *, table: Table) -> Table:
    if model.y_type_.startswith("multilabel"):
        is_set = ~b.Equal(table.matrix(b), 0)
    else:
        count = len(model.classes_)
        wanted = np.arange(count) if count > 2 else np.array([1])
        is_set = b.Equal(lookup(b, table.column(b, 0), model.classes_), wanted)
    return Table([b.Where(is_set, model.pos_label, model.neg_label)], is_sparse=model.sparse_output)


@op("MultiLabelBinarizer")
def multi_label_binarizer(b: Builder, model: Any, *, table: Table) -> Table:
    """A row lists its labels, and is padded with anything that is no class."""
    codes = lookup(b, b.concat(table.blocks, 1), model.classes_)
    counts = scattered(b, b.Max(codes, 0), b.cast(codes > _UNKNOWN, INT64), len(model.classes_))
    return Table([b.Min(counts, 1)], is_sparse=model.sparse_output)


@op("DictVectorizer")
def dict_vectorizer(b: Builder, model: Any, *, table: Table) -> Table:
    names = model.feature_names_
    if table.is_map:
        if any(model.separator in str(name) for name in names):
            b.note(f"A map holds only numbers: give a text as the key 'name{model.separator}text'.")
        table.blocks[0].value.metadata_props[SEPARATOR] = model.separator
        return Table(
            [b.cast(from_map(b, table.blocks[0], names), model.dtype)], is_sparse=model.sparse
        )
    if table.names is None:
        raise Refusal("it takes dicts, or named columns")
    # With a DataFrame as the sample, each key of the dicts is an input.
    places, values = [], []
    for index, key in enumerate(table.names):
        column, prefix = table.column(b, index), f"{key}{model.separator}"
        if column.dtype == STRING:
            own = {n[len(prefix) :]: i for i, n in enumerate(names) if str(n).startswith(prefix)}
            found = lookup(b, column, list(own), own.values())
            places.append(b.Max(found, 0))
            values.append(b.cast(found > _UNKNOWN, DOUBLE))
        elif key in model.vocabulary_:
            places.append(b.full(b.shape(column), model.vocabulary_[key], INT64))
            values.append(b.cast(column, DOUBLE))
    if not places:
        raise Refusal("it knows none of the sample's columns")
    y = scattered(b, b.concat(places, 1), b.concat(values, 1), len(names))
    return Table([b.cast(y, model.dtype)], is_sparse=model.sparse)


@op("FeatureHasher")
def feature_hasher(b: Builder, model: Any, *, table: Table) -> Table:
    if model.input_type != "string" or table.is_map or table.dtype != STRING:
        raise Refusal(
            "no ONNX operator can list the keys of a map, so it converts only with "
            "input_type='string', from a matrix of strings"
        )
    # It hashes "" like any text, and takes no gaps, so those pad short rows.
    is_padding = b.concat([find_gaps(b, x, [np.nan, None]) for x in table.blocks], 1)
    terms = b.concat(texts(b, table), 1)
    counts = text.hash_terms(b, terms, is_padding, model.n_features, signed=model.alternate_sign)
    return Table([b.cast(counts, model.dtype)], is_sparse=True, stores_zeros=model.alternate_sign)
