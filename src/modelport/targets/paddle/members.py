"""What the layer's `__init__` creates: sublayers, parameters and buffers, and their values."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import onnx_ir as ir

from modelport.ir import Array, Node, Val
from modelport.ir.types import type_name
from modelport.targets.paddle import naming
from modelport.targets.paddle.spelling import call, held, literal
from modelport.targets.paddle.statements import Statement
from modelport.targets.paddle.weights import Load


@dataclass(frozen=True)
class Weight:
    """A constant of the graph, as a sublayer holds it."""

    source: Val
    arrange: Callable[[Array], Array] | None = None
    aliases: Sequence[str] = ()  # further keys under which Paddle lists the same tensor


def is_stored(x: Val | None) -> bool:
    """Whether `x` is a constant of its own, and no result of a computation on weights."""
    return x is not None and x.is_const and (x.producer is None or x.kind == "literal")


def _loader(x: Val, dtype: str, arrange: Callable[[Array], Array] | None = None) -> Load:
    def load() -> Array:
        array = x.require_const("a weight").astype(dtype, copy=False)
        return array if arrange is None else arrange(array)

    return load


class Members:
    def __init__(self, common_scopes: set[str]) -> None:
        self.statements: list[Statement] = []
        self.state: dict[str, Load] = {}
        self._names = naming.Namespace(naming.PYTHON | naming.LAYER, common_scopes)
        self._homes: dict[ir.Value, str] = {}
        self._layers: dict[tuple[object, ...], str] = {}

    def _line(self, text: str, target: str | None = None) -> None:
        self.statements.append(Statement(0, [target] if target else (), text))

    def tensor(self, x: Val) -> str:
        """Source that reads a constant. Unless a sublayer has it, it becomes a member."""
        if x.value not in self._homes:
            # Quantised weights stay as small as they are.
            is_small = type_name(x.dtype) in ("int8", "uint8", "int16")
            dtype = type_name(x.dtype) if is_small else held(x.dtype)
            name = self._names.fresh(x.name, "weight")
            if x.kind == "parameter" and x.dtype.is_floating_point():
                kind = None if dtype == "float32" else dtype
                self._line(call("self.create_parameter", x.dims, dtype=kind), f"self.{name}")
            else:
                zeros = call("paddle.zeros", x.dims, literal(dtype))
                self._line(call("self.register_buffer", literal(name), zeros))
            self.state[name] = _loader(x, dtype)
            self._homes[x.value] = f"self.{name}" + '.astype("int32")' * is_small
        return self._homes[x.value]

    def sublayer(self, node: Node, constructor: str, weights: Mapping[str, Weight]) -> str | None:
        """Source that names a sublayer with these weights, or None if no sublayer can own them.

        Two uses of the same weights get one sublayer, so that training does not untie them.
        """
        sources = [weight.source for weight in weights.values()]
        forms = [weight.arrange is None for weight in weights.values()]
        key = (constructor, *sources, *forms) if weights else (node,)
        if key in self._layers:
            return self._layers[key]
        if not all(self._is_free(node, weight, weights) for weight in weights.values()):
            return None
        owner = naming.owner_of(sources[0].name) if sources else None
        name = self._names.fresh(owner or node.outputs[0].layer, node.op_type)
        self._line(constructor, f"self.{name}")
        for slot, weight in weights.items():
            x = weight.source
            for entry in (slot, *weight.aliases):
                self.state[f"{name}.{entry}"] = _loader(x, "float32", weight.arrange)
            if x.kind != "parameter" and slot not in ("_mean", "_variance"):
                self._line("False", f"self.{name}.{slot}.trainable")
            if x.kind != "literal" and weight.arrange is None:
                self._homes[x.value] = f"self.{name}.{slot}"
        self._layers[key] = f"self.{name}"
        return self._layers[key]

    def _is_free(self, node: Node, weight: Weight, weights: Mapping[str, Weight]) -> bool:
        x = weight.source
        if not is_stored(x) or held(x.dtype) != "float32":
            return False
        if x.kind != "parameter" and (x.kind == "literal" or x.value not in self._homes):
            return True  # it never changes, so a copy is as good
        if x.value in self._homes:
            return False
        if weight.arrange is None:
            return sum(other.source == x for other in weights.values()) == 1
        # Nothing else can read it once it is rearranged.
        owned = [other.source for other in weights.values()]
        users = x.consumers
        is_alone = len(users) == 1 and users[0].inputs.count(x) == 1
        return not x.value.is_graph_output() and (
            is_alone or all(_same_use(user, node, owned) for user in users)
        )


def _same_use(one: Node, other: Node, weights: Sequence[Val]) -> bool:
    def use(node: Node) -> object:
        return node.op_type, node.attrs, {i: x for i, x in enumerate(node.inputs) if x in weights}

    return one == other or (one.op_type == other.op_type and use(one) == use(other))
