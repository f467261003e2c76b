"""A Keras model as plain data: layers, the calls between them, and their weights."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from modelport.ir.tensors import Tensor

Version = tuple[int, int]


@dataclass(frozen=True)
class Ref:
    """One result of one call of a layer. Without an index, all its results."""

    layer: str
    call: int
    index: int | None
    shape: tuple[int | None, ...] | None = None  # Keras 3 records these two
    dtype: str | None = None


@dataclass(eq=False)
class Call:
    """A call of a layer. Its arguments are nests of Refs and constants."""

    layer: Layer
    args: list[Any]
    kwargs: dict[str, Any]

    @property
    def refs(self) -> list[Ref]:
        return [leaf for leaf in leaves([self.args, self.kwargs]) if isinstance(leaf, Ref)]


@dataclass
class Network:
    """The graph of a Sequential or a functional model."""

    calls: dict[tuple[str, int], Call]
    inputs: list[Ref]
    outputs: list[Ref]


@dataclass(eq=False)
class Layer:
    """A layer, an operation or a model."""

    kind: str  # its name in the registry
    class_name: str
    name: str
    config: dict[str, Any]
    is_custom: bool = False
    is_trainable: bool = True
    # The layers inside it: those of a model by name, others by the attribute that holds them.
    children: dict[str, Layer] = field(default_factory=dict)
    network: Network | None = None
    call_count: int = 1  # with all the calls inside it
    weights: dict[str, Tensor] = field(default_factory=dict)
    vocabulary: list[Any] | None = None

    @property
    def is_operation(self) -> bool:
        return self.kind.startswith(("ops.", "tf."))


@dataclass(frozen=True)
class Saved:
    """A model, and the release of Keras whose behaviour it has."""

    model: Layer
    version: Version


def leaves(nest: Any) -> Iterator[Any]:
    """The leaves of lists, dicts and slices, in Keras's order: a dict's by its sorted keys."""
    if isinstance(nest, dict):
        nest = [nest[key] for key in sorted(nest)]
    elif isinstance(nest, slice):
        nest = [nest.start, nest.stop, nest.step]
    if isinstance(nest, (list, tuple)):
        for item in nest:
            yield from leaves(item)
    else:
        yield nest


def map_leaves(function: Callable[[Any], Any], nest: Any) -> Any:
    if isinstance(nest, dict):
        return {key: map_leaves(function, item) for key, item in nest.items()}
    if isinstance(nest, slice):
        return slice(*map_leaves(function, [nest.start, nest.stop, nest.step]))
    if isinstance(nest, (list, tuple)):
        return [map_leaves(function, item) for item in nest]
    return function(nest)


def descendants(layer: Layer) -> list[Layer]:
    """A layer and all the layers inside it, each once, outer ones first."""
    found: dict[Layer, None] = {}
    waiting = [layer]
    while waiting:
        if (current := waiting.pop()) not in found:
            found[current] = None
            waiting += reversed(current.children.values())
    return list(found)
