"""Runs the layers of a network, whose blobs are variables that branches and loops can change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from modelport.core.errors import Refusal, quoted
from modelport.ir import Builder, Val
from modelport.sources.coreml.common import Blob, coreml
from modelport.sources.coreml.schema import chosen, fields, text
from modelport.sources.coreml.stage import lookup
from modelport.sources.coreml.weights import stored_values

# Two variables of each loop. No blob can have these names, as those are UTF-8.
SKIPPING, BROKEN = "\ud800skipping", "\ud800broken"
MAX_NESTING = 24

_JUMPS = {"loopBreak": {SKIPPING, BROKEN}, "loopContinue": {SKIPPING}}


def wiring(layer: Any) -> tuple[set[str], set[str]]:
    """The blobs that a layer may read and write, with those of the networks within it."""
    kind, params = chosen(layer)
    reads, writes = set(map(text, layer.input)), set(map(text, layer.output))
    if kind in ("branch", "loop"):
        for network in fields(params).values():
            inner = wiring_of(getattr(network, "layers", ()))
            reads, writes = reads | inner[0], writes | inner[1]
    if kind == "loop":
        return reads | {text(params.conditionVar)}, writes - {SKIPPING, BROKEN}
    return reads, writes | _JUMPS.get(kind, set())


def wiring_of(layers: Sequence[Any]) -> tuple[set[str], set[str]]:
    wired = [wiring(layer) for layer in layers]
    return set().union(*(reads for reads, _ in wired)), set().union(*(w for _, w in wired))


@dataclass(frozen=True)
class Scope:
    b: Builder
    blobs: dict[str, Val]
    cuts: frozenset[str]
    is_rank5: bool
    prefix: str = ""
    nesting: int = 0

    def within(self, changed: dict[str, Val] = {}, depth: int = 1) -> Scope:
        """A scope for a subgraph. What is written in it does not change this one."""
        if self.nesting + depth > MAX_NESTING:
            raise Refusal("its branches and loops are nested too deeply")
        return replace(self, blobs=self.blobs | changed, nesting=self.nesting + depth)

    def run(self, layers: Sequence[Any], wanted: set[str]) -> None:
        """Build the layers in order. `wanted` names the blobs that are read after them."""
        for index, layer in enumerate(layers):
            kind, later, rest = chosen(layer)[0], wanted, []
            if kind in ("branch", "loop", *_JUMPS):
                rest = list(layers[index + 1 :])
                later = wanted | wiring_of(rest)[0]
            with self.b.layer(self.prefix + text(layer.name)):
                self._step(layer, later)
            if rest and SKIPPING in wiring(layer)[1] and SKIPPING in self.blobs:
                self.choose(self.blobs[SKIPPING], [], rest, wanted)
                return

    def choose(
        self, condition: Val, then: Sequence[Any], otherwise: Sequence[Any], wanted: set[str]
    ) -> None:
        """Run one of two lists of layers. A blob that only one of them makes ends with it."""
        one, other = wiring_of(then)[1], wiring_of(otherwise)[1]
        names = sorted(((one & other) | ((one | other) & self.blobs.keys())) & wanted)

        def results(layers: Sequence[Any]) -> list[Val]:
            scope = self.within()
            scope.run(layers, wanted)
            return [lookup(scope.blobs, name, "a layer after a branch") for name in names]

        chosen_values = self.b.if_(condition, lambda: results(then), lambda: results(otherwise))
        self.blobs.update(zip(names, chosen_values, strict=True))

    def _step(self, layer: Any, wanted: set[str]) -> None:
        b, (kind, params) = self.b, chosen(layer)
        inputs = [
            lookup(self.blobs, text(n), f"the layer {quoted(layer.name)}") for n in layer.input
        ]
        attrs, unknown = fields(params), "this type of layer is not known"
        if kind == "custom":
            kind, attrs = text(params.className) or kind, _custom_attributes(params)
            unknown = "a custom layer's code is in its app. modelport.register can add it"
        context = {
            "scope": self,
            "wanted": wanted,
            "outputs": len(layer.output),
            "is_rank5": self.is_rank5,
        }
        result = coreml.apply(b, kind or "layer", inputs, attrs, context, unknown)
        if result is b.poison:
            self.blobs.update(dict.fromkeys(wiring(layer)[1], b.poison))
            return
        results = list(result) if isinstance(result, (list, tuple)) else [result]
        if len(results) < len(layer.output):
            poison = b.refuse(kind, f"it cannot give {len(layer.output)} outputs")
            results = [poison] * len(layer.output)
        for name, y in zip(layer.output, results, strict=False):
            if not y.is_poisoned:
                y = Blob(b, b.unsqueeze(y, [0]) if y.shape == () else y)
            if name not in self.cuts:
                self.blobs[name] = y


def _custom_attributes(params: Any) -> dict[str, Any]:
    attrs = {text(key): chosen(value)[1] for key, value in params.parameters.items()}
    return attrs | ({"weights": list(map(stored_values, params.weights))} if params.weights else {})
