"""The operators of `ai.onnx.ml` that prepare features."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.ir import FLOAT, INT64, STRING, Array, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ir.schemas import ML
from modelport.ops.lookup import label_table, search
from modelport.tabular.numerics import nonzero, row_max, row_sum

rules = Rules()
LOOKUPS = ("CategoryMapper", "LabelEncoder", "OneHotEncoder")


def as_matrix(b: Builder, x: Val) -> Val:
    """To these operators, a vector is one row."""
    return b.unsqueeze(x, [0]) if x.rank == 1 else x


@rules.on(f"{ML}::LabelEncoder")
def label_encoder(b: Builder, node: Node) -> Val:
    [x], attrs = node.inputs, node.attrs
    if "classes_strings" in attrs:
        names = np.array(attrs["classes_strings"], object)
        return _mapped(b, node, np.arange(len(names)), names)
    return search(b, x, *label_table(attrs))


@rules.on(f"{ML}::CategoryMapper")
def category_mapper(b: Builder, node: Node) -> Val:
    numbers, names = node.attrs["cats_int64s"], node.attrs["cats_strings"]
    return _mapped(b, node, np.array(numbers, np.int64), np.array(names, object))


def _mapped(b: Builder, node: Node, numbers: Array, names: Array) -> Val:
    """From names to numbers or back, whichever the input is. Of two equal keys, the last counts."""
    [x], attrs = node.inputs, node.attrs
    numbers, names = numbers[::-1], names[::-1]
    if x.dtype == STRING:
        return search(b, x, names, numbers, np.array([attrs.get("default_int64", -1)], np.int64))
    return search(b, x, numbers, names, np.array([attrs.get("default_string", "_Unused")], object))


@rules.on(f"{ML}::OneHotEncoder")
def one_hot_encoder(b: Builder, node: Node) -> Val:
    [x] = node.inputs
    if x.dtype == STRING:
        categories = np.array(node.attrs["cats_strings"], object)
    else:
        x, categories = b.cast(x, INT64), np.array(node.attrs["cats_int64s"], np.int64)
    is_hot = b.Equal(b.unsqueeze(x, [-1]), categories)
    last = {category: place for place, category in enumerate(categories.tolist())}
    if len(last) < len(categories):  # of two equal categories, the last counts
        is_hot = b.And(is_hot, np.isin(np.arange(len(categories)), list(last.values())))
    y = b.cast(is_hot, FLOAT)
    if node.attrs.get("zeros", 1):
        return y
    # An unknown category fails the run, with an index that is out of range.
    return y + b.Gather(b.const([0], FLOAT), b.cast(row_sum(b, y) < 1, INT64))


@rules.on(f"{ML}::Scaler")
def scaler(b: Builder, node: Node) -> Val:
    [x] = node.inputs
    x = x if x.dtype.is_floating_point() else b.cast(x, FLOAT)
    offset, scale = (_floats(b, node.attrs[name], x) for name in ("offset", "scale"))
    return b.cast((x - offset) * scale, FLOAT)


def _floats(b: Builder, attribute: Any, like: Val) -> Val:
    return b.const(np.array(attribute, np.float32), like.dtype)


@rules.on(f"{ML}::Normalizer")
def normalizer(b: Builder, node: Node) -> Val:
    x, norm = b.cast(node.inputs[0], FLOAT), node.attrs.get("norm", "MAX")
    if norm == "L2":
        return x / nonzero(b, b.Sqrt(row_sum(b, x * x)))
    return x / nonzero(b, row_max(b, x) if norm == "MAX" else row_sum(b, b.Abs(x)))


@rules.on(f"{ML}::Binarizer")
def binarizer(b: Builder, node: Node) -> Val:
    [x] = node.inputs
    return b.cast(b.cast(x, FLOAT) > node.attrs.get("threshold", 0.0), x.dtype)


@rules.on(f"{ML}::Imputer")
def imputer(b: Builder, node: Node) -> Val:
    [x], attrs = node.inputs, node.attrs
    kind = "float" if x.dtype.is_floating_point() else "int64"
    marker = attrs.get(f"replaced_value_{kind}", 0)
    fills = attrs[f"imputed_value_{kind}s"]
    is_missing = b.IsNaN(x) if marker != marker else b.Equal(x, b.const(marker, x.dtype))
    return b.Where(is_missing, b.const(fills, x.dtype), x)


@rules.on(f"{ML}::ArrayFeatureExtractor")
def array_feature_extractor(b: Builder, node: Node) -> Val:
    x, indices = node.inputs
    return b.Gather(as_matrix(b, x), b.vector(indices), axis=-1)


@rules.on(f"{ML}::FeatureVectorizer")
def feature_vectorizer(b: Builder, node: Node) -> Val:
    parts = []
    for x, width in zip(node.inputs, node.attrs["inputdimensions"], strict=True):
        x = b.cast(as_matrix(b, x), FLOAT)
        x = x if x.rank == 2 else b.Flatten(x, axis=1)
        parts.append(b.pad(x, [0, 0], [0, width - x.size(1)]))
    return b.concat(parts, 1)
