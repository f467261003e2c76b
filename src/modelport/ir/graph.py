"""An ONNX graph in memory: values, nodes and graphs that know their neighbours.

Every edit takes constant time, however many readers a value has or outputs a graph.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, KeysView, Mapping, MutableSequence, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from modelport.ir.tensors import Tensor
from modelport.ir.types import DataType, OptionalType, SequenceType, Shape, TensorType, Type

__all__ = [
    "Attr",
    "AttributeType",
    "DataType",
    "Function",
    "Graph",
    "Node",
    "OptionalType",
    "SequenceType",
    "TensorType",
    "Value",
]


# The standard's operators that hold graphs. One of another domain may hold some too.
NESTING = frozenset({"If", "Loop", "Scan", "SequenceMap"})
_NO_ANNOTATIONS: Mapping[str, Any] = {}


class AttributeType(IntEnum):
    UNDEFINED = 0
    FLOAT = 1
    INT = 2
    STRING = 3
    TENSOR = 4
    GRAPH = 5
    FLOATS = 6
    INTS = 7
    STRINGS = 8
    TENSORS = 9
    GRAPHS = 10
    SPARSE_TENSOR = 11
    SPARSE_TENSORS = 12
    TYPE_PROTO = 13
    TYPE_PROTOS = 14


class Attr(NamedTuple):
    name: str
    type: AttributeType
    value: Any  # a list is held as a tuple
    ref_attr_name: str = ""  # in a function, the attribute of the call that gives the value


class Attributes(dict[str, Attr]):
    __slots__ = ()

    def add(self, attr: Attr) -> None:
        self[attr.name] = attr

    def get_int(self, name: str, default: int = 0) -> int:
        return int(self[name].value) if name in self else default

    def get_ints(self, name: str, default: Sequence[int] = ()) -> Sequence[int]:
        return tuple(self[name].value) if name in self else default


class Value:
    """An input, an initializer or a node's output."""

    __slots__ = (
        *("_input_of", "_name", "_output_of", "_producer", "_stored_in", "_uses"),
        *("const_value", "doc_string", "meta", "metadata_props", "shape", "type"),
    )

    def __init__(
        self,
        name: str = "",
        type: Type = None,
        shape: Shape | None = None,
        const_value: Tensor | None = None,
        metadata_props: Mapping[str, str] = {},
    ) -> None:
        self._name, self.type, self.shape, self.const_value = name, type, shape, const_value
        self.doc_string = ""
        self.metadata_props = {**metadata_props}  # as in the file
        self.meta = _NO_ANNOTATIONS
        self._producer: Node | None = None
        self._uses: dict[tuple[Node, int], None] = {}
        self._input_of: Graph | None = None
        self._output_of: Graph | None = None
        self._stored_in: Graph | None = None

    @property
    def name(self) -> str:
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        if (graph := self._stored_in) is None or name == self._name:
            self._name = name
        else:
            del graph.initializers[self._name]
            self._name = name
            graph.initializers.add(self)

    @property
    def dtype(self) -> DataType | None:
        return None if self.type is None else self.type.dtype

    @property
    def graph(self) -> Graph | None:
        """The graph that computes, takes or stores it."""
        if self._producer is not None:
            return self._producer.graph
        return self._stored_in if self._input_of is None else self._input_of

    def producer(self) -> Node | None:
        return self._producer

    def uses(self) -> KeysView[tuple[Node, int]]:
        """A live view of each reader, with the place of this value among its inputs."""
        return self._uses.keys()

    def consumers(self) -> list[Node]:
        return list(dict.fromkeys([node for node, _ in self._uses]))

    def is_used(self) -> bool:
        return bool(self._uses) or self._output_of is not None

    def is_graph_input(self) -> bool:
        return self._input_of is not None

    def is_graph_output(self) -> bool:
        return self._output_of is not None

    def is_initializer(self) -> bool:
        return self._stored_in is not None

    def replace_all_uses_with(self, other: Value, replace_graph_outputs: bool = False) -> None:
        if other is self:
            return
        for node, index in list(self._uses):
            node.replace_input_with(index, other)
        while replace_graph_outputs and (graph := self._output_of) is not None:
            graph.outputs[graph.outputs.index(self)] = other

    def twin(self) -> Value:
        """A value like this one, in no graph."""
        twin = Value(self._name, self.type, self.shape, self.const_value, self.metadata_props)
        twin.doc_string, twin.meta = self.doc_string, self.meta
        return twin

    def __repr__(self) -> str:
        return f"Value({self._name!r}, {self.type}, {self.shape})"


class _Link:
    """A place in a graph's ring of nodes."""

    __slots__ = ("_next", "_previous")
    _next: Any
    _previous: Any


class Node(_Link):
    """Its inputs change through `replace_input_with` and `resize_inputs` alone."""

    __slots__ = (
        *("attributes", "doc_string", "domain", "graph", "inputs"),
        *("meta", "name", "op_type", "outputs", "overload"),
    )

    def __init__(
        self,
        domain: str,
        op_type: str,
        inputs: Iterable[Value | None],
        attributes: Iterable[Attr],
        outputs: Iterable[Value],
        name: str = "",
    ) -> None:
        self.domain, self.op_type, self.name = domain, op_type, name
        self.inputs, self.outputs = list(inputs), tuple(outputs)
        self.attributes = Attributes()
        self.overload = self.doc_string = ""
        self.meta = _NO_ANNOTATIONS
        self.graph: Graph | None = None
        for attr in attributes:
            self.attributes[attr.name] = attr
        for index, value in enumerate(self.inputs):
            if value is not None:
                value._uses[self, index] = None
        for value in self.outputs:
            value._producer = self

    def replace_input_with(self, index: int, value: Value | None) -> None:
        if (old := self.inputs[index]) is not None:
            del old._uses[self, index]
        self.inputs[index] = value
        if value is not None:
            value._uses[self, index] = None

    def resize_inputs(self, count: int) -> None:
        inputs = self.inputs
        for index in range(count, len(inputs)):
            if (old := inputs[index]) is not None:
                del old._uses[self, index]
        self.inputs = inputs[:count] + [None] * (count - len(inputs))

    def is_used(self) -> bool:
        for value in self.outputs:  # noqa: SIM110  (every pass asks, and `any` takes thrice as long)
            if value._uses or value._output_of is not None:
                return True
        return False

    @property
    def following(self) -> Node | None:
        """The next node in its graph's order."""
        return self._next if isinstance(self._next, Node) else None

    def successors(self) -> list[Node]:
        return list(dict.fromkeys([node for value in self.outputs for node, _ in value._uses]))

    def op_identifier(self) -> tuple[str, str, str]:
        """The key of the function that it calls, if it calls one."""
        return self.domain, self.op_type, self.overload

    def __repr__(self) -> str:
        return f"Node({self.op_type}, {self.name!r})"


class Ports(MutableSequence[Value]):
    """A graph's inputs or outputs. Each of them names the graph in its attribute `role`."""

    def __init__(self, graph: Graph, role: str, values: Iterable[Value]) -> None:
        self._graph, self._role = graph, role
        self._values: list[Value] = []
        self._counts = Counter[Value]()  # a subgraph may give one value twice
        self._places: dict[Value, int] = {}  # where each was put, though it may have moved since
        self.extend(values)

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[Value]:
        return iter(self._values)

    def __contains__(self, value: Any) -> bool:
        return value in self._counts

    def __getitem__(self, place: Any) -> Any:
        return self._values[place]

    def __setitem__(self, place: Any, value: Any) -> None:
        self._leave(self._values[place])
        self._values[place] = value
        self._join(place, value)

    def __delitem__(self, place: Any) -> None:
        self._leave(self._values.pop(place))

    def insert(self, index: int, value: Value) -> None:
        self._values.insert(index, value)
        self._join(index, value)

    def index(self, value: Any, *_: int) -> int:
        place = self._places.get(value, 0)
        return place if self._values[place : place + 1] == [value] else self._values.index(value)

    def _join(self, place: int, value: Value) -> None:
        self._counts[value] += 1
        self._places[value] = place
        setattr(value, self._role, self._graph)

    def _leave(self, value: Value) -> None:
        self._counts[value] -= 1
        if not self._counts[value]:
            del self._counts[value], self._places[value]
            setattr(value, self._role, None)


class Initializers(Mapping[str, Value]):
    """The constants that a graph stores, by name."""

    def __init__(self, graph: Graph, values: Iterable[Value]) -> None:
        self._graph, self._values = graph, dict[str, Value]()
        for value in values:
            self.add(value)

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __getitem__(self, name: str) -> Value:
        return self._values[name]

    def __delitem__(self, name: str) -> None:
        self._values.pop(name)._stored_in = None

    def add(self, value: Value) -> None:
        if self._values.setdefault(value.name, value) is not value:
            raise ValueError(f"two initializers are named {value.name!r}")
        value._stored_in = self._graph

    def values(self) -> Any:
        return self._values.values()

    def tensor_items(self) -> list[tuple[str, Tensor]]:
        return [(name, t) for name, v in self._values.items() if (t := v.const_value) is not None]


class Graph:
    """Its nodes may be added and removed while a loop runs over them."""

    def __init__(
        self,
        inputs: Iterable[Value] = (),
        outputs: Iterable[Value] = (),
        *,
        nodes: Iterable[Node] = (),
        initializers: Iterable[Value] = (),
        opset_imports: Mapping[str, int] = {},
        name: str = "",
        doc_string: str = "",
    ) -> None:
        self.name, self.doc_string, self.opset_imports = name, doc_string, dict(opset_imports)
        self.inputs = Ports(self, "_input_of", inputs)
        self.outputs = Ports(self, "_output_of", outputs)
        self.initializers = Initializers(self, initializers)
        self.nesting_nodes: dict[Node, None] = {}  # of `NESTING`, or of another domain
        self._count = 0
        self._end = end = _Link()  # after the last node, and before the first
        end._next = end._previous = end
        for node in nodes:
            self.append(node)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Node]:
        end = self._end
        node = end._next
        while node is not end:
            if node.graph is self:
                yield node
            node = node._next

    def __reversed__(self) -> Iterator[Node]:
        end = self._end
        node = end._previous
        while node is not end:
            if node.graph is self:
                yield node
            node = node._previous

    @property
    def first_node(self) -> Node:
        return next(iter(self))

    def append(self, node: Node) -> None:
        self.insert_before(self._end, node)

    def insert_before(self, place: _Link, node: Node) -> None:
        node._previous, node._next, node.graph = place._previous, place, self
        place._previous._next = node
        place._previous = node
        self._count += 1
        if node.domain or node.op_type in NESTING:
            self.nesting_nodes[node] = None

    def remove(self, node: Node) -> None:
        """The node keeps its own links, so that a loop which stands at it can go on."""
        node._previous._next, node._next._previous = node._next, node._previous
        node.graph = None
        self._count -= 1
        self.nesting_nodes.pop(node, None)

    def clone(self) -> Graph:
        """A graph that can be edited apart from this one. The two share their tensors."""
        return _cloned(self, {None: None})


def _cloned(graph: Graph, twins: dict[Any, Any]) -> Graph:
    for value in (*graph.inputs, *graph.initializers.values()):
        twins[value] = value.twin()
    clone = Graph(
        [twins[value] for value in graph.inputs],
        initializers=[twins[value] for value in graph.initializers.values()],
        opset_imports=graph.opset_imports,
        name=graph.name,
        doc_string=graph.doc_string,
    )
    for node in graph:
        outputs = list(map(Value.twin, node.outputs))
        inputs, attrs = map(twins.__getitem__, node.inputs), node.attributes.values()
        twin = Node(node.domain, node.op_type, inputs, attrs, outputs, node.name)
        for attr in attrs if node in graph.nesting_nodes else ():
            twin.attributes.add(_cloned_attribute(attr, twins))
        twins.update(zip(node.outputs, outputs, strict=False))
        twin.overload, twin.doc_string, twin.meta = node.overload, node.doc_string, node.meta
        clone.append(twin)
    clone.outputs.extend(twins[value] for value in graph.outputs)
    return clone


def _cloned_attribute(attr: Attr, twins: dict[Any, Any]) -> Attr:
    if isinstance(attr.value, Graph):
        return attr._replace(value=_cloned(attr.value, twins))
    if attr.type is AttributeType.GRAPHS:
        return attr._replace(value=tuple(_cloned(graph, twins) for graph in attr.value))
    return attr


@dataclass(frozen=True)
class Function:
    """An operator that an ONNX file, or the standard, defines by a graph."""

    domain: str
    name: str
    overload: str
    graph: Graph
    attributes: Sequence[Attr]  # one without a default has the value None

    @property
    def identifier(self) -> tuple[str, str, str]:
        return self.domain, self.name, self.overload
