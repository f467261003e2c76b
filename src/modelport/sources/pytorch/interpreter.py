"""Walks a graph, and calls the function of each operator."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, Refusal, quoted
from modelport.ir import Builder, Val
from modelport.ir.annotations import ELEMENTS
from modelport.ir.types import Dim
from modelport.ops.fourier import Complex
from modelport.sources.pytorch import memory
from modelport.sources.pytorch.graph import (
    Graph,
    Node,
    Opaque,
    Ref,
    ScalarType,
    TensorType,
    leaves,
    mapped,
)
from modelport.sources.pytorch.memory import Tensor, View
from modelport.sources.pytorch.ops import complex_numbers, writing
from modelport.sources.pytorch.ops.common import OPERATORS
from modelport.sources.pytorch.sizes import Expression, Sizes

_UNKNOWN = 'this operator is not supported. Add it with modelport.register("pytorch", ...)'


def layer_of(node: Node, module: str) -> str:
    """`module` is that of the node before, for one that records none."""
    return f"{module if node.module is None else node.module}/{node.name}"


def out_of_place(operator: str) -> str | None:
    """For an operator that writes into its first argument, the one that only gives the result."""
    namespace, _, name = operator.partition("::")
    if namespace != "aten" or not name.endswith("_"):
        return None
    if name.endswith("__"):
        is_augmented = name.startswith("__i") and name != "__invert__"
        return f"aten::__{name.removeprefix('__i')}" if is_augmented else None
    return operator.removesuffix("_")


@dataclass
class Scope:
    """The tensors of one run of a graph."""

    graph: Graph
    tensors: dict[str, Tensor]

    def tensor(self, given: Any) -> Tensor:
        if not isinstance(given, Ref):
            return Tensor(given)
        if given.name not in self.tensors:
            raise ModelportError(f"the model is damaged: nothing computes {quoted(given.name)}")
        return self.tensors[given.name]

    def type_of(self, given: Any) -> TensorType | None:
        return self.graph.types.get(given.name) if isinstance(given, Ref) else None


class Interpreter:
    def __init__(self, b: Builder, sizes: Sizes) -> None:
        self.b, self.sizes = b, sizes
        self.modules: dict[str, str] = {}
        self._module = ""
        self._dimensions: set[Expression] = set()  # the expressions that are some tensor's size

    def run(
        self,
        scope: Scope,
        nodes: Sequence[Node],
        after: Callable[[Node, Scope], None] = lambda node, scope: None,
    ) -> None:
        sizes = (size for type_ in scope.graph.types.values() for size in type_.sizes)
        self._dimensions.update(size for size in sizes if isinstance(size, Expression))
        for node in nodes:
            self.modules |= node.modules
            layer = layer_of(node, self._module)
            self._module = layer.rpartition("/")[0]
            with self.b.layer(layer):
                try:
                    results = self._step(node, scope, layer)
                except Refusal as refusal:
                    poison = self.b.refuse(node.operator, str(refusal))
                    results = [Tensor(poison) for _ in node.results]
                except Exception as error:
                    error.add_note(f"while converting {quoted(node.operator)} at {quoted(layer)}")
                    raise
            scope.tensors |= {k: y for k, y in zip(node.results, results, strict=False) if k}
            after(node, scope)

    def _function(self, graph: Graph, *values: Any) -> list[Any]:
        """A branch or the body of a loop."""
        if any(isinstance(x, Complex) for x in values):
            raise Refusal("its operands are complex. Pass them through torch.view_as_real.")
        tensors = [Tensor(x) for x in values]
        pairs = zip(graph.inputs, tensors, strict=True)
        scope = Scope(graph, {x.name: tensor for x, tensor in pairs if isinstance(x, Ref)})
        self.run(scope, graph.nodes)
        if any(tensor.is_written for tensor in tensors):
            raise Refusal("its body writes into one of its operands")
        return [scope.tensor(y).read() for y in leaves(graph.outputs)]

    def _step(self, node: Node, scope: Scope, layer: str) -> list[Tensor]:
        target, pure = node.keywords.get("out"), out_of_place(node.operator)
        if target is not None:
            node = replace(node, keywords={k: v for k, v in node.keywords.items() if k != "out"})
        elif pure is not None:
            target = node.arguments[0]
            node = node if OPERATORS.find(node.operator) else replace(node, operator=pure)
        arguments = mapped(partial(self._resolved, scope), node.arguments)
        keywords = {
            key: mapped(partial(self._resolved, scope), x)
            for key, x in node.keywords.items()
            if x is not None
        }
        results = self._apply(node, scope, arguments, keywords)
        name, source = (
            node.operator.removeprefix("aten::"),
            scope.type_of(next(iter(node.arguments), 0)),
        )
        types = [scope.graph.types.get(y or "") for y in node.results]
        if source and types and types[0] and memory.is_view(name, node, source, types[0]):
            base = scope.tensor(node.arguments[0])

            def pick(index: int, whole: Any, is_typed: bool = True) -> Any:
                with self.b.layer(layer):
                    return self._apply(node, scope, [whole, *arguments[1:]], keywords, is_typed)[
                        index
                    ]

            return [
                View(
                    y,
                    base,
                    partial(pick, i),
                    partial(self._store, name, arguments, partial(pick, i)),
                )
                for i, y in enumerate(results)
            ]
        if target is None:
            return [Tensor(y) for y in results]
        tensor = scope.tensor(target)
        tensor.write(results[0])
        return [tensor]

    def _store(
        self, name: str, arguments: list[Any], pick: Callable[..., Any], whole: Any, part: Any
    ) -> Any:
        if _is_poisoned([whole, part]):
            return self.b.poison
        positions = partial(pick, is_typed=False)
        return writing.through_view(self.b, name, arguments[1:], positions, whole, part)

    def _resolved(self, scope: Scope, given: Any) -> Any:
        if isinstance(given, Ref):
            if (value := scope.tensor(given).read()) is None:
                raise Refusal(
                    f"it reads {quoted(given.name)}, which only PyTorch's own kernels use"
                )
            return value
        if isinstance(given, Graph):
            return partial(self._function, given)
        if isinstance(given, Opaque):
            raise Refusal(f"it has an argument of the kind {quoted(given.kind)}")
        return given.dtype if isinstance(given, ScalarType) else given

    def _apply(
        self,
        node: Node,
        scope: Scope,
        arguments: list[Any],
        keywords: Mapping[str, Any],
        is_typed: bool = True,
    ) -> list[Any]:
        b, name = self.b, f"{node.operator}.{node.overload}"
        if OPERATORS.is_added(node.operator) or not OPERATORS.find(name):
            name = name if OPERATORS.is_added(name) else node.operator
        types = [scope.graph.types.get(y or "") for y in node.results]
        given = [arguments, list(keywords.values())]
        if OPERATORS.find(name) and _is_poisoned(given):
            b.record(name)
            return [b.poison] * len(types)
        if any(type_ and type_.is_sparse for type_ in types):
            raise Refusal("sparse tensors are not supported")
        first = types[0] if types else None
        context = {
            "dtype": first and first.dtype,
            "result_count": len(types),
            "result_shape": first and self.shape_of(first),
            "source_type": scope.type_of(next(iter(node.arguments), None)),
        }

        def apply(operands: list[Any]) -> list[Any]:
            y = OPERATORS.apply(b, name, operands, keywords, context, _UNKNOWN)
            return [y] * len(types) if y is b.poison else list(leaves(y))

        is_complex = first is not None and first.scalar_type.is_complex
        if is_complex or any(isinstance(x, (Complex, complex)) for x in leaves(given)):
            results = complex_numbers.apply(b, name, apply, arguments, keywords, context)
        else:
            results = apply(arguments)
        if len(results) < len(types):
            raise Refusal(f"it gives {len(results)} results where PyTorch has {len(types)}")
        pairs = zip(results, types, strict=False)
        return [self.typed(y, type_) if type_ and is_typed else y for y, type_ in pairs]

    def shape_of(self, type_: TensorType) -> list[Dim]:
        return [self.sizes.dim(size) for size in type_.sizes]

    def typed(self, y: Any, type_: TensorType) -> Any:
        """A result with the type and the sizes that PyTorch recorded for it."""
        b = self.b
        if y is None or _is_poisoned(y):
            return y
        if type_.scalar_type.is_complex:
            real = replace(type_, scalar_type=ScalarType("real", type_.dtype))
            y = complex_numbers.as_complex(b, y, type_.dtype)
            return Complex(self.typed(y.real, real), self.typed(y.imag, real))
        if isinstance(y, Complex):
            raise Refusal("it makes real numbers of complex ones. Take torch.real first.")
        y = b.cast(b.declare(y, type_.dtype) if isinstance(y, Val) else y, type_.dtype)
        if type_.is_number and y.kind == "literal":
            return y.const.item()
        if isinstance(type_.number, Expression) and type_.number in self._dimensions:
            ELEMENTS.set(y.value, np.array(self.sizes.dim(type_.number), object))
        shape = self.shape_of(type_)
        if y.value.producer() is None and y.shape is not None and y.rank == len(shape):
            return y  # an input or a weight, whose sizes are known already
        return b.declare(y, shape=shape)


def _is_poisoned(nested: Any) -> bool:
    parts = leaves([[x.real, x.imag] if isinstance(x, Complex) else x for x in leaves(nested)])
    return any(isinstance(x, Val) and x.is_poisoned for x in parts)
