"""The order in which Keras calls the layers of a model."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from modelport.core.errors import ModelportError, quoted
from modelport.sources.keras.structure import Network, Ref

Key = tuple[str, int]  # a layer's name, and which of its calls


def call_order(network: Network, wanted: Sequence[Ref], known: Collection[Key]) -> list[Key]:
    """The calls that `wanted` needs, farthest from the outputs first, as Keras orders them.

    The order shows in the result, because attention takes the masks off its inputs.
    """
    parents: dict[Key, list[Key]] = {}
    finished: dict[Key, None] = {}
    stack = [((ref.layer, ref.call), False) for ref in reversed(wanted)]
    while stack:
        key, is_done = stack.pop()
        if is_done:
            finished[key] = None
        elif key not in parents:
            refs = [] if key in known else network.calls[key].refs
            parents[key] = [(ref.layer, ref.call) for ref in refs]
            stack += [(key, True), *((parent, False) for parent in reversed(parents[key]))]
        elif key not in finished:
            raise ModelportError(f"the model is damaged: the layer {quoted(key[0])} feeds itself")
    depths: dict[Key, int] = {}
    layer_depths: dict[str, int] = {}
    for key in reversed(finished):
        depth = max(depths.get(key, 0), layer_depths.get(key[0], 0))
        depths[key] = layer_depths[key[0]] = depth
        for parent in parents[key]:
            depths[parent] = max(depth + 1, depths.get(parent, 0))
    return [key for key in sorted(depths, key=lambda key: -depths[key]) if key not in known]
