"""Walks all trees at once. The state is one node for each row and tree, so memory is `[N, T]`."""

from __future__ import annotations

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, INT32, Array, Builder, Val
from modelport.passes.ml_operators.forks import ABOVE, BELOW, EQUAL, MISSING, Forks

MAX_ENTRIES = 2**31 - 1  # of the table of children, whose places are int32


def totals(b: Builder, x: Val, forks: Forks, width: int, aggregate: str, max_unrolled: int) -> Val:
    """What the leaves of each row give to each output, `[N, width]`, in the type of `x`."""
    if forks.targets.max(initial=0) >= width:
        raise Refusal("a leaf adds to an output that does not exist")
    depth, reached = forks.survey()
    order = _by_target(forks, reached, width) if aggregate in ("SUM", "AVERAGE") else None
    roots = forks.roots if order is None else forks.roots[order]
    # Some runtimes round every double to the nearest float32, which would move the thresholds.
    narrow = _in_float32(b, x)
    rows, forks = (x, forks) if narrow is None else (narrow, forks.for_float32())
    leaves = _leaves(b, rows, forks, roots, depth, depth <= max_unrolled)
    weights = forks.weights.astype(x.dtype.numpy())
    if order is None:
        total = _scattered(b, leaves, weights, forks.targets, width, aggregate)
    else:
        total = b.Gather(_table(b, "leaf_values", weights[:, 0]), leaves)
        if len(roots) > width:
            # CumSum adds tree by tree, as the libraries do, so ties stay ties.
            by_target = b.reshape(total, -1, width, len(roots) // width)
            total = b.CumSum(by_target, 2)[:, :, -1]
    total = total / float(len(roots)) if aggregate == "AVERAGE" else total
    return b.declare(total, x.dtype, (x.dims[0], width))


def _in_float32(b: Builder, x: Val) -> Val | None:
    """`x` from before it was widened, if it was."""
    node = x.producer
    if x.dtype == FLOAT or node is None or node.op_type not in ("Cast", "Concat", "Neg"):
        return x if x.dtype == FLOAT else None
    parts = [_in_float32(b, part) for part in node.inputs]
    if None in parts:
        return None
    return parts[0] if node.op_type == "Cast" else b.emit(node.op_type, parts, node.attrs)[0]


def _table(b: Builder, name: str, values: Array) -> Val:
    return b.buffer(b.scoped(name), values)


def _by_target(forks: Forks, reached: Array, width: int) -> Array | None:
    """The trees in the order of their outputs, if each has one and each output equally many."""
    tree, target = reached[:, 0], forks.targets[reached[:, 1], 0]
    own = np.zeros(len(forks.roots), np.int64)
    own[tree] = target
    if forks.targets.shape[1] > 1 or np.any(own[tree] != target) or own.min() < 0:
        return None
    return None if np.ptp(np.bincount(own, minlength=width)) else np.argsort(own, kind="stable")


def _leaves(b: Builder, x: Val, forks: Forks, roots: Array, depth: int, unrolled: bool) -> Val:
    """The leaf of each row in each tree. Leaves are the first nodes, and lead to themselves."""
    count, known = len(forks.weights), forks.children
    ways = [BELOW, EQUAL, ABOVE, MISSING]
    if np.array_equal(known[:, BELOW], known[:, EQUAL]):
        ways.remove(EQUAL)
    elif np.array_equal(known[:, EQUAL], known[:, ABOVE]):
        ways.remove(ABOVE)
    if (count + len(known)) * len(ways) > MAX_ENTRIES:
        raise Refusal("its trees have too many nodes")
    if isinstance(x.dims[1], int) and np.any((forks.feature < 0) | (forks.feature >= x.size(1))):
        raise Refusal(f"a tree tests a feature that is not among the {x.size(1)} it is given")

    def numbered(places: Array) -> Array:
        return np.where(places < 0, ~places, places + count).astype(np.int32)

    def after_leaves(name: str, values: Array) -> Val:
        return _table(b, name, np.pad(values, (count, 0)))

    staying = np.arange(count, dtype=np.int32).repeat(len(ways))
    children = _table(b, "children", np.r_[staying, numbered(known[:, ways]).ravel()])
    features = after_leaves("features", forks.feature.astype(np.int32))
    thresholds = after_leaves("thresholds", forks.threshold.astype(x.dtype.numpy()))

    def descend(node: Val) -> Val:
        value = b.GatherElements(x, b.Gather(features, node), axis=1)
        threshold = b.Gather(thresholds, node)
        passed = [b.cast(threshold <= value, INT32)] if EQUAL in ways else []
        passed += [b.cast(threshold < value, INT32)] if ABOVE in ways else []
        # NaN is asked for by name, since not every runtime compares it as IEEE 754 says.
        way = b.Where(b.IsNaN(value), len(ways) - 1, sum(passed[1:], passed[0]))
        return b.Gather(children, node * len(ways) + way)

    def step(_: Val, node: Val) -> tuple[Val, list[Val], list[Val]]:
        node = descend(node)
        return b.ReduceMax(node, keepdims=0) >= count, [node], []

    node = b.Expand(_table(b, "roots", numbered(roots)), b.vector(b.dim(x, 0), len(roots)))
    if not unrolled:
        return b.loop(step, [node], trips=depth)[0]
    for _ in range(depth):
        node = descend(node)
    return node


def _scattered(
    b: Builder, leaves: Val, weights: Array, targets: Array, width: int, aggregate: str
) -> Val:
    """For leaves that choose their own outputs. A spare last output takes the empty slots."""
    values, places = (
        b.Flatten(b.Gather(_table(b, name, table), leaves), axis=1)
        for name, table in (("leaf_values", weights), ("leaf_targets", targets % (width + 1)))
    )
    reductions = {"MIN": ("min", np.inf), "MAX": ("max", -np.inf)}
    reduction, start = reductions.get(aggregate, ("add", 0.0))
    empty = b.full([b.dim(leaves, 0), width + 1], start, values.dtype)
    total = b.ScatterElements(empty, places, values, axis=1, reduction=reduction)[:, :width]
    return b.Where(b.Equal(total, start), 0, total) if start else total
