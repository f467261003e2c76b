"""`Val`, a value of the graph with all that is known about it, and `Node`, what computes it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from modelport.core.errors import Refusal
from modelport.ir import attributes
from modelport.ir import graph as ir
from modelport.ir.annotations import KIND, LAYER, POISON, Kind
from modelport.ir.tensors import Array, to_array
from modelport.ir.types import DataType, Shape, shape_text, type_name

PIN_HINT = "Give the model's inputs their shapes with --inputs, as in name[1,224,224,3]"


class Emitter(Protocol):
    """What a value needs of the Builder that made it."""

    def emit(
        self,
        op_type: str,
        inputs: Sequence[Any],
        attrs: dict[str, Any],
        outputs: int = 1,
        domain: str = "",
    ) -> list[Val]: ...

    def const(self, data: Any, dtype: Any = None) -> Val: ...

    def cast(self, x: Any, dtype: Any) -> Val: ...

    def index(self, x: Val, key: Any) -> Val: ...


class Val:
    """A value of the graph. Arithmetic and indexing build nodes; `==` asks if two are one value."""

    __slots__ = ("_builder", "value")
    __array_ufunc__ = None  # so that `array * val` comes here

    def __init__(self, builder: Emitter, value: ir.Value) -> None:
        self._builder, self.value = builder, value

    @property
    def name(self) -> str:
        """The name of the value in the graph."""
        return self.value.name or ""

    @property
    def dtype(self) -> DataType:
        """The type of the elements, or a refusal if it is unknown."""
        dtype = self.value.dtype
        if dtype is None:
            raise Refusal("the type of one of its inputs is unknown")
        return dtype

    @property
    def shape(self) -> Shape | None:
        """Sizes and symbols, or None if the rank is unknown. Equal symbols are equal sizes."""
        return self.value.shape

    @property
    def dims(self) -> Shape:
        """The shape, or a refusal if the rank is unknown."""
        shape = self.value.shape
        if shape is None:
            raise Refusal(f"the rank of one of its inputs is unknown. {PIN_HINT}")
        return shape

    @property
    def rank(self) -> int:
        """The number of axes, or a refusal if it is unknown."""
        return len(self.dims)

    def size(self, axis: int) -> int:
        """The fixed size of an axis, or a refusal if it has none."""
        dim = self.dims[axis]
        if not isinstance(dim, int):
            shape = shape_text(self.dims)
            raise Refusal(f"axis {axis} of its input {shape} needs a fixed size. {PIN_HINT}")
        return dim

    @property
    def kind(self) -> Kind | None:
        """For a constant, whether it is or comes from a parameter, a buffer or only literals."""
        if self.value.const_value is None:
            return None
        return KIND.of(self.value)

    @property
    def is_const(self) -> bool:
        return self.value.const_value is not None

    @property
    def const(self) -> Array | None:
        """The values of a constant, loaded now, or None."""
        tensor = self.value.const_value
        return None if tensor is None else to_array(tensor)

    def require_const(self, what: str) -> Array:
        """The values of a constant, or a refusal that names `what` must be constant."""
        array = self.const
        if array is None:
            raise Refusal(f"{what} must be constant")
        return array

    def ints(self, what: str) -> list[int]:
        """The values of a constant as a flat list, or a refusal that names `what`."""
        return list(map(int, self.require_const(what).ravel().tolist()))

    @property
    def producer(self) -> Node | None:
        """The node that computes the value, or None for an input or a stored constant."""
        node = self.value.producer()
        return None if node is None else Node(self._builder, node)

    @property
    def consumers(self) -> list[Node]:
        """The nodes that read the value."""
        return [Node(self._builder, node) for node in self.value.consumers()]

    def readers(self) -> Iterator[Node]:
        """The node of each use, one at a time, for a search that may end early."""
        return (Node(self._builder, node) for node, _ in self.value.uses())

    @property
    def is_shared(self) -> bool:
        """Whether several nodes read it. Unlike counting them, this takes no time."""
        readers = (node for node, _ in self.value.uses())
        first = next(readers, None)
        return any(node is not first for node in readers)

    @property
    def layer(self) -> str:
        """The layer of the source that this value came from."""
        return LAYER.of(self.value.producer() or self.value)

    @property
    def is_poisoned(self) -> bool:
        """Whether the value stands for the result of a refused operator."""
        return self.value.type is None and POISON.is_set(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Val) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)

    def __repr__(self) -> str:
        dtype = "?" if self.value.dtype is None else type_name(self.dtype)
        return f"Val({self.name!r}, {dtype}, {shape_text(self.shape)})"

    def __getitem__(self, key: Any) -> Val:
        return self._builder.index(self, key)

    def __iter__(self) -> Iterator[Val]:
        return (self[i] for i in range(self.size(0)))

    def _apply(self, op_type: str, *inputs: Any) -> Val:
        return self._builder.emit(op_type, inputs, {})[0]

    def __add__(self, other: Any) -> Val:
        return self._apply("Add", self, other)

    def __radd__(self, other: Any) -> Val:
        return self._apply("Add", other, self)

    def __sub__(self, other: Any) -> Val:
        return self._apply("Sub", self, other)

    def __rsub__(self, other: Any) -> Val:
        return self._apply("Sub", other, self)

    def __mul__(self, other: Any) -> Val:
        return self._apply("Mul", self, other)

    def __rmul__(self, other: Any) -> Val:
        return self._apply("Mul", other, self)

    def __truediv__(self, other: Any) -> Val:
        """ONNX's Div, which rounds integers towards zero."""
        return self._apply("Div", self, other)

    def __rtruediv__(self, other: Any) -> Val:
        return self._apply("Div", other, self)

    def __matmul__(self, other: Any) -> Val:
        return self._apply("MatMul", self, other)

    def __neg__(self) -> Val:
        return self._apply("Neg", self)

    def __lt__(self, other: Any) -> Val:
        return self._apply("Less", self, other)

    def __le__(self, other: Any) -> Val:
        return self._apply("LessOrEqual", self, other)

    def __gt__(self, other: Any) -> Val:
        return self._apply("Greater", self, other)

    def __ge__(self, other: Any) -> Val:
        return self._apply("GreaterOrEqual", self, other)

    def __and__(self, other: Any) -> Val:
        return self._apply("And", self, other)

    def __or__(self, other: Any) -> Val:
        return self._apply("Or", self, other)

    def __invert__(self) -> Val:
        return self._apply("Not", self)


class Node:
    """A read-only view of a node, for passes."""

    __slots__ = ("_builder", "node")

    def __init__(self, builder: Emitter, node: ir.Node) -> None:
        self._builder, self.node = builder, node

    @property
    def op_type(self) -> str:
        """The operator: `Relu`, or `domain::Name` outside the standard domain."""
        node = self.node
        return operator_name(node) if node.domain else node.op_type

    @property
    def inputs(self) -> list[Any]:
        """A Val for each input, and None for an omitted one."""
        builder = self._builder
        return [v and Val(builder, v) for v in self.node.inputs]

    def input(self, index: int) -> Val | None:
        """An optional input."""
        value = self.node.inputs[index] if index < len(self.node.inputs) else None
        return None if value is None else Val(self._builder, value)

    @property
    def outputs(self) -> list[Val]:
        """A Val for each output."""
        return [Val(self._builder, v) for v in self.node.outputs]

    @property
    def attrs(self) -> dict[str, Any]:
        """The attributes that are set, as Python values, arrays and graphs."""
        return attributes.to_python(self.node)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and other.node is self.node

    def __hash__(self) -> int:
        return id(self.node)

    def __repr__(self) -> str:
        return f"Node({self.op_type}, {self.node.name!r})"


def any_poisoned(inputs: Sequence[Any]) -> bool:
    for x in inputs:  # noqa: SIM110  (every node asks, and `any` takes thrice as long)
        if isinstance(x, Val) and x.value.type is None and x.is_poisoned:
            return True
    return False


def operator_name(node: ir.Node) -> str:
    return f"{node.domain}::{node.op_type}" if node.domain else node.op_type
