"""The graph of an exported program, decoded from the JSON that `torch.export.save` writes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from modelport.core.errors import ModelportError, Refusal
from modelport.ir import DataType
from modelport.sources.pytorch.sizes import Expression, Size

# The file's number for each type, with PyTorch's name and the type of its real numbers.
SCALAR_TYPES = {
    1: ("uint8", DataType.UINT8),
    2: ("int8", DataType.INT8),
    3: ("int16", DataType.INT16),
    4: ("int32", DataType.INT32),
    5: ("int64", DataType.INT64),
    6: ("float16", DataType.FLOAT16),
    7: ("float32", DataType.FLOAT),
    8: ("float64", DataType.DOUBLE),
    9: ("complex32", DataType.FLOAT16),
    10: ("complex64", DataType.FLOAT),
    11: ("complex128", DataType.DOUBLE),
    12: ("bool", DataType.BOOL),
    13: ("bfloat16", DataType.BFLOAT16),
    28: ("uint16", DataType.UINT16),
    29: ("float8_e4m3fn", DataType.FLOAT8E4M3FN),
    30: ("float8_e5m2", DataType.FLOAT8E5M2),
    31: ("float8_e4m3fnuz", DataType.FLOAT8E4M3FNUZ),
    32: ("float8_e5m2fnuz", DataType.FLOAT8E5M2FNUZ),
    34: ("uint32", DataType.UINT32),
    35: ("uint64", DataType.UINT64),
}
_STRIDED, _KEYWORD = 7, 2
# `with torch.no_grad():` and `with torch.autocast():` each hold a graph, which is taken in line.
_NO_GRAD, _AUTOCAST = "higher_order::wrap_with_set_grad_enabled", "higher_order::wrap_with_autocast"


@dataclass(frozen=True)
class Ref:
    """A tensor or a run-time number of the graph."""

    name: str


@dataclass(frozen=True)
class ScalarType:
    name: str
    dtype: DataType

    @classmethod
    def of(cls, code: int) -> ScalarType:
        if code not in SCALAR_TYPES:
            raise Refusal(f"the model has tensors of PyTorch's type {code}, which is not supported")
        return cls(*SCALAR_TYPES[code])

    @property
    def is_complex(self) -> bool:
        return self.name.startswith("complex")


@dataclass(frozen=True)
class Placement:
    """A device, a layout or a memory format. None of them changes a tensor's values."""

    kind: str
    code: Any


@dataclass(frozen=True)
class Opaque:
    """An argument of a kind that no operator here takes."""

    kind: str


@dataclass(frozen=True)
class TensorType:
    """What PyTorch recorded of a tensor. A run-time number has no axes."""

    scalar_type: ScalarType
    sizes: tuple[Size, ...] = ()
    strides: tuple[Size, ...] = ()
    offset: Size = 0
    requires_grad: bool = False
    is_sparse: bool = False
    number: Size | None = None  # for a run-time integer, what it is in terms of sizes
    is_number: bool = False

    @property
    def dtype(self) -> DataType:
        return self.scalar_type.dtype


@dataclass(frozen=True)
class Node:
    name: str
    operator: str  # as in `aten::add`
    overload: str
    arguments: list[Any]
    keywords: dict[str, Any]
    results: list[str | None]
    modules: dict[str, str]  # the path and class of each module that it is in, outermost first
    autocast: ScalarType | bool | None = None  # in such a block, its type or False

    @property
    def module(self) -> str | None:
        return next(reversed(self.modules), None)

    @property
    def reads(self) -> list[str]:
        given = leaves([self.arguments, list(self.keywords.values())])
        return [x.name for x in given if isinstance(x, Ref)]


@dataclass(frozen=True)
class Graph:
    inputs: list[Any]
    outputs: list[Any]
    nodes: list[Node]
    types: dict[str, TensorType]


def leaves(nested: Any) -> Iterator[Any]:
    if isinstance(nested, (list, tuple)):
        for item in nested:
            yield from leaves(item)
    else:
        yield nested


def mapped(function: Callable[[Any], Any], nested: Any) -> Any:
    if isinstance(nested, list):
        return [mapped(function, item) for item in nested]
    return function(nested)


def variant(union: dict[str, Any]) -> tuple[str, Any]:
    """The one field of a union that is set."""
    [(kind, content)] = union.items()
    return kind, content


def parse_graph(graph: dict[str, Any]) -> Graph:
    types = {name: parse_type(meta) for name, meta in graph["tensor_values"].items()}
    for name, number in graph["sym_int_values"].items():
        types[name] = TensorType(ScalarType.of(5), number=_size(number), is_number=True)
    for field, code in (("sym_float_values", 8), ("sym_bool_values", 12)):
        types |= dict.fromkeys(
            graph.get(field, ()), TensorType(ScalarType.of(code), is_number=True)
        )
    nodes: list[Node] = []
    for node in map(_node, graph["nodes"]):
        nodes += _in_line(node, types) if node.operator in (_NO_GRAD, _AUTOCAST) else [node]
    inputs, outputs = ([parse_argument(x) for x in graph[side]] for side in ("inputs", "outputs"))
    return Graph(inputs, outputs, nodes, types)


def _in_line(block: Node, types: dict[str, TensorType]) -> Iterator[Node]:
    """The block's nodes. Its tensors join `types`, under names that no outer one has."""
    start = next(i for i, x in enumerate(block.arguments) if isinstance(x, Graph))
    graph, *operands = block.arguments[start:]
    given = dict(zip(graph.inputs, operands, strict=True))
    types |= {f"{block.name}.{name}": type_ for name, type_ in graph.types.items()}
    autocast = block.arguments[2] and block.arguments[1] if block.operator == _AUTOCAST else None

    def outer(x: Any) -> Any:
        return given.get(x, Ref(f"{block.name}.{x.name}")) if isinstance(x, Ref) else x

    for node in graph.nodes:
        yield replace(
            node,
            arguments=mapped(outer, node.arguments),
            keywords={key: mapped(outer, x) for key, x in node.keywords.items()},
            results=[name and f"{block.name}.{name}" for name in node.results],
            autocast=autocast if node.autocast is None else node.autocast,
        )
    is_detached = block.operator == _NO_GRAD and not block.arguments[0]
    in_place = {node.results[0] for node in graph.nodes if node.operator.endswith("_")}
    for name, y in zip(block.results, leaves(graph.outputs), strict=False):
        if name is not None:
            is_new = isinstance(y, Ref) and y.name not in in_place
            operator = "aten::detach" if is_detached and is_new else "aten::alias"
            yield Node(name, operator, "default", [outer(y)], {}, [name], {})


def parse_type(meta: dict[str, Any]) -> TensorType:
    return TensorType(
        ScalarType.of(meta["dtype"]),
        tuple(map(_size, meta["sizes"])),
        tuple(map(_size, meta["strides"])),
        _size(meta["storage_offset"]),
        meta["requires_grad"],
        meta["layout"] != _STRIDED,
    )


def _size(size: dict[str, Any]) -> Size:
    kind, content = variant(size)
    if kind == "as_int":
        return int(content)
    return Expression(content["expr_str"], (content.get("hint") or {}).get("as_int"))


def parse_argument(argument: dict[str, Any]) -> Any:
    kind, content = variant(argument)
    match kind.removeprefix("as_"):
        case "none":
            return None
        case "int" | "bool" | "string" | "ints" | "bools" | "strings" | "int_lists":
            return content
        case "float" | "floats" | "float_lists":
            return mapped(float, content)  # an infinity is written as text
        case "complex":
            return complex(float(content["real"]), float(content["imag"]))
        case "name":
            return Ref(content)
        case "tensor" | "tensors" | "nested_tensors":
            return mapped(lambda tensor: Ref(tensor["name"]), content)
        case "sym_int" | "sym_bool" | "sym_float" | "optional_tensor":
            return parse_argument(content)
        case "sym_ints" | "sym_bools" | "sym_floats" | "optional_tensors":
            return [parse_argument(item) for item in content]
        case "scalar_type":
            return ScalarType.of(content)
        case "device" | "layout" | "memory_format" as placement:
            return Placement(placement, content)
        case "graph":
            return parse_graph(content["graph"])
    return Opaque(kind.removeprefix("as_"))


def _node(node: dict[str, Any]) -> Node:
    outputs = leaves([parse_argument(y) for y in node["outputs"]])
    results = [y.name if isinstance(y, Ref) else None for y in outputs]
    arguments, keywords = [], {}
    for entry in node["inputs"]:
        if entry.get("kind") == _KEYWORD:
            keywords[entry["name"]] = parse_argument(entry["arg"])
        else:
            arguments.append(parse_argument(entry["arg"]))
    operator, overload = _operator(node["target"])
    name = node.get("name") or next(filter(None, results), operator)
    stack = _modules(node["metadata"].get("nn_module_stack", ""))
    return Node(name, operator, overload, arguments, keywords, results, stack)


def _operator(target: str) -> tuple[str, str]:
    """`torch.ops.aten.add.Tensor` is an overload of `aten::add`. Python's own have no overloads."""
    if not target.startswith("torch.ops."):
        return f"python::{target.rpartition('.')[2]}", ""
    namespace, _, rest = target.removeprefix("torch.ops.").partition(".")
    name, _, overload = rest.partition(".")
    if not name:
        raise ModelportError("the model is damaged: one of its operators has no name")
    return f"{namespace}::{name}", overload


def _modules(stack: str) -> dict[str, str]:
    """Each entry is a key, a path and a class. Nodes that PyTorch added itself have a dummy."""
    entries = (entry.split(",") for entry in stack.split(";"))
    return {
        entry[1]: entry[2].rpartition(".")[2]
        for entry in entries
        if len(entry) == 3 and not entry[1].startswith("_empty_nn_module_stack")
    }
