"""The sublayers, parameters and buffers of the model, and their values."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from modelport.ir import Array, Node, Val
from modelport.ir import graph as ir
from modelport.ir.types import type_name
from modelport.targets.paddle.scopes import Path, Place, Scopes
from modelport.targets.paddle.spelling import call, held, literal
from modelport.targets.paddle.weights import Load


@dataclass(frozen=True)
class Weight:
    """A constant of the graph, as a sublayer holds it."""

    source: Val
    arrange: Callable[[Array], Array] | None = None
    aliases: Sequence[str] = ()  # further keys under which Paddle lists the same tensor


@dataclass(eq=False)
class Member:
    place: Place
    kind: str  # a word for it, should its own name not do
    constructor: str
    is_layer: bool = False
    is_parameter: bool = False
    state: dict[str, Load] = field(default_factory=dict)  # by what follows its own key
    frozen: list[str] = field(default_factory=list)


def is_stored(x: Val | None) -> bool:
    """Whether `x` is a constant of its own, and no result of a computation on weights."""
    return x is not None and x.is_const and (x.producer is None or x.kind == "literal")


def _loader(x: Val, dtype: str, arrange: Callable[[Array], Array] | None = None) -> Load:
    def load() -> Array:
        array = x.require_const("a weight").astype(dtype, copy=False)
        return array if arrange is None else arrange(array)

    return load


class Members:
    """Statements read a member by a temporary name, until its place in the tree is settled."""

    def __init__(self, scopes: Scopes) -> None:
        self.scopes = scopes
        self.all: list[Member] = []
        self.words: dict[str, tuple[Member, str]] = {}  # with what follows it, such as ".weight"
        self._homes: dict[ir.Value, str] = {}
        self._layers: dict[tuple[object, ...], str] = {}

    def _word(self, member: Member, slot: str = "") -> str:
        word = f"self.member__{len(self.words)}"
        self.words[word] = member, slot
        return word

    def tensor(self, x: Val, scope: Path) -> str:
        """Source that reads a constant. Unless a sublayer has it, it becomes a member."""
        if x.value not in self._homes:
            # Quantised weights stay as small as they are.
            is_small = type_name(x.dtype) in ("int8", "uint8", "int16")
            dtype = type_name(x.dtype) if is_small else held(x.dtype)
            is_parameter = x.kind == "parameter" and x.dtype.is_floating_point()
            if is_parameter:
                kind = None if dtype == "float32" else dtype
                constructor = call("self.create_parameter", x.dims, dtype=kind)
            else:
                constructor = call("paddle.zeros", x.dims, literal(dtype))
            member = Member(self.scopes.for_tensor(x, scope), "weight", constructor)
            member.is_parameter, member.state = is_parameter, {"": _loader(x, dtype)}
            self.all.append(member)
            self._homes[x.value] = self._word(member) + '.astype("int32")' * is_small
        return self._homes[x.value]

    def sublayer(
        self, node: Node, scope: Path, constructor: str, weights: Mapping[str, Weight]
    ) -> str | None:
        """Source that names a sublayer with these weights, or None if no sublayer can own them.

        Two uses of the same weights get one sublayer, so that training does not untie them.
        """
        sources = {slot: weight.source for slot, weight in weights.items()}
        forms = [weight.arrange is None for weight in weights.values()]
        key: tuple[object, ...] = (constructor, *sources.values(), *forms)
        if not weights:  # a module that is called twice has one Dropout
            key = (
                (constructor, scope) if scope and constructor.startswith("nn.Dropout(") else (node,)
            )
        if key in self._layers:
            return self._layers[key]
        place = self.scopes.for_sublayer(node, scope, sources)
        if not place or not all(self._is_free(node, x, weights) for x in weights.values()):
            return None
        member = Member(place, node.node.op_type, constructor, is_layer=True)
        self.all.append(member)
        for slot, weight in weights.items():
            x = weight.source
            for entry in (slot, *weight.aliases):
                member.state[f".{entry}"] = _loader(x, "float32", weight.arrange)
            if x.kind != "parameter" and slot not in ("_mean", "_variance"):
                member.frozen.append(slot)
            if x.kind != "literal" and weight.arrange is None:
                self._homes[x.value] = self._word(member, f".{slot}")
        self._layers[key] = self._word(member)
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
