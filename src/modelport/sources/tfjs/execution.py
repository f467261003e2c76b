"""Calls a model's layers as TensorFlow.js does, whose masks travel unlike those of Keras."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from modelport.core.errors import quoted
from modelport.ir import Val
from modelport.sources.keras.context import Context, Masked, mask_of
from modelport.sources.keras.network import REGISTRY, Results, Run
from modelport.sources.keras.order import Key, call_order
from modelport.sources.keras.structure import Layer, Network, Ref, descendants, leaves, map_leaves
from modelport.sources.tfjs import images, recurrent
from modelport.sources.tfjs.layers import LAYERS

__all__ = ["ConvertedRun", "JavaScriptRun", "images", "recurrent"]

_KEEP_MASKS = frozenset(
    """Activation AlphaDropout BatchNormalization Dense Dropout GaussianDropout GaussianNoise
    LayerNormalization PReLU ReLU SpatialDropout1D TimeDistributed""".split()  # noqa: SIM905
)
_MAKE_MASKS = ("Concatenate", "Embedding", "Masking")
_MERGES = ("Add", "Average", "Maximum", "Minimum", "Multiply")


@dataclass
class JavaScriptRun(Run):
    """A layer is handed the mask that was last met on the way, even if its own input has none."""

    latest_mask: Val | None = None
    is_remembering: bool = False  # whether a mask that an inner model meets outlives that model

    def order(self, network: Network, wanted: Sequence[Ref], given: Results) -> Iterator[Key]:
        call_order(network, wanted, given)  # rejects a cycle
        handed: dict[Key, Val | None] = {}
        for key in _depth_first(network, wanted, set(given)):
            call = network.calls[key]
            masks = [mask_of(x) for x in leaves([self.resolve(given, ref) for ref in call.refs])]
            if any(masks):
                self.latest_mask, self.is_remembering = masks[0], True
            if key not in handed:
                handed[key] = self.latest_mask
                yield key
            elif _is_stateful(call.layer) or handed[key] is not self.latest_mask:
                with self.b.layer(key[0]):
                    reason = "TensorFlow.js runs it once for each result, and the runs differ"
                    self.b.refuse(call.layer.kind, reason)

    def call(self, layer: Context, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """The keywords that a file stores with a call have no effect in TensorFlow.js."""
        source = layer.source
        if source.is_custom or REGISTRY.is_added(source.kind):
            return super().call(layer, args, {})
        masks = [mask_of(x) for x in leaves(args)]
        if source.kind in _MAKE_MASKS and all(mask is None or mask.rank for mask in masks):
            return super().call(layer, args, {})
        bare = map_leaves(lambda x: self._with_mask(x, None), args)
        if source.network is not None or source.kind == "TimeDistributed":
            result = self._enter(layer, bare)
        elif LAYERS.find(source.kind) is None:
            result = self.as_keras(layer, bare)
        else:
            context = {"layer": layer, "mask": self.latest_mask, "as_keras": self.as_keras}
            result = LAYERS.apply(self.b, source.kind, list(leaves(bare)), {}, context)
        kept = self._mask_after(source, masks[0] if masks else None)
        return map_leaves(lambda y: self._with_mask(y, kept), result)

    def as_keras(self, layer: Context, args: list[Any], **kwargs: Any) -> Any:
        return super().call(layer, args, kwargs)

    def _enter(self, layer: Context, args: list[Any]) -> Any:
        """Run an inner model, or a layer for each step."""
        outer, was_remembering = self.latest_mask, self.is_remembering
        is_stepwise = layer.source.network is None
        if is_stepwise and _is_stateful(layer.source):
            return self.b.refuse(layer.source.kind, "its steps share the state of its layer")
        entering = self._misshapen_mask() if is_stepwise and outer else outer
        self.latest_mask, self.is_remembering = entering, True
        result = self.as_keras(layer, args)
        if not was_remembering or self.latest_mask is entering:
            self.latest_mask = outer
        elif is_stepwise:
            self.latest_mask = self._misshapen_mask()
        self.is_remembering = was_remembering
        return result

    def _mask_after(self, layer: Layer, mask: Val | None) -> Val | None:
        if layer.kind == "Concatenate" or (mask and layer.kind in _MERGES):
            return self._misshapen_mask()
        inner = layer.children.get("forward_layer", layer)
        return mask if layer.kind in _KEEP_MASKS or inner.config.get("return_sequences") else None

    def _misshapen_mask(self) -> Val:
        """Stands for a mask whose axes are not batch and step. No layer can use it."""
        return self.b.const(False)

    def _with_mask(self, x: Any, mask: Val | None) -> Any:
        return Masked(self.b, x, mask) if isinstance(x, Val) else x


class ConvertedRun(Run):
    """A model from Python computes what it was trained to. Says where TensorFlow.js would not."""

    def call(self, layer: Context, args: list[Any], kwargs: dict[str, Any]) -> Any:
        kind, config = layer.source.kind, layer.config
        if (
            kind in ("CenterCrop", "Masking", "RandomHeight", "RandomWidth", "Resizing")
            or config.get("mask_zero")
            or config.get("interpolation") == "bilinear"
            or (kind == "DepthwiseConv2D" and config.get("dilation_rate", [1, 1]) != [1, 1])
        ):
            self.b.note(
                f"The model comes from Keras, and computes as there. With {quoted(layer.path)}, "
                "TensorFlow.js may give other results."
            )
        return super().call(layer, args, kwargs)


def _is_stateful(layer: Layer) -> bool:
    return any(part.config.get("stateful") for part in descendants(layer))


def _depth_first(network: Network, wanted: Sequence[Ref], known: set[Key]) -> Iterator[Key]:
    """The call behind each tensor that is needed, after its inputs, and the last of those first."""
    visited: set[Ref] = set()
    stack = [(ref, False) for ref in reversed(wanted)]
    while stack:
        ref, is_ready = stack.pop()
        key = ref.layer, ref.call
        if is_ready:
            yield key
        elif ref not in visited and key not in known:
            visited.add(ref)
            stack += [(ref, True), *((parent, False) for parent in network.calls[key].refs)]
