"""Where the source's names put each node and each weight.

PyTorch states its modules, and a weight's name is its key in the `state_dict`. In other formats the
names only suggest scopes, as in `encoder/dense/kernel`.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from modelport.ir import Node, Val, traits
from modelport.ir import graph as ir
from modelport.ir.annotations import KIND, LAYER
from modelport.ir.attributes import subgraphs
from modelport.ir.program import Program
from modelport.ir.traits import Trait
from modelport.targets.paddle import naming

Path = tuple[str, ...]

MAX_DEPTH = 16
# For each weight of Paddle's layers, the names from PyTorch and its exporter that it may stand for.
_SLOTS = {
    "weight": ("weight",),
    "_weight": (),
    "scale": (),
    "bias": ("bias", "weight_bias"),
    "_mean": ("running_mean",),
    "_variance": ("running_var",),
}
_CALL = re.compile(r"(Stateful)?PartitionedCall(_\d+)?(:\d+)?")


@dataclass(frozen=True)
class Place:
    """Where a sublayer or a weight would like to be."""

    scope: Path
    name: str
    is_key: bool = False  # its name is to be kept letter for letter
    is_loose: bool = False  # its scope is no reason for a class, so it joins the nearest one

    @property
    def path(self) -> Path:
        return (*self.scope, self.name)


def shared_start(paths: Iterable[Path]) -> Path:
    first, *others = paths
    for other in others:
        pairs = enumerate(zip(first, other, strict=False))
        first = first[: next((i for i, (a, z) in pairs if a != z), len(other))]
    return first


def _dotted(path: str) -> Path:
    return tuple(path.split(".", MAX_DEPTH)) if path else ()


def _slashed(name: str) -> Path:
    parts = name.partition(";")[0].split("/", MAX_DEPTH)  # TFLite lists the layers that it fused
    return tuple(part for part in parts if part and not _CALL.fullmatch(part))


class Scopes:
    def __init__(self, program: Program) -> None:
        self.classes = {_dotted(path): name for path, name in program.modules.items()}
        self._program = program
        weights = [x for x in program.graph.initializers.values() if KIND.is_set(x)]
        self._keys = {x: key for x in weights if (key := self._key(x.name or ""))}
        self._held = Counter(key[:i] for key in self._keys.values() for i in range(len(key)))
        self.of: dict[ir.Node, Path] = {}
        self._assign(program.graph, ())

    def _key(self, name: str) -> Path | None:
        key = _dotted(name)
        if not self.classes or not key or re.search(r"[/:]", name):
            return None
        # An exporter's own constants have plain names too.
        return key if len(key) > 1 or self._program.origin is None else None

    def _stated(self, node: ir.Node, outer: Path | None) -> Path | None:
        layer = LAYER.of(node)
        if not self.classes:
            return _slashed(layer) or None
        if layer in self._program.layer_modules:
            return _dotted(self._program.layer_modules[layer])
        scope = _dotted(layer.partition("/")[0]) if "/" in layer else ()
        # Within a branch or a loop, PyTorch records no further modules.
        if self._program.origin is None and layer and scope != outer:
            return scope
        before = node.inputs[0].producer() if node.inputs and node.inputs[0] else None
        if before in self.of and traits.has(node.op_type, Trait.UNARY):
            *container, item = self.of[before] or ("",)
            if item.isdecimal() and any(x in self._keys for x in before.inputs):
                return tuple(container)  # an activation, as the next item of a Sequential
        # The exporter renames the matrix of a Linear, and leaves its bias.
        after = node.outputs[0].consumers() if node.op_type == "MatMul" else ()
        read = [*node.inputs, *(x for add in after for x in add.inputs)]
        return next((self._keys[x][:-1] for x in read if x in self._keys), None)

    def _assign(self, graph: ir.Graph, outer: Path) -> None:
        """A node that states no scope gets the one that holds both its neighbours."""
        waiting: list[ir.Node] = []
        last = outer
        for node in graph:
            if (
                scope := self._stated(node, None if graph is self._program.graph else outer)
            ) is None:
                waiting.append(node)
                continue
            self.of |= dict.fromkeys(waiting, shared_start([last, scope]))
            self.of[node], last, waiting = scope, scope, []
        self.of |= dict.fromkeys(waiting, outer)
        for node in graph:
            for inner in subgraphs(node):
                self._assign(inner, self.of[node])

    def for_tensor(self, x: Val, scope: Path) -> Place:
        if key := self._keys.get(x.value):
            return Place(key[:-1], key[-1], is_key=True)
        if x.kind != "literal" and not self.classes and (owner := _owner_in(scope, x.name)):
            return Place(owner, _slashed(x.name)[-1])
        readers = [self.of.get(node, scope) for node in x.value.consumers()]
        common = shared_start([scope, *readers])
        name = "/".join(part for part in _slashed(x.name) if part not in common[:-1])
        if naming.is_made_up(name) or (self.classes and "/" in x.name):
            name = "weight" if x.kind == "parameter" else "constant"
        return Place(common, name, is_loose=True)

    def for_sublayer(self, node: Node, scope: Path, weights: Mapping[str, Val]) -> Place | None:
        """None if the weights would not keep their keys in a sublayer."""
        kind = node.node.op_type
        keys = {slot: self._keys[x.value] for slot, x in weights.items() if x.value in self._keys}
        if keys:
            owner = next(iter(keys.values()))[:-1]
            fits = all(
                key[:-1] == owner and key[-1] in _SLOTS.get(slot, key[-1:])
                for slot, key in keys.items()
            )
            is_alone = self._held[owner] == len(set(keys.values()))
            if owner and fits and is_alone:
                return Place(owner[:-1], owner[-1], is_key=True)
            return None if keys.keys() <= _SLOTS.keys() else Place(owner, kind, is_loose=True)
        if self.classes:
            is_own = bool(weights) or _is_dropout(scope, self.classes.get(scope, ""))
            if scope and is_own and not self._held[scope]:
                return Place(scope[:-1], scope[-1], is_key=True)
            return Place(scope, kind, is_loose=True)
        named = [x.name for x in weights.values() if x.kind != "literal"]
        path = _layer_path(scope, named[0] if named else "")
        if not path or not (weights or _is_dropout(path, "") or len(path) == 1):
            return Place(scope, kind, is_loose=True)
        return Place(path[:-1], kind if naming.is_made_up(path[-1]) else path[-1])


def _is_dropout(scope: Path, class_name: str) -> bool:
    return "drop" in "".join([*scope[-1:], class_name]).lower()


def _owner_in(scope: Path, weight: str) -> Path:
    """The layer that a weight's name speaks of, if the scope of its reader agrees."""
    owner = _slashed(weight)[:-1]
    if owner[: len(scope)] == scope:
        return owner
    for depth in reversed(range(len(scope) if owner else 0)):
        # TensorFlow numbers a scope when it traces a layer again.
        if re.fullmatch(rf"{re.escape(owner[-1])}(_\d+)?", scope[depth]):
            return (*scope[:depth], owner[-1])
    return ()


def _layer_path(scope: Path, weight: str) -> Path:
    if owner := _owner_in(scope, weight):
        return owner
    if len(owner := _slashed(weight)[:-1]) > 1 and owner[:-1] == scope[: len(owner) - 1]:
        return owner  # TFLite names fused layers after the last of them
    if len(scope) > 1 and scope[-1][0].isupper():  # an operator within its layer's scope
        return scope[:-1]
    return _slashed(naming.owner_of(weight) or "") or scope
