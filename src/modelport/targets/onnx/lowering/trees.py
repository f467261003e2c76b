"""TreeEnsemble as the older TreeEnsembleRegressor, with every row in the same leaves."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, FLOAT, INT64, Node, Val
from modelport.ir.schemas import ML
from modelport.ir.tensors import Array
from modelport.targets.onnx.lowering.table import Lowerer, Result, below

MAX_NODES = 50_000_000
_FLOAT32_BITS = 24
_NEGLIGIBLE = 2.0**-48  # of a weight; adding doubles rounds by as much

_MODES = np.array(
    [f"BRANCH_{m}" for m in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")] + ["LEAF"], object
)
_EQUAL, _MEMBER = 4, 6
_LEAF = _MEMBER  # no test of membership is left once the leaves are listed
_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")


@dataclass
class _Nodes:
    """One row for each branch and each leaf. Children are rows."""

    tree: Array
    mode: Array
    feature: Array
    value: Array
    missing: Array
    yes: Array
    no: Array
    leaf: Array  # the place among the ensemble's leaves


@below(5, f"{ML}::TreeEnsemble")
def _tree_ensemble(b: Lowerer, node: Node) -> Val:
    [x], attrs = node.inputs, node.attrs
    nodes = _with_sets_as_chains(_unfolded(attrs), attrs)
    weights, rows = attrs["leaf_weights"], x if x.dtype == DOUBLE else b.cast(x, FLOAT)
    has_doubles = x.dtype == DOUBLE and b.targets[ML] >= 3
    if x.dtype == DOUBLE and not has_doubles and not _fits_float32(nodes.value):
        rows = _as_float32(x, nodes) or _as_ranks(b, x, nodes)
    # Within each tree, the old operator wants the root first and numbers that start at 0.
    order = np.argsort(nodes.tree, kind="stable")
    tree, ids = nodes.tree[order], np.empty_like(order)
    ids[order] = np.arange(len(order)) - np.searchsorted(tree, tree)
    is_leaf = nodes.mode[order] == _LEAF
    leaves, suffix = nodes.leaf[order][is_leaf], "_as_tensor" * has_doubles
    targets = np.asarray(attrs["leaf_targetids"])
    width = attrs.get("n_targets", targets.max() + 1)
    aggregate = _AGGREGATES[attrs.get("aggregate_function", 1)]
    if attrs.get("post_transform", 0):
        raise Refusal("ONNX Runtime and the standard number the transforms differently")
    weights, targets, entries = weights[leaves], targets[leaves], np.flatnonzero(is_leaf)
    units: list[float] = []
    if x.dtype == DOUBLE and aggregate in ("SUM", "AVERAGE"):
        if not np.isfinite(weights).all():
            raise Refusal("this opset cannot sum these leaves in float64")
        # The old operator gives float32, so each digit of the weights is a target of its own.
        adding = np.unique(np.c_[tree[is_leaf], targets], axis=0)[:, 1]
        digits, units = _digits(weights, int(np.bincount(adding).max()))
        is_kept = digits != 0
        is_kept[:, 0] = True
        owners, places = np.nonzero(is_kept)
        weights, entries = digits[is_kept], entries[owners]
        targets = targets[owners] * len(units) + places
        if aggregate == "AVERAGE":
            aggregate, units = "SUM", [unit / len(attrs["tree_roots"]) for unit in units]
    settings = {
        "n_targets": width * max(len(units), 1),
        "aggregate_function": aggregate,
        "post_transform": "NONE",
        "nodes_treeids": tree,
        "nodes_nodeids": ids[order],
        "nodes_modes": _MODES[nodes.mode[order]],
        "nodes_featureids": nodes.feature[order],
        f"nodes_values{suffix}": nodes.value[order],
        "nodes_missing_value_tracks_true": nodes.missing[order] if nodes.missing.any() else None,
        "nodes_truenodeids": np.where(is_leaf, 0, ids[nodes.yes[order]]),
        "nodes_falsenodeids": np.where(is_leaf, 0, ids[nodes.no[order]]),
        "target_treeids": tree[entries],
        "target_nodeids": ids[order][entries],
        "target_ids": targets,
        f"target_weights{suffix}": weights,
    }
    y = b.cast(b.retired("TreeEnsembleRegressor", rows, settings, FLOAT), x.dtype)
    if units in ([], [1.0]):
        return y
    by_digit = b.Reshape(y * b.const(np.tile(units, width)), [0, width, len(units)])
    return b.ReduceSum(by_digit, [2], keepdims=0)


def _digits(weights: Array, terms: int) -> tuple[Array, list[float]]:
    """Whole numbers `[leaves, K]` and their units. Float32 adds up `terms` of them exactly."""
    bits = _FLOAT32_BITS - terms.bit_length()
    if bits < 2:
        raise Refusal("it has too many trees for this opset to sum them in float64")
    rest, digits, units = weights, [], []
    if np.array_equal(weights, np.round(weights)) and np.abs(weights).max() <= 2**bits:
        return weights[:, None], [1.0]
    while rest.any():
        unit = max(math.ldexp(1, math.frexp(np.abs(rest).max())[1] - bits), math.ulp(0))
        digits.append(np.round(rest / unit))
        units.append(unit)
        rest = rest - digits[-1] * unit
        rest[np.abs(rest) <= np.abs(weights) * _NEGLIGIBLE] = 0
    return np.column_stack(digits), units


def _unfolded(attrs: dict[str, Any]) -> _Nodes:
    """Level by level from the roots, so that a node with two parents is listed twice."""
    branch = {
        side: (np.array(attrs[f"nodes_{side}nodeids"]), np.array(attrs[f"nodes_{side}leafs"], bool))
        for side in ("true", "false")
    }
    place = np.array(attrs["tree_roots"])
    tree, is_leaf = np.arange(len(place)), np.zeros(len(place), bool)
    levels: list[tuple[Array, ...]] = []
    total = 0
    while len(place):
        total += len(place)
        if total > MAX_NODES or len(levels) > len(attrs["nodes_modes"]):
            raise Refusal("its trees hold a cycle, or too many nodes")
        inner = place[~is_leaf]
        yes = np.where(is_leaf, 0, total + np.cumsum(~is_leaf) - 1)
        levels.append((tree, place, is_leaf, yes, np.where(is_leaf, 0, yes + len(inner))))
        tree = np.tile(tree[~is_leaf], 2)
        place, is_leaf = (np.concatenate([branch[s][i][inner] for s in branch]) for i in (0, 1))
    tree, place, is_leaf, yes, no = map(np.concatenate, zip(*levels, strict=True))

    def column(name: str, for_leaves: int = 0) -> Array:
        if not len(attrs.get(name, ())):
            return np.zeros(len(place), np.int64)
        return np.where(is_leaf, for_leaves, np.asarray(attrs[name])[np.where(is_leaf, 0, place)])

    values = column("nodes_splits").astype(np.float64)
    missing = column("nodes_missing_value_tracks_true")
    mode, feature = column("nodes_modes", _LEAF), column("nodes_featureids")
    return _Nodes(tree, mode, feature, values, missing, yes, no, np.where(is_leaf, place, ~place))


def _with_sets_as_chains(nodes: _Nodes, attrs: dict[str, Any]) -> _Nodes:
    """A test of membership becomes a test of equality for each member, all with one true child."""
    tests = np.flatnonzero((nodes.mode == _MEMBER) & (nodes.leaf < 0))
    if not len(tests):
        return nodes
    members = attrs["membership_values"].astype(np.float64)
    sets = [part[~np.isnan(part)] for part in np.split(members, np.flatnonzero(np.isnan(members)))]
    number = np.cumsum(attrs["nodes_modes"] == _MEMBER) - 1
    chosen = [sets[number[~nodes.leaf[row]]] for row in tests]
    chosen = [values if len(values) else np.array([np.nan]) for values in chosen]
    extra = np.array([len(values) - 1 for values in chosen])
    count = len(nodes.tree)
    rows = np.concatenate([np.arange(count), np.repeat(tests, extra)])
    nodes = _Nodes(*(column[rows] for column in vars(nodes).values()))
    for row, values, end in zip(tests, chosen, count + np.cumsum(extra), strict=True):
        chain = np.array([row, *range(end - len(values) + 1, end)])
        nodes.mode[chain], nodes.value[chain], nodes.no[chain[:-1]] = _EQUAL, values, chain[1:]
    return nodes


def _fits_float32(values: Array) -> bool:
    with np.errstate(over="ignore"):
        return bool(np.array_equal(values.astype(np.float32), values, equal_nan=True))


def _as_float32(x: Val, nodes: _Nodes) -> Val | None:
    """If the rows were float32 before, each threshold can be rounded to the side that is safe."""
    cast = x.producer
    if cast is None or cast.op_type != "Cast" or cast.inputs[0].dtype != FLOAT:
        return None
    with np.errstate(over="ignore"):
        near = nodes.value.astype(np.float32)
    down = np.where(near > nodes.value, np.nextafter(near, np.float32(-np.inf)), near)
    up = np.where(near < nodes.value, np.nextafter(near, np.float32(np.inf)), near)
    unequalled = np.where(near == nodes.value, near, np.nan)
    nodes.value = np.choose(nodes.mode, [down, up, up, down, unequalled, unequalled, near])
    rows: Val = cast.inputs[0]
    return rows


def _as_ranks(b: Lowerer, x: Val, nodes: _Nodes) -> Val:
    """Replace each value by its rank among its feature's thresholds, which float32 holds exactly.

    The k-th threshold gets 2k + 1, and what lies just below it 2k. A binary search finds k.
    """
    tests = np.flatnonzero((nodes.mode != _LEAF) & ~np.isnan(nodes.value))
    used = np.unique(nodes.feature[nodes.mode != _LEAF])
    nodes.feature = np.searchsorted(used, nodes.feature).clip(max=len(used) - 1)
    tests = tests[np.argsort(nodes.feature[tests], kind="stable")]
    thresholds = []
    for rows in np.split(tests, np.searchsorted(nodes.feature[tests], range(1, len(used)))):
        distinct, ranks = np.unique(nodes.value[rows], return_inverse=True)
        nodes.value[rows] = 2 * ranks + 1
        thresholds.append(distinct)
    depth = max(map(len, thresholds)).bit_length()
    if depth > 22:
        raise Refusal("a feature has too many thresholds for float32 to tell apart")
    padded = [np.pad(t, (0, 2**depth - len(t)), constant_values=np.inf) for t in thresholds]
    table, starts = b.const(np.concatenate(padded)), np.arange(len(used)) * 2**depth
    values, place = b.Gather(x, used, axis=1), b.const(starts)
    for step in (2**bit for bit in reversed(range(depth))):
        place += b.cast(values > b.Gather(table, place + (step - 1)), INT64) * step
    is_threshold = b.cast(~(values < b.Gather(table, place)), FLOAT)
    keeps_nan = b.Tanh(b.cast(values, FLOAT)) * 0.0
    return b.cast(place - starts, FLOAT) * 2.0 + is_threshold + keeps_nan


@below(3, f"{ML}::TreeEnsembleClassifier", f"{ML}::TreeEnsembleRegressor")
def _without_tensors(b: Lowerer, node: Node) -> Result:
    tensors = {name: v for name, v in node.attrs.items() if name.endswith("_as_tensor")}
    if not tensors:
        return None
    if not _fits_float32(tensors.get("nodes_values_as_tensor", np.zeros(0))):
        raise Refusal("this opset has no thresholds of type float64")
    lists = {name.removesuffix("_as_tensor"): values for name, values in tensors.items()}
    return b.again(node, **dict.fromkeys(tensors), **lists)
