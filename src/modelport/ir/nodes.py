"""The part of `Builder` that declares ports and constants, adds nodes and records refusals."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from modelport.core.errors import ModelportError, Refusal, Unsupported, UnsupportedError, quoted
from modelport.ir import attributes, composites, literals, widening
from modelport.ir import graph as ir
from modelport.ir.annotations import KIND, LAYER, POISON, Kind
from modelport.ir.inference import MAX_IMMEDIATE, Facts, infer, infer_composite
from modelport.ir.names import Names
from modelport.ir.program import Program, State
from modelport.ir.schemas import IR_VERSION, ML, ML_OPSET, OPSET, Schema, find_schema
from modelport.ir.tensors import Array, InMemory, Tensor, from_array, to_array
from modelport.ir.traversal import remove_dead
from modelport.ir.types import STRING, ShapeLike, data_type, shape_text, to_ir_shape, value_type
from modelport.ir.val import Val, any_poisoned


class Nodes(ABC):
    def __init__(self, name: str = "model", *, _editing: Program | None = None) -> None:
        opsets = {"": OPSET, ML: ML_OPSET}
        self._model = _editing or Program(
            ir.Graph(name=name, opset_imports=opsets),
            ir_version=IR_VERSION,
            producer_name="modelport",
        )
        self._graph = self._model.graph
        self._names = Names(self._graph)
        self._literals: dict[tuple[Any, ...], Val] = {}
        self._layer = ""
        self._cursor: ir.Node | None = None  # while a pass runs, new nodes go before this one
        self._made: list[ir.Node] = []  # the nodes of the current layer
        self._refusals: dict[Unsupported, None] = {}
        self._checks: list[Callable[[ir.Graph], None]] = []
        self.poison = Val(self, ir.Value(name="poison"))
        POISON.set(self.poison.value, True)

    @property
    def opsets(self) -> dict[str, int]:
        """The version of each domain. A domain that is not listed gets version 1."""
        return self._model.opset_imports

    @property
    def open_graph(self) -> ir.Graph:
        """The graph or subgraph that new nodes go into."""
        return self._graph

    # Inputs, outputs and constants

    def input(self, name: str, dtype: Any, shape: ShapeLike | None) -> Val:
        """Declare an input of the model, or of the open subgraph.

        A dimension is a size, a name or None. Dimensions with one name must be equal at run time.
        """
        value = ir.Value()
        value.type = value_type(dtype)
        if self._graph is self._model.graph:
            self._names.claim(value, name)
            if shape is not None:
                shape = [f"{name}_dim{i}" if dim is None else dim for i, dim in enumerate(shape)]
        else:
            self._names.give(value, self.scoped(name))
        value.shape = to_ir_shape(shape)
        self._graph.inputs.append(value)
        return Val(self, value)

    def output(self, y: Any, name: str | None = None) -> Val:
        """Declare an output of the model, or of the open subgraph."""
        result = self.const(y)
        if result.is_poisoned:
            self._model.refused_outputs += (name,) if name else ()
            return result
        value, is_main = result.value, self._graph is self._model.graph
        if not (is_main and value.is_graph_input() and value.name == name):
            if (
                value.producer() is None
                or value.graph is not self._graph
                or value.is_graph_output()
            ):
                result = self._copy(result)
            if name is not None:
                (self._names.claim if is_main else self._names.give)(result.value, name)
        self._graph.outputs.append(result.value)
        return result

    def state(
        self,
        name: str,
        following: Any,
        output: str | None = None,
        *,
        initial: Array | None = None,
        is_optional: bool = False,
    ) -> None:
        """Declare that the source remembers the input `name`, and its value for the next run."""
        output = output or f"{name}_out"
        self.output(following, output)
        self._model.states += (State(name, output, initial, is_optional),)

    def const(self, data: Any, dtype: Any = None) -> Val:
        """A literal. Equal small ones are shared. A Val is passed through, cast if need be."""
        if isinstance(data, Val):
            return data if dtype is None else self.cast(data, dtype)
        array = literals.as_array(data, None if dtype is None else data_type(dtype))
        if array.size > MAX_IMMEDIATE:
            return self._constant(self.scoped("const"), array, "literal")
        content = tuple(array.flat) if array.dtype == object else array.tobytes()
        key = (array.dtype, array.shape, content)
        if (known := self._literals.get(key)) is None:
            known = self._constant("const", from_array(array.copy()), "literal")
            self._literals[key] = known
        return known

    def parameter(self, name: str, data: Any) -> Val:
        """A weight that training changes, from an array or a lazy tensor. It is never shared."""
        return self._constant(name, data, "parameter")

    def buffer(self, name: str, data: Any) -> Val:
        """A weight that training does not change, from an array or a lazy tensor."""
        return self._constant(name, data, "buffer")

    def derived(self, origin: Val, data: Any, kind: Kind) -> Val:
        """A constant that succeeds `origin`, and takes its name unless others still read it."""
        y = self._constant(origin.name, data, kind)
        if (
            origin.producer is None
            and len(origin.value.uses()) <= 1
            and not origin.value.is_graph_input()
        ):
            self._names.claim(y.value, origin.name)
        LAYER.set(y.value, origin.layer)
        return y

    def _constant(self, name: str, data: Any, kind: Kind) -> Val:
        tensor: Tensor = data
        if not isinstance(data, Tensor):
            array = literals.as_array(data, None)
            # Its owner may go on training before the model is saved.
            tensor = from_array(array.copy("K") if array.flags.writeable else array)
        if tensor.dtype == STRING and not isinstance(tensor, InMemory):
            tensor = from_array(to_array(tensor))
        value = ir.Value("", ir.TensorType(tensor.dtype), tensor.shape, tensor)
        self._names.give(value, name)
        if kind != "literal":
            KIND.set(value, kind)
            LAYER.set(value, self._layer)
        return Val(self, value)

    # Nodes

    def __getattr__(self, op_type: str) -> Callable[..., Val]:
        if not op_type[0].isupper():
            raise AttributeError(f"'Builder' object has no attribute '{op_type}'")

        def build(*inputs: Any, **attrs: Any) -> Val:
            return self.emit(op_type, inputs, attrs)[0]

        setattr(self, op_type, build)  # failing to find it again would take longer
        return build

    def node(
        self, op_type: str, /, *inputs: Any, outputs: int = 1, domain: str = "", **attrs: Any
    ) -> list[Val]:
        """Add an operator with any number of outputs, of any domain."""
        return self.emit(op_type, inputs, attrs, outputs, domain)

    def emit(
        self,
        op_type: str,
        inputs: Sequence[Any],
        attrs: dict[str, Any],
        outputs: int = 1,
        domain: str = "",
    ) -> list[Val]:
        """`node`, for inputs and attributes that are already in a list and a dict."""
        if any_poisoned(inputs):
            return [self.poison] * outputs
        if "::" in op_type:
            domain, _, op_type = op_type.rpartition("::")
        if domain == composites.DOMAIN:
            return [self._composite(op_type, inputs, attrs)]
        schema = self._schema(op_type, domain)
        operands = literals.operands(self, schema, inputs)
        if schema is not None and (misfits := widening.misfits(schema, operands, schema.allowed)):
            casts = {
                variable: (dtype, wide)
                for variable, dtype in misfits.items()
                if (wide := widening.wider(dtype, schema.allowed[variable]))
            }
            if casts:
                return widening.with_casts(self, schema, operands, attrs, outputs, casts)
        typed = attributes.to_ir(schema, attrs) if attrs else ()
        facts = infer(schema, operands, typed, outputs)
        if all(map(Facts.is_immediate, facts)):
            return [self.const(to_array(fact.tensor)) for fact in facts if fact.tensor is not None]
        results = []
        for index, value in enumerate(self._append(domain, op_type, operands, typed, outputs)):
            facts[index].record(value)
            results.append(Val(self, value))
        return results

    def _composite(self, name: str, inputs: Sequence[Any], attrs: dict[str, Any]) -> Val:
        composite = composites.COMPOSITES.get(name)
        if composite is None:
            raise Refusal(f"the domain {composites.DOMAIN} is modelport's own")
        attrs = {key: value for key, value in attrs.items() if value is not None}
        operands = literals.operands(self, self._schema("Max", ""), inputs)  # all of one type
        given = [x for x in operands if x is not None]
        if all(x.kind in ("literal", "buffer") for x in given):  # so that it folds
            return composite.decomposition(self, *operands, **attrs)
        [value] = self._append(composites.DOMAIN, name, operands, attributes.to_ir(None, attrs), 1)
        infer_composite(composite, given).record(value)
        return Val(self, value)

    def _schema(self, op_type: str, domain: str) -> Schema | None:
        opset = self._model.graph.opset_imports.setdefault(domain, ML_OPSET if domain == ML else 1)
        schema = find_schema(op_type, domain, opset)
        if schema is None and domain == "":
            raise Refusal(f"ONNX has no operator {quoted(op_type)} at opset {opset}")
        return schema

    def _append(
        self,
        domain: str,
        op_type: str,
        inputs: Sequence[Val | None],
        attrs: Sequence[ir.Attr],
        outputs: int,
    ) -> list[ir.Value]:
        values, name = [], self.scoped(op_type)
        for _ in range(outputs):
            values.append(value := ir.Value())
            self._names.give(value, name)
        operands = [None if x is None else self._adopt(x.value) for x in inputs]
        node = ir.Node(domain, op_type, operands, attrs, values, values[0].name)
        LAYER.set(node, self._layer)
        if self._cursor is not None and self._cursor.graph is self._graph:
            self._graph.insert_before(self._cursor, node)
        else:
            self._graph.append(node)
        self._made.append(node)
        return values

    def _adopt(self, value: ir.Value) -> ir.Value:
        """A constant joins the main graph when something first uses it."""
        if value.const_value is not None and value.producer() is None and value.graph is None:
            self._model.graph.initializers.add(value)
        return value

    def _copy(self, x: Val) -> Val:
        """A value of the open graph that equals `x`, even where `x` would fold."""
        [value] = self._append("", "Identity", [x], (), 1)
        value.type, value.shape = x.value.type, x.value.shape
        return Val(self, value)

    def declare(self, y: Val, dtype: Any = None, shape: ShapeLike | None = None) -> Val:
        """State a type or sizes that inference cannot know, as for a custom operator's result."""
        if y.is_poisoned:
            return y
        if dtype is not None and y.value.type is None:
            y.value.type = value_type(dtype)
        if shape is None:
            return y
        stated = list(shape)
        known = stated if y.shape is None else list(y.shape)
        pairs = list(zip(known, stated, strict=False))
        if len(known) != len(stated) or any(
            isinstance(a, int) and isinstance(z, int) and a != z for a, z in pairs
        ):
            raise Refusal(
                f"a tensor of shape {shape_text(known)} is said to be {shape_text(stated)}"
            )
        merged = tuple(a if z is None or isinstance(a, int) else z for a, z in pairs)
        if merged != y.shape:
            # What holds in a branch need not hold outside it, and inputs keep what they declared.
            if y.value.graph is not self._graph or y.value.producer() is None:
                y = self._copy(y)
            y.value.shape = to_ir_shape(merged)
        return y

    @contextmanager
    def subgraph(self) -> Iterator[ir.Graph]:
        """Open a graph to pass as an attribute. `input`, `output` and new nodes go into it."""
        outer = self._graph
        self._graph = ir.Graph(name=self.scoped("body"))
        try:
            yield self._graph
        finally:
            self._graph = outer

    # The source's layers, and what could not be converted

    @contextmanager
    def layer(self, name: str) -> Iterator[None]:
        """Record `name` as the source layer of all that is built inside."""
        outer = self._layer, self._made
        self._layer, self._made = name, []
        try:
            yield
        finally:
            self._layer, self._made = outer

    def scoped(self, name: str) -> str:
        """`name` within the current layer, as in `conv1/kernel`."""
        return f"{self._layer}/{name}" if self._layer else name

    def name_results(self, results: Sequence[Any]) -> None:
        """Give the current layer's name to those of its results that it computed itself."""
        made = set(self._made if self._layer else ())
        for index, y in enumerate(results):
            if isinstance(y, Val) and (node := y.value.producer()) and node in made:
                self._names.give_result(y.value, f"{self._layer}:{index}" if index else self._layer)
                node.name = node.outputs[0].name

    def record(self, operator: str) -> None:
        """Note that the current layer is this operator of the source."""
        self._model.source_operators[self._layer, operator] = None

    def expect_spelled_out(self) -> None:
        """Note that the source spells out Softmax and the like, which passes then look for."""
        self._model.is_spelled_out = True

    def refuse(self, operator: str, reason: str) -> Val:
        """Record that the current layer cannot be converted. Building goes on with the poison."""
        self._refusals[Unsupported(operator, self._layer, reason)] = None
        return self.poison

    def check_when_finished(self, check: Callable[[ir.Graph], None]) -> None:
        """Call this with the whole graph, for a refusal that depends on how a result is used."""
        self._checks.append(check)

    def note(self, text: str) -> None:
        """Tell the user something about the result, in the summary."""
        self._model.note(text)

    # The result

    def finish(self) -> Program:
        """The model, or an `UnsupportedError` that lists every refusal."""
        for check in self._checks:
            check(self._model.graph)
        if self._refusals:
            raise UnsupportedError(list(self._refusals), self._model)
        if not self._model.graph.outputs:
            raise ModelportError("the model has no outputs")
        remove_dead(self._model.graph)
        return self._model

    @abstractmethod
    def cast(self, x: Any, dtype: Any) -> Val: ...

    @abstractmethod
    def index(self, x: Val, key: Any) -> Val: ...
