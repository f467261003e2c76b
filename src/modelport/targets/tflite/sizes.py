"""Which integers of a graph are sizes, and which are never negative."""

from __future__ import annotations

from modelport.ir import BOOL, INT32, INT64, Node, Val
from modelport.ir.types import is_static
from modelport.ops.arithmetic import is_size

MAX_DEPTH = 48
# A size with these stays far within 32 bits. Larger factors are left in 64.
MAX_TERM, MAX_FACTOR = 2**24, 64

_MOVING = {"Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze"}
_MOVING |= {"Cast", "ReduceMax", "ReduceMin", "ReduceProd", "Tile", "Transpose", "Unsqueeze"}
_COMBINING = {"Add", "Concat", "Div", "Max", "Min", "Mod", "Mul", "Neg", "Range", "Sub"}
_COMPARING = {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"}


def data_places(node: Node) -> range:
    """The inputs that the values of a computation on sizes come from."""
    if node.op_type == "Where":
        return range(1, 3)
    if node.op_type in _COMBINING | _COMPARING:
        return range(len(node.inputs))
    return range(node.op_type in _MOVING)


class Sizes:
    def __init__(self) -> None:
        self.counters: set[Val] = set()  # the steps of loops
        self._sizes: dict[Val, bool] = {}
        self._naturals: dict[Val, bool] = {}

    def computes(self, node: Node, depth: int = MAX_DEPTH) -> bool:
        """Whether it works on sizes alone. LiteRT counts those in 32 bits."""
        data = [node.inputs[index] for index in data_places(node)]
        if node.op_type == "Mul" and not any(is_static(x.shape) for x in data):
            return False  # positions times positions, as in a chirp, soon outgrow 32 bits
        limit = MAX_FACTOR if node.op_type == "Mul" else MAX_TERM
        return any(not x.is_const for x in data) and all(
            x.value.dtype in (INT32, INT64)
            and (_is_within(x, -limit, limit) if x.is_const else self.holds(x, depth))
            for x in data
        )

    def holds(self, x: Val, depth: int = MAX_DEPTH) -> bool:
        if x not in self._sizes:
            node = x.producer
            if node is None or not depth:
                return False
            self._sizes[x] = node.op_type in ("Shape", "Size") or self.computes(node, depth - 1)
        return self._sizes[x]

    def is_natural(self, x: Val, depth: int = MAX_DEPTH) -> bool:
        """Whether no element is negative."""
        if x not in self._naturals:
            self._naturals[x] = bool(depth) and self._is_natural(x, depth - 1)
        return self._naturals[x]

    def _is_natural(self, x: Val, depth: int) -> bool:
        if x.dtype == BOOL or (x.dtype.is_integer() and not x.dtype.is_signed()):
            return True
        if x.is_const:
            return _is_within(x, 0, float("inf"))
        node = x.producer
        if x in self.counters or is_size(x):
            return True
        if node is None or (node.op_type == "Cast" and x.dtype != INT64 and not self.holds(x)):
            return False  # a narrower type may wrap around
        inputs = node.inputs
        match node.op_type:
            case "ArgMax" | "ArgMin" | "NonMaxSuppression" | "NonZero" | "Relu" | "Shape" | "Size":
                return True
            case "TopK" if x == node.outputs[1]:
                return True
            case "Max":
                return any(self.is_natural(operand, depth) for operand in inputs)
            case "Clip":
                inputs = [bound for bound in inputs[1:] if node.input(1) and bound]
            case "Mod" if not node.attrs.get("fmod"):
                inputs = inputs[1:]
            case "Range":
                inputs = inputs[::2]
            case "Add" | "Mul" if x.dtype != INT64 and not self.holds(x):
                return False
            case "Neg" | "Sub":
                return False
            case _:
                inputs = [inputs[index] for index in data_places(node)]
        return bool(inputs) and all(self.is_natural(operand, depth) for operand in inputs)


def _is_within(x: Val, low: float, high: float) -> bool:
    known = x.require_const("")
    return bool(((low <= known) & (known <= high)).all())
