"""Cancels Transposes by computing the operators between them in the other layout.

    Conv -> Transpose -> Relu -> Transpose -> Conv     becomes     Conv -> Relu -> Conv

Operators that work in any layout and feed each other form a region. A region changes its layout
as a whole, and only if that leaves no more Transposes than it had.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from typing import Any

from modelport.ir import Builder, Node, Val, traits
from modelport.ir import graph as ir
from modelport.ir.editing import Editor, Rules
from modelport.ir.traits import DEFAULT_AXIS, Trait
from modelport.ir.traversal import all_graphs
from modelport.ir.val import operator_name
from modelport.passes.matching import const_axes, inverse, made_by, perm_of, private

_WITH_AXIS = DEFAULT_AXIS.keys() - {"SplitToSequence"}
_BY_ELEMENT = Trait.UNARY | Trait.BROADCASTING | Trait.REDUCING
CHANNELS_FIRST = (
    "Conv",
    "ConvTranspose",
    "MaxPool",
    "AveragePool",
    "BatchNormalization",
    "Resize",
)


def is_movable(op_type: str) -> bool:
    """Whether the operator works in any layout."""
    by_element = traits.has(op_type, _BY_ELEMENT)
    return by_element or op_type in _WITH_AXIS or op_type in ("Pad", "Slice", "Tile", "Shape")


def _has_many(node: Node) -> bool:
    """Whether all its inputs have the region's layout, and not the first alone."""
    return node.op_type == "Concat" or traits.has(node.op_type, Trait.BROADCASTING)


def _data(node: Node) -> list[Val]:
    """The inputs that have the region's layout."""
    return node.inputs if _has_many(node) else node.inputs[:1]


def _rank(node: Node) -> int:
    """The rank that a movable node works in, or 0 if it cannot change its layout."""
    op_type, data = node.op_type, _data(node)
    if all(x.is_const for x in data) or not isinstance(data[0].value.type, ir.TensorType):
        return 0
    if any(x.shape is None or x.value.type is None for x in data):
        return 0
    rank = max(x.rank for x in data)
    if op_type.startswith("Reduce"):
        fits = bool(const_axes(node, 1, rank))
    elif op_type == "Slice":
        fits = const_axes(node, 3, rank) is not None
    elif op_type == "Gather":
        fits = len(node.inputs[1].shape or ()) == 1
    else:
        fits = node.input(3) is None if op_type == "Pad" else not node.attrs.get("block_size")
    return rank if fits and rank > 1 else 0


def _dropped_axes(node: Node, rank: int) -> list[int]:
    if not traits.has(node.op_type, Trait.REDUCING) or node.attrs.get("keepdims", 1):
        return []
    return const_axes(node, 1, rank) or [node.attrs.get("axis", 0) % rank]


def _result_perm(node: Node, perm: list[int]) -> list[int]:
    """The Transpose that turns the node's result in the new layout into its old result."""
    if node.op_type == "Shape":
        return []
    if not (dropped := _dropped_axes(node, len(perm))):
        return perm
    kept = [source for axis, source in enumerate(perm) if axis not in dropped]
    return [sorted(kept).index(source) for source in kept]


def _moves_data(x: Val, perm: list[int]) -> bool:
    dims = (1,) * (len(perm) - x.rank) + x.dims
    moved = [axis for axis in perm if dims[axis] != 1]
    return moved != sorted(moved)


def _is_weight(x: Val) -> bool:
    dequantized = made_by(x, "DequantizeLinear")
    return x.is_const or (dequantized is not None and dequantized.inputs[0].is_const)


def _regions(b: Builder, graph: ir.Graph) -> list[list[Node]]:
    ranks = {
        node: rank
        for node in graph
        if is_movable(operator_name(node)) and (rank := _rank(Node(b, node)))
    }
    parents = {node: node for node in ranks}

    def root(node: ir.Node) -> ir.Node:
        while parents[node] is not node:
            parents[node] = node = parents[parents[node]]
        return node

    for node, rank in ranks.items():
        for x in _data(Node(b, node)):
            source = x.value.producer()
            if source and ranks.get(source) == rank == x.rank and source.op_type != "Shape":
                parents[root(source)] = root(node)
    regions: dict[ir.Node, list[Node]] = {}
    for node in ranks:
        regions.setdefault(root(node), []).append(Node(b, node))
    return list(regions.values())


def _best_perm(region: list[Node], kernels: Collection[str]) -> list[int] | None:
    """The `perm` such that the region is best computed before a Transpose by it, if any is."""
    members, rank = {node.node for node in region}, max(x.rank for x in _data(region[0]))

    def outside_readers(y: Val) -> list[Node]:
        return [
            r for r in y.consumers if r.node not in members or not (_has_many(r) or r.input(0) == y)
        ]

    entering = dict.fromkeys(
        x
        for node in region
        for x in _data(node)
        if x.value.producer() not in members or x.rank != rank
    )
    leaving = [
        (node, y, outside)
        for node in region
        for y in node.outputs
        if y.shape is not None and ((outside := outside_readers(y)) or y.value.is_graph_output())
    ]
    before = {
        x: (node, perm_of(node))
        for x in entering
        if not _is_weight(x) and (node := made_by(x, "Transpose"))
    }
    after = {r: perm_of(r) for *_, outside in leaving for r in outside if r.op_type == "Transpose"}
    votes = Counter(tuple(p) for _, p in before.values() if p and len(p) == rank)
    votes.update(tuple(inverse(p)) for p in after.values() if p and len(p) == rank)
    if not votes:
        return None
    perm = list(votes.most_common(1)[0][0])
    back, gain, is_beside_kernel = inverse(perm), 0, False
    for x in entering:
        if x in before and before[x][1] == perm:
            gain += not x.value.is_graph_output() and all(
                reader.node in members for reader in x.readers()
            )
            is_beside_kernel |= made_by(before[x][0].inputs[0], *kernels) is not None
        elif made_by(x, "Conv", "ConvTranspose") and not _moves_data(x, back):
            gain -= 1  # even a Transpose that moves nothing would part a kernel from its bias
        elif x not in before and not _is_weight(x) and _moves_data(x, back):
            gain -= not any(r.op_type == "Transpose" and perm_of(r) == back for r in x.readers())
    for node, y, outside in leaving:
        result = _result_perm(node, perm)
        cancelled = [r for r in outside if result == perm and after.get(r) == back]
        gain += bool(cancelled)
        is_beside_kernel |= any(
            k.op_type in kernels for r in cancelled for k in r.outputs[0].consumers
        )
        is_read = y.value.is_graph_output() or any(r not in after for r in outside)
        gain -= is_read and bool(result) and _moves_data(y, inverse(result))
    return perm if gain > 0 or (gain == 0 and is_beside_kernel) else None


def _before(b: Builder, x: Val, perm: list[int]) -> Val:
    """The tensor whose Transpose by `perm` is `x`, broadcast to the full rank."""
    source = made_by(x, "Transpose")
    if source and perm_of(source) == perm:
        return b.const(source.inputs[0])
    if x.rank < len(perm) and all(dim == 1 for dim in x.dims):
        return x
    if x.is_const and x.rank == 1 and x.dims[0]:  # a bias or a scale, which one node can turn
        return b.Reshape(x, [x.dims[0] if axis == perm[-1] else 1 for axis in range(len(perm))])
    return b.transpose(b.unsqueeze(x, range(len(perm) - x.rank)), inverse(perm))


def _moved(b: Builder, node: Node, perm: list[int]) -> list[Val]:
    """The node, computed before the Transpose."""
    op_type, attrs, rank, back = node.op_type, node.attrs, len(perm), inverse(perm)
    inputs: list[Any] = [_before(b, x, perm) for x in _data(node)]
    inputs += node.inputs[len(inputs) :]
    if op_type == "Shape":
        axes = perm[attrs.get("start", 0) : attrs.get("end")]
        is_run = bool(axes) and axes == list(range(axes[0], axes[-1] + 1))
        return [
            b.shape(inputs[0], axes[0], axes[-1] + 1)
            if is_run
            else b.Gather(b.shape(inputs[0]), b.vector(axes))
        ]
    if op_type in _WITH_AXIS and not (op_type.endswith("Linear") and inputs[1].shape in ((), (1,))):
        attrs["axis"] = perm[attrs.get("axis", DEFAULT_AXIS[op_type])]
    elif op_type.startswith("Reduce") or op_type == "Slice":
        position = 3 if op_type == "Slice" else 1
        inputs[position] = [perm[axis] for axis in const_axes(node, position, rank) or ()]
    elif op_type in ("Pad", "Tile"):
        inputs[1] = b.Gather(inputs[1], back + [axis + rank for axis in back] * (op_type == "Pad"))
    results = b.emit(op_type, inputs, attrs, len(node.outputs))
    for old, new in zip(node.outputs, results, strict=True):
        if isinstance(b, Editor) and not old.value.is_graph_output() and old.name and new.producer:
            b.rename(new.value, old.name)
    return [b.transpose(y, _result_perm(node, perm)) for y in results]


beside_convolutions = Rules()


@beside_convolutions.on("Add", "Sub", "Mul", "Div")
def _affine_step(b: Builder, node: Node) -> list[Val] | None:
    """A bias or a scale goes next to its convolution even if its region stays, to be folded."""
    x, y = node.inputs
    source = (
        private(x, "Transpose") if y.is_const else private(y, "Transpose") if x.is_const else None
    )
    if source is None or not private(
        source.inputs[0], "Conv", "ConvTranspose", "Add", "Sub", "Mul", "Div"
    ):
        return None
    perm = None if _starts_ramp(node) else perm_of(source)
    return (
        _moved(b, node, perm)
        if perm and _rank(node) == len(perm) and _follows_convolution(source.inputs[0])
        else None
    )


def _starts_ramp(node: Node) -> bool:
    """The number that is added before a Clip becomes part of a HardSigmoid."""
    is_clipped = any(reader.op_type == "Clip" for reader in node.outputs[0].consumers)
    return is_clipped and node.op_type == "Add" and any(x.shape == () for x in node.inputs)


def _follows_convolution(x: Val) -> bool:
    for _ in range(8):
        node = x.producer
        if node is None or node.op_type not in ("Add", "Sub", "Mul", "Div"):
            break
        x = next((operand for operand in node.inputs if not operand.is_const), x)
    return made_by(x, "Conv", "ConvTranspose") is not None


past_unit_axes = Rules()


@past_unit_axes.on(*traits.standard(Trait.RESHAPING))
def _transpose_last(b: Builder, node: Node) -> Val | None:
    """A Transpose goes behind what only adds or drops axes of size 1, to meet the next one."""
    y, turn = node.outputs[0], made_by(node.inputs[0], "Transpose")
    if turn is None or y.is_const or not y.shape or not turn.inputs[0].shape:
        return None
    if any(reader.node.domain and not is_movable(reader.op_type) for reader in y.consumers):
        return None  # a target's own kernel, where it would stay
    x, perm = turn.inputs[0], perm_of(turn) or []
    sources = [axis for axis in perm if x.dims[axis] != 1]
    places = [axis for axis, size in enumerate(y.dims) if size != 1]
    if [x.dims[axis] for axis in sources] != [y.dims[axis] for axis in places]:
        return None
    order = [sorted(sources).index(axis) for axis in sources]
    plain = list(range(y.rank))
    for place, index in zip(places, order, strict=True):
        plain[place] = places[index]
    # Of the orders that do the same, the usual two are the likeliest to cancel.
    usual = [0, y.rank - 1, *range(1, y.rank - 1)][: y.rank]
    for new in (usual, inverse(usual), plain) if order != sorted(order) else (plain,):
        if [sorted(new[p] for p in places).index(new[p]) for p in places] == order:
            break
    bare = b.squeeze(x, [axis for axis in range(x.rank) if axis not in sources])
    units = [new[axis] for axis in range(y.rank) if axis not in places]
    return b.transpose(b.unsqueeze(bare, sorted(units)), new)


def cancel_transposes(
    editor: Editor, graph: ir.Graph, kernels: Collection[str] = CHANNELS_FIRST
) -> bool:
    """Move the regions that gain by it, and tell whether any did.

    A region that neither gains nor loses takes the layout of the `kernels` beside it.
    """
    chosen: dict[ir.Node, list[int]] = {}
    for known in all_graphs(graph):
        if any(node.op_type == "Transpose" for node in known):
            for region in _regions(editor, known):
                if perm := _best_perm(region, kernels):
                    chosen.update(dict.fromkeys([node.node for node in region], perm))
    rules = Rules()
    rules.on(*set(map(operator_name, chosen)))(
        lambda b, node: _moved(b, node, chosen[node.node]) if node.node in chosen else None
    )
    if chosen:
        editor.apply(rules, again=False)
    return bool(chosen)
