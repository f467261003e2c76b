"""The Builder that replaces the standard's nodes by LiteRT's built-in operators."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, INT32, STRING, DataType, Node, Val, attributes
from modelport.ir import graph as ir
from modelport.ir.program import Program
from modelport.ir.registry import F, registry
from modelport.ir.types import ShapeLike, type_name
from modelport.ir.widening import wider
from modelport.passes.definitions.rewriter import Rewriter
from modelport.passes.matching import perm_of
from modelport.targets.tflite.grids import Grid
from modelport.targets.tflite.kernels import DOMAIN, KERNELS, TYPES, Types
from modelport.targets.tflite.sizes import Sizes

REGISTRY = registry("to-tflite")
op = REGISTRY.op
# The operators that are replaced before the layout is chosen, since they bring Transposes.
LAYERS: set[str] = set()

Form = tuple[DataType, ShapeLike | None]
_INT32 = np.iinfo(np.int32)


def layer(*names: str, harmless: Sequence[str] = ()) -> Callable[[F], F]:
    LAYERS.update(names)
    return op(*names, harmless=harmless)


def require_type(value: ir.Value, types: Types = TYPES) -> None:
    if not isinstance(value.type, ir.TensorType):
        kind = "sequences, maps or optional values"
        raise Refusal("its type is unknown" if value.type is None else f"LiteRT has no {kind}")
    if value.type.dtype not in types:
        raise _lacking(value.type.dtype)


def _lacking(dtype: DataType) -> Refusal:
    if dtype == DOUBLE:
        return Refusal(
            "LiteRT does not compute in float64. Convert a tabular model with --float32. "
            "If a network computes with its inputs' sizes, fix those with --inputs"
        )
    return Refusal(f"LiteRT cannot do this with {'text' if dtype == STRING else type_name(dtype)}")


class Selector(Rewriter):
    current: Node  # the node that is being replaced

    def __init__(self, model: Program) -> None:
        super().__init__(model)
        self.sizes = Sizes()
        self._arranged: dict[tuple[Any, ...], Val] = {}

    @property
    def result(self) -> Val:
        """What is known of the result that is being built."""
        return self.current.outputs[0]

    def builtin(self, name: str, *inputs: Any, form: Form | None = None, **options: Any) -> Val:
        """An operator with one result, of this `form` or else of the current result's."""
        form = form or (self.result.dtype, self.result.shape)
        return self.builtins(name, inputs, [form], **options)[0]

    def builtins(
        self, name: str, inputs: Sequence[Any], forms: Sequence[Form], **options: Any
    ) -> list[Val]:
        """Data of a type that the kernel lacks is computed in a wider one."""
        kernel, operands = KERNELS[name], [x if x is None else self.const(x) for x in inputs]
        data = [x for x in operands[kernel.data] if x is not None]
        if not data or (narrow := data[0].dtype) in kernel.types:
            return self.exactly(name, operands, forms, **options)
        if (wide := wider(narrow, kernel.types)) is None:
            raise _lacking(narrow)
        operands[kernel.data] = [x and self.cast(x, wide) for x in operands[kernel.data]]
        widened = [(wide if dtype == narrow else dtype, shape) for dtype, shape in forms]
        return [
            y if y.dtype == dtype else self.exactly("CAST", [y], [(dtype, y.shape)], narrows=1)[0]
            for y, (dtype, _) in zip(
                self.exactly(name, operands, widened, **options), forms, strict=True
            )
        ]

    def exactly(
        self, name: str, inputs: Sequence[Any], forms: Sequence[Form], **options: Any
    ) -> list[Val]:
        results = self.emit(name, inputs, options, len(forms), DOMAIN)
        return [self.declare(y, *form) for y, form in zip(results, forms, strict=True)]

    def statement(self, name: str, *inputs: Val, **options: Any) -> None:
        """An operator without results. Any later removal of dead nodes would drop it."""
        operands = [self._adopt(x.value) for x in inputs]
        node = ir.Node(DOMAIN, name, operands, attributes.to_ir(None, options), [])
        if self._cursor is None:
            self._graph.append(node)
        else:
            self._graph.insert_before(self._cursor, node)

    def quantize(self, x: Val, grid: Grid, dtype: DataType) -> Val:
        return self.exactly("QUANTIZE", [x], [(dtype, x.shape)], **grid.attributes)[0]

    def dequantize(self, x: Val, grid: Grid) -> Val:
        return self.exactly("DEQUANTIZE", [x], [(DataType.FLOAT, x.shape)], **grid.attributes)[0]

    def int32(self, x: Any) -> Val:
        """Indices or sizes as the kernels take them. A bound far out stays far out."""
        x = x if isinstance(x, Val) else self.const(np.asarray(x, np.int64))
        if x.dtype != INT32 and (known := x.const) is not None:
            return self.const(known.clip(-_INT32.max, _INT32.max).astype(np.int32))
        return self.cast(x, INT32)

    def arranged(self, weight: Val, order: Sequence[int], added: int | None = None) -> Val:
        """A weight with its axes in this order, and then one more at `added`.

        Integers stay integers, and a weight that several layers share is stored once.
        """
        source = weight.producer
        if source and source.op_type == "DequantizeLinear" and not source.attrs.get("block_size"):
            axis = list(order).index(source.attrs.get("axis", 1) % weight.rank)
            axis += added is not None and added <= axis
            codes = self.arranged(source.inputs[0], order, added)
            return self.again(source, codes, *source.inputs[1:], axis=axis)[0]
        if source and source.op_type == "Transpose" and (perm := perm_of(source)):
            return self.arranged(source.inputs[0], [perm[axis] for axis in order], added)
        key = weight, tuple(order), added
        if key in self._arranged:
            return self._arranged[key]
        y = self.unsqueeze(self.transpose(weight, order), [] if added is None else [added])
        if y != weight and y.is_const:
            y = self._arranged[key] = self.stored(y, weight)
        return y

    def stored(self, y: Val, origin: Val | None = None) -> Val:
        """A constant as a tensor of the file, named after the weight that it comes from."""
        origin = origin or y
        while origin.producer is not None and origin.producer.inputs:
            weights = [x for x in origin.producer.inputs if x is not None and x.kind == y.kind]
            if not weights:
                break
            origin = weights[0]
        return self._constant(origin.name, y.value.const_value, y.kind or "literal")

    @contextmanager
    def inside(self, graph: ir.Graph) -> Iterator[None]:
        """Go on building at the end of a subgraph."""
        outer = self._graph, self._cursor
        self._graph, self._cursor = graph, None
        try:
            yield
        finally:
            self._graph, self._cursor = outer

    @contextmanager
    def after(self, node: ir.Node) -> Iterator[None]:
        """Build just behind `node`, as part of its layer."""
        with self.at(node):
            self._cursor = node.following
            yield
