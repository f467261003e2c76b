"""Finds the nodes that can compute in float16.

Each value gets a `Reach`. One that may be too large for float16 stays float32, and so does what is
computed from it, up to an operator that brings it back into range:

    mask * -1e9 -> Add -> Softmax | MatMul        Exp -> ReduceSum -> Div | Conv
"""

from __future__ import annotations

from collections.abc import Collection
from enum import IntEnum

from modelport.ir import graph as ir
from modelport.ir.annotations import KIND
from modelport.ir.attributes import subgraphs
from modelport.ir.inference import MAX_IMMEDIATE
from modelport.ir.tensors import Tensor
from modelport.ir.traversal import all_nodes
from modelport.ir.types import BFLOAT16, DOUBLE, FLOAT, is_float
from modelport.ir.val import operator_name
from modelport.precision.halves import LARGEST, SMALLEST, largest_finite


class Reach(IntEnum):
    FITS = 0
    DOUBTFUL = 1  # its operator can overflow, though trained layers are fed values that fit
    TOO_LARGE = 2


# Their results can be far larger than their inputs.
_GROWING = {
    *("Cosh", "CumProd", "CumSum", "DFT", "Det", "Exp", "Expm1", "GlobalLpPool", "LpPool", "Pow"),
    *("Reciprocal", "ReduceL1", "ReduceL2", "ReduceProd", "ReduceSum", "ReduceSumSquare", "STFT"),
    "Sinh",
}
# They overflow within, compute with coordinates or counts, or have a type that must stay.
_DELICATE = {
    *("AffineGrid", "Bernoulli", "BitCast", "DequantizeLinear", "DynamicQuantizeLinear", "EyeLike"),
    *("GridSample", "LRN", "LogCumSumExp", "LpNormalization", "MaxRoiPool", "OneHot"),
    *("MeanVarianceNormalization", "Mod", "Multinomial", "QLinearConv", "QLinearMatMul", "Range"),
    *("QuantizeLinear", "RandomNormalLike", "RandomUniformLike", "ReduceLogSum", "RoiAlign"),
    *("NonMaxSuppression", "ReduceLogSumExp", "SplitToSequence", "TfIdfVectorizer", "Unique"),
}
# Their results fit, whatever they are fed.
_BOUNDING = {
    *("BatchNormalization", "Cos", "Erf", "GRU", "GroupNormalization", "HardSigmoid", "Hardmax"),
    *("InstanceNormalization", "LSTM", "LayerNormalization", "Log", "LpNormalization", "Sigmoid"),
    *("RMSNormalization", "Sign", "Sin", "Softmax", "Softsign", "Tanh"),
}
_TRAINED = {"Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul"}
_CONTROL = ("If", "Loop", "Scan")


def _reach_of(tensor: Tensor) -> Reach:
    top = largest_finite(tensor)
    if top > LARGEST:
        return Reach.TOO_LARGE
    return Reach.DOUBTFUL if 0 < top < SMALLEST else Reach.FITS


def carried(node: ir.Node) -> list[tuple[list[ir.Value], list[ir.Value]]]:
    """For If, Loop and Scan: the values that flow together, and those that they flow into."""
    if node.op_type == "If":
        pairs = zip(*(graph.outputs for graph in subgraphs(node)), strict=True)
        return [(list(pair), [y]) for pair, y in zip(pairs, node.outputs, strict=False)]
    [body] = subgraphs(node)
    skipped = 2 if node.op_type == "Loop" else 0
    given, formal = [x for x in node.inputs[skipped:] if x is not None], body.inputs[skipped:]
    ends = body.outputs[skipped // 2 :]
    states = len(given) - node.attributes.get_int("num_scan_inputs", 0)
    return [
        *(([given[i], ends[i]], [formal[i], *node.outputs[i : i + 1]]) for i in range(states)),
        *(([x], [item]) for x, item in zip(given[states:], formal[states:], strict=True)),
        *(([end], [y]) for end, y in zip(ends[states:], node.outputs[states:], strict=False)),
    ]


class Analysis:
    def __init__(
        self, graph: ir.Graph, kept: Collection[ir.Node], too_large: Collection[str]
    ) -> None:
        self._kept, self._too_large = set(kept), too_large
        self._kept.update(filter(_moves_batch_into_product, all_nodes(graph)))
        self._reach: dict[ir.Value, Reach] = {}
        # What comes from the model's data or weights, unlike sizes and counters.
        self._real = {value for value in graph.inputs if is_float(value)}
        self.halved: set[ir.Node] = set()
        self._graph(graph)

    def fits(self, value: ir.Value) -> bool:
        """Whether the value can be held as float16."""
        return self._is_real(value) and self._reach_of(value) is Reach.FITS

    def overflows(self, value: ir.Value) -> bool:
        return self._reach_of(value) is Reach.TOO_LARGE

    def _is_real(self, value: ir.Value) -> bool:
        if (tensor := value.const_value) is not None:
            return KIND.of(value) != "literal" or tensor.size > MAX_IMMEDIATE
        return value in self._real

    def _reach_of(self, value: ir.Value) -> Reach:
        if value not in self._reach and value.is_initializer() and is_float(value):
            assert value.const_value is not None
            self._reach[value] = _reach_of(value.const_value)
        if value.name in self._too_large:
            return Reach.TOO_LARGE
        return self._reach.get(value, Reach.FITS)

    def _graph(self, graph: ir.Graph) -> None:
        for node in graph:
            if operator_name(node) not in _CONTROL:
                self._node(node)
                continue
            self._merge(node)
            while True:
                for inner in subgraphs(node):
                    self._graph(inner)
                if not self._merge(node):
                    break

    def _merge(self, node: ir.Node) -> bool:
        """Let values flow into and out of subgraphs. Returns whether an input of one changed."""
        changed = False
        for sources, targets in carried(node):
            is_real, reach = any(map(self._is_real, sources)), max(map(self._reach_of, sources))
            for target in targets:
                before = target in self._real, self._reach_of(target)
                self._reach[target] = max(reach, before[1])
                self._real.update([target] * is_real)
                is_new = before != (target in self._real, self._reach[target])
                changed |= is_new and target.is_graph_input()
        return changed

    def _node(self, node: ir.Node) -> None:
        name = operator_name(node)
        operands = [x for x in node.inputs if x is not None and x.dtype == FLOAT]
        reaches = [self._reach_of(x) for x in operands]
        is_real = any(map(self._is_real, operands)) or bool(node.domain)
        incoming = outgoing = max(reaches, default=Reach.FITS)
        if name == "Cast" and not operands and (source := node.inputs[0]) and source.dtype:
            dtype = source.dtype
            is_narrow = dtype != ir.DataType.STRING and (
                dtype.bitwidth <= 8 or dtype == ir.DataType.FLOAT16
            )
            is_real = is_narrow or dtype in (DOUBLE, BFLOAT16)
            incoming = outgoing = Reach.FITS if is_narrow else Reach.DOUBTFUL
        elif name in _TRAINED and incoming is Reach.DOUBTFUL:
            weights = [r for x, r in zip(operands, reaches, strict=True) if x.is_initializer()]
            if weights and not any(weights[:1]):
                incoming = outgoing = Reach.FITS
        is_square = name == "Mul" and node.inputs[0] is node.inputs[1]
        if name in _BOUNDING or (name == "Div" and reaches and reaches[0] <= reaches[1]):
            outgoing = Reach.FITS if name != "Div" or _is_variable(operands[1]) else outgoing
        elif name == "Clip" and reaches:
            has_bounds = len(operands) == 3 and not any(reaches[1:])
            outgoing = Reach.FITS if has_bounds else reaches[0]
        elif name in _GROWING or is_square or "reduction" in node.attributes:
            incoming = outgoing = max(outgoing, Reach.DOUBTFUL)
        is_real |= name == "DequantizeLinear"
        for y in node.outputs:
            self._reach[y] = outgoing
            self._real.update([y] * is_real)
        is_plain = not node.domain and name not in _DELICATE and not any(subgraphs(node))
        holds_tensors = all(
            isinstance(v.type, ir.TensorType) for v in (*node.inputs, *node.outputs) if v
        )
        self.halved.discard(node)
        if is_plain and holds_tensors and is_real and not incoming and node not in self._kept:
            self.halved.update([node] * all(self._reach_of(y) is Reach.FITS for y in node.outputs))


def _moves_batch_into_product(node: ir.Node) -> bool:
    """ONNX Runtime 1.32 crashes on loading such a Transpose if it is in float16."""
    perm = list(node.attributes.get_ints("perm", ())) if node.op_type == "Transpose" else []
    feeds_product = any(reader.op_type == "MatMul" for reader in node.successors())
    return len(perm) > 2 and perm[:-2] == list(range(1, len(perm) - 1)) and feeds_product


def _is_variable(value: ir.Value) -> bool:
    return value.const_value is None
