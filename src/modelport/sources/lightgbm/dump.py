"""Reads the JSON of `dump_model` into the fields of LightGBM's text format."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from modelport.sources.lightgbm.document import Document
from modelport.sources.lightgbm.trees import CATEGORICAL, DEFAULT_LEFT

_MISSING_TYPES = {"None": 0, "Zero": 1, "NaN": 2}
_TESTS = {"<=": 0, "==": CATEGORICAL}
_INFINITE = 1e300  # what the dump writes for an infinite threshold


def parse(text: str) -> Document:
    model = json.loads(text)
    keys = ("version", "num_class", "num_tree_per_iteration", "max_feature_idx", "objective")
    header = {key: str(model[key]) for key in keys if key in model}
    names, infos = model["feature_names"], model.get("feature_infos", {})
    header["feature_names"] = _line(name.replace(" ", "_") for name in names)
    header["feature_infos"] = _line(_info(infos.get(name)) for name in names)
    if model.get("average_output"):
        header["average_output"] = ""
    trees = [_tree(tree["tree_structure"]) for tree in model["tree_info"]]
    return Document(header, trees, [], model.get("pandas_categorical") or [])


def _line(values: Iterable[Any]) -> str:
    return " ".join(map(str, values))


def _info(info: Any) -> str:
    if info is None:
        return "none"
    return ":".join(map(str, info["values"])) or f"[{info['min_value']}:{info['max_value']}]"


def _tree(root: Any) -> dict[str, str]:
    forks: list[Any] = []
    leaves: list[Any] = []

    def number(node: Any) -> int:
        """Leaf `i` is written `~i`."""
        kind = forks if "split_feature" in node else leaves
        kind.append(node)
        return len(forks) - 1 if kind is forks else ~(len(leaves) - 1)

    number(root)
    children = [(number(fork["left_child"]), number(fork["right_child"])) for fork in forks]
    sets: list[str] = []
    thresholds = []
    for fork in forks:
        if fork["decision_type"] == "==":
            thresholds.append(float(len(sets)))
            sets.append(str(fork["threshold"]))
        else:
            value = float(fork["threshold"])
            thresholds.append(value if abs(value) < _INFINITE else value * float("inf"))
    fields: dict[str, Iterable[Any]] = {
        "num_leaves": [len(leaves)],
        "split_feature": (fork["split_feature"] for fork in forks),
        "threshold": thresholds,
        "decision_type": map(_decision_type, forks),
        "left_child": (left for left, _ in children),
        "right_child": (right for _, right in children),
        "cat_members": sets,
        "leaf_value": (leaf["leaf_value"] for leaf in leaves),
        "internal_count": (fork.get("internal_count", 0) for fork in forks),
        "leaf_count": (leaf.get("leaf_count", 0) for leaf in leaves),
    }
    if "leaf_const" in leaves[0]:
        fields |= {
            "is_linear": [1],
            "leaf_const": (leaf["leaf_const"] for leaf in leaves),
            "num_features": (len(leaf["leaf_features"]) for leaf in leaves),
            "leaf_features": (i for leaf in leaves for i in leaf["leaf_features"]),
            "leaf_coeff": (weight for leaf in leaves for weight in leaf["leaf_coeff"]),
        }
    return {key: _line(values) for key, values in fields.items()}


def _decision_type(fork: Any) -> int:
    default = DEFAULT_LEFT if fork["default_left"] else 0
    return _TESTS[fork["decision_type"]] | default | _MISSING_TYPES[fork["missing_type"]] << 2
