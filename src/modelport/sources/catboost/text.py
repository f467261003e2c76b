"""Parses CatBoost's JSON format."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from modelport.ir import Array
from modelport.sources.catboost import calcers, document
from modelport.sources.catboost.document import Counts, Document, Feature, Projection, Tree
from modelport.tabular.predictor import output_count


def parse(text: str) -> Document:
    model = json.loads(text)
    features = model["features_info"]
    if features.get("estimated_features"):
        raise calcers.unsupported("text or embedding features in a JSON file")
    if "oblivious_trees" in model:
        trees = [_oblivious(tree) for tree in model["oblivious_trees"]]
    else:
        trees = [_uneven(tree) for tree in model["trees"]]
    dimension = output_count(trees[0].values.shape[1] if trees else 1)
    scale, bias = model.get("scale_and_bias", (1, 0))
    categoricals = features.get("categorical_features", ())
    tables = {name: _counts(table) for name, table in model.get("ctr_data", {}).items()}
    return Document(
        floats=[_feature(entry) for entry in features.get("float_features", ())],
        categoricals=[_feature(entry) for entry in categoricals],
        one_hots=[(c["feature_index"], c["values"]) for c in categoricals if c.get("values")],
        statistics=[_statistic(entry, tables) for entry in features.get("ctrs", ())],
        trees=trees,
        scale=float(scale),
        bias=np.broadcast_to(_numbers(0 if bias == [] else bias, "bias"), dimension),
        info=model.get("model_info", {}),
        spellings=[entry["value"] for entry in features.get("cat_features_hash", ())],
    )


def _numbers(values: Any, what: str, dtype: Any = float) -> Array:
    numbers = np.array(values, dtype)
    if np.isnan(numbers).any():  # NumPy makes NaN of a null
        raise ValueError(f"a {what} is no number")
    return numbers


def _feature(entry: Any) -> Feature:
    return Feature(
        int(entry["flat_feature_index"]),
        str(entry.get("feature_id", entry.get("feature_name", ""))),
        _numbers(entry.get("borders") or (), "border", np.float32),
        entry.get("has_nans") and entry["nan_value_treatment"] == "AsTrue",
    )


def _counts(table: Any) -> Counts:
    cells = np.array(table["hash_map"], object).reshape(-1, table["hash_stride"])
    keys = np.array([int(key) for key in cells[:, 0]], np.uint64)
    used = keys != document.EMPTY_BUCKET
    return Counts(keys[used], _numbers(cells[used, 1:], "count"), table["counter_denominator"])


def _statistic(entry: Any, tables: dict[str, Counts]) -> document.Statistic:
    def elements(kind: str) -> list[Any]:
        return [item for item in entry["elements"] if item["combination_element"] == kind]

    projection = Projection(
        tuple(item["cat_feature_index"] for item in elements("cat_feature_value")),
        tuple(
            (item["float_feature_index"], float(item["border"]))
            for item in elements("float_feature")
        ),
        tuple((e["cat_feature_index"], e["value"]) for e in elements("cat_feature_exact_value")),
    )
    return document.Statistic(
        projection,
        entry["ctr_type"],
        tables[entry["identifier"]],
        entry["target_border_idx"],
        (float(entry["prior_numerator"]), float(entry["prior_denomerator"])),
        float(entry["shift"]),
        float(entry["scale"]),
        _numbers(entry["borders"], "border", np.float32),
    )


def _oblivious(tree: Any) -> Tree:
    splits = np.array([split["split_index"] for split in tree["splits"] or ()], np.int64)
    leaves = 2 ** min(len(splits), document.MAX_DEPTH)
    return document.oblivious(splits, _numbers(tree["leaf_values"], "leaf").reshape(leaves, -1))


def _uneven(root: Any) -> Tree:
    nodes, left = [root], []
    for node in nodes:
        left.append(len(nodes) if "split" in node else -1)
        nodes += [node["left"], node["right"]] if "split" in node else []
    zeros = np.zeros(np.size(nodes[-1]["value"]))
    return Tree(
        np.array([node["split"]["split_index"] if "split" in node else 0 for node in nodes]),
        np.array(left),
        np.array(left) + 1,
        np.array(
            [
                zeros if "split" in node else zeros + _numbers(node["value"], "leaf")
                for node in nodes
            ]
        ),
    )
