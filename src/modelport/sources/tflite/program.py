"""A TFLite file as plain, checked data: subgraphs of operators and tensors, and signatures."""

from __future__ import annotations

import mmap
import struct
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, printable, quoted
from modelport.formats import tflite as schema
from modelport.formats.flatbuffer import Reader, Span
from modelport.ir import Array

MAX_NESTING = 16
MAX_OPERATORS = 500_000  # with each subgraph counted as often as it is called


@dataclass(frozen=True)
class Quantization:
    """real = (stored - zero_point) * scale, for the whole tensor or along `axis`."""

    scale: Array
    zero_point: Array
    axis: int | None


@dataclass(eq=False)
class Tensor:
    name: str
    type: str
    shape: tuple[int, ...]
    signature: tuple[int | None, ...] | None  # the shape with its unknown sizes, if it has some
    data: Span | None
    is_variable: bool = False
    quantization: Quantization | None = None
    blocks: tuple[Tensor, Tensor | None, int] | None = None  # scales, zero points, block size
    sparsity: dict[str, Any] | None = None
    problem: str | None = None  # why it cannot be converted


@dataclass(eq=False)
class Operator:
    name: str
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    attrs: dict[str, Any]
    custom_options: bytes | None  # None for a built-in operator

    @property
    def callees(self) -> list[int]:
        single = [value for key, value in self.attrs.items() if key.endswith("_subgraph")]
        return [*single, *self.attrs.get("branch_subgraphs", ())]

    @property
    def cell_states(self) -> list[Tensor]:
        """The inputs that it changes in place, and that the interpreter keeps between runs."""
        return [x for x in self.inputs if x and x.is_variable]


@dataclass(eq=False)
class Subgraph:
    name: str
    tensors: list[Tensor]
    inputs: list[Tensor]
    outputs: list[Tensor]
    operators: list[Operator]


@dataclass(frozen=True)
class Signature:
    subgraph: Subgraph
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]


@dataclass
class FlatModel:
    path: Path
    subgraphs: list[Subgraph] = field(default_factory=list)
    signatures: dict[str, Signature] = field(default_factory=dict)
    table_facts: Span | None = None

    def read(self, span: Span) -> bytes:
        try:
            with self.path.open("rb") as file:
                file.seek(span.start)
                return file.read(span.size)
        except OSError as error:
            raise ModelportError(f"cannot read {quoted(self.path)}: {error.strerror}") from error

    def reached_from(self, operators: Sequence[Operator]) -> list[Operator]:
        """These operators, and all that they call, apart from initialisation."""
        found, seen = list(operators), set()
        for operator in found:
            for index in operator.callees:
                if index not in seen and operator.name != "CALL_ONCE":
                    seen.add(index)
                    found += self.subgraphs[index].operators
        return found


def load(path: Path) -> FlatModel:
    try:
        with (
            path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            program = _Parser(path, content).program()
        _check_calls(program)
    except (IndexError, KeyError, TypeError, ValueError, struct.error) as error:
        cause = printable(str(error)) if type(error) is ValueError else "it points outside itself"
        raise ModelportError(f"{quoted(path)} is damaged or cut short: {cause}") from error
    return program


def _pick(items: Sequence[Any], index: Any, what: str) -> Any:
    if not 0 <= index < len(items):
        raise ValueError(f"it has no {what} {index}")
    return items[index]


class _Parser:
    def __init__(self, path: Path, content: Any) -> None:
        self.path, self.content = path, content
        self.reader = Reader(content, schema.TABLES, schema.ENUMS)
        self.model = self.reader.root(schema.TABLES["Model"])

    def program(self) -> FlatModel:
        if self.model["version"] != 3 or not self.model["subgraphs"]:
            raise ValueError(f"it has schema version {self.model['version']}, or no graph")
        if any(entry["name"] == "COMPRESSION_METADATA" for entry in self.model["metadata"]):
            raise ModelportError(
                f"{quoted(self.path)} has weights that are compressed for TFLite Micro, which is "
                "not supported. Convert the model as it was before the compression."
            )
        program = FlatModel(self.path, list(map(self.subgraph, self.model["subgraphs"])))
        for entry in self.model["signatures"]:
            graph = _pick(program.subgraphs, entry["subgraph"], "subgraph")
            inputs, outputs = (
                {
                    p["name"]: _pick(graph.tensors, p["tensor"], "tensor")
                    for p in sorted(entry[key], key=lambda p: p["name"])
                }
                for key in ("inputs", "outputs")
            )
            program.signatures[entry["key"]] = Signature(graph, inputs, outputs)
        for entry in self.model["metadata"]:
            if entry["name"] == schema.TABLE_FACTS:
                program.table_facts = self.buffer(entry["buffer"])
        return program

    def subgraph(self, entry: dict[str, Any]) -> Subgraph:
        tensors = [self.tensor(item, index) for index, item in enumerate(entry["tensors"])]
        for tensor, item in zip(tensors, entry["tensors"], strict=True):
            if item["quantization"]:
                self.quantize(tensor, item["quantization"], tensors)
        inputs, outputs = (
            [_pick(tensors, index, "tensor") for index in entry[key]]
            for key in ("inputs", "outputs")
        )
        operators = [self.operator(item, tensors) for item in entry["operators"]]
        _forget_overwritten(operators)
        return Subgraph(entry["name"], tensors, inputs, outputs, operators)

    def buffer(self, index: int) -> Span:
        buffer = _pick(self.model["buffers"], index, "buffer")
        return self.span(buffer["data"], buffer["offset"], buffer["size"])

    def span(self, inline: Span, offset: int, size: int) -> Span:
        """Models above 2 GB keep their data behind the flatbuffer."""
        if offset > 1 and offset + size > len(self.content):
            raise ValueError("a weight reaches beyond its end")
        return Span(offset, size) if offset > 1 else inline

    def tensor(self, entry: dict[str, Any], index: int) -> Tensor:
        data = self.buffer(entry["buffer"]) if entry["buffer"] else None
        shape, signature = tuple(entry["shape"].tolist()), entry["shape_signature"].tolist()
        if min(shape, default=0) < 0:
            signature, shape = signature or list(shape), tuple(max(size, 1) for size in shape)
        tensor = Tensor(
            entry["name"] or f"tensor_{index}",
            entry["type"],
            shape,
            tuple(None if size < 0 else size for size in signature) or None,
            data if data and data.size else None,
            entry["is_variable"],
            sparsity=entry["sparsity"],
        )
        if entry["external_buffer"]:
            tensor.problem = "its weights are in an external buffer, which is not supported"
        for dimension in entry["sparsity"]["dimensions"] if entry["sparsity"] else ():
            for key in ("segments", "indices") if dimension["is_sparse"] else ():
                description = schema.INDEX_VECTORS[dimension[f"{key}_type"]]
                dimension[key] = self.reader.table(dimension[key], description)["values"]
        return tensor

    def quantize(self, tensor: Tensor, entry: dict[str, Any], tensors: list[Tensor]) -> None:
        scale, zero_point = entry["scale"], entry["zero_point"]
        if "int" not in tensor.type:
            return
        if entry["details_type"] == 2:
            blocks = self.reader.table(entry["details"], schema.TABLES["Blockwise"], strict=True)
            zeros = (
                None
                if blocks["zero_points"] < 0
                else _pick(tensors, blocks["zero_points"], "tensor")
            )
            tensor.blocks = _pick(tensors, blocks["scales"], "tensor"), zeros, blocks["block_size"]
            if len(blocks) > 3:
                tensor.problem = "its quantisation in blocks of several axes is not supported"
        elif entry["details_type"]:
            tensor.problem = "its custom or multi-axis quantisation is not supported"
        elif scale.any():
            axis = None if len(scale) == 1 else 0 if len(tensor.shape) == 1 else entry["axis"]
            if axis is not None and _pick(tensor.shape, axis, "axis") != len(scale):
                raise ValueError(f"the tensor {quoted(tensor.name)} has {len(scale)} scales")
            zero_point = np.broadcast_to(zero_point if len(zero_point) else 0, scale.shape)
            tensor.quantization = Quantization(scale, zero_point, axis)

    def operator(self, entry: dict[str, Any], tensors: list[Tensor]) -> Operator:
        code = _pick(self.model["operator_codes"], entry["code"], "operator code")
        number = max(code["short_code"], code["code"])
        name = (
            schema.OPERATORS[number]
            if 0 <= number < len(schema.OPERATORS)
            else f"operator {number}"
        )
        attrs: dict[str, Any] = {}
        for key, known in (("options", schema.OPTIONS), ("options2", schema.OPTIONS_2)):
            if entry[key] and entry[f"{key}_type"]:
                attrs |= self.reader.table(
                    entry[key], known.get(entry[f"{key}_type"], ""), strict=True
                )
        custom = None
        if name == "CUSTOM":
            span = self.span(
                entry["custom_options"], entry["large_options_offset"], entry["large_options_size"]
            )
            name, custom = code["custom_code"], self.reader.read(span)
        return Operator(
            name,
            [None if index == -1 else _pick(tensors, index, "tensor") for index in entry["inputs"]],
            [
                Tensor("unused", "float32", (), None, None)
                if index == -1
                else _pick(tensors, index, "tensor")
                for index in entry["outputs"]
            ],
            {key: v.tolist() if isinstance(v, np.ndarray) else v for key, v in attrs.items()},
            custom,
        )


def _forget_overwritten(operators: Sequence[Operator]) -> None:
    """A cell's state that is set before its one use carries nothing from run to run."""
    readers = Counter(x for operator in operators for x in operator.cell_states)
    for operator in operators:
        readers.subtract(operator.cell_states)
        for y in operator.outputs:
            y.is_variable &= readers[y] != 1


def _check_calls(program: FlatModel) -> None:
    """Subgraphs must exist, and must not call each other without end."""
    calls = [[i for op in graph.operators for i in op.callees] for graph in program.subgraphs]
    sizes = [len(graph.operators) + 1 for graph in program.subgraphs]
    totals = sizes
    for _ in range(MAX_NESTING + 1):
        deeper = [
            size + sum(_pick(totals, i, "subgraph") for i in own)
            for size, own in zip(sizes, calls, strict=True)
        ]
        if max(deeper) > MAX_OPERATORS:
            raise ModelportError(f"the model runs more than {MAX_OPERATORS:,} operators")
        if deeper == totals:
            return
        totals = deeper
    raise ModelportError(f"the model's subgraphs call each other more than {MAX_NESTING} deep")
