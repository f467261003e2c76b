"""Hands each layer its weights. Each container has its own way to say whose they are."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from modelport.core.errors import ModelportError, quoted
from modelport.ir.tensors import Tensor
from modelport.sources.keras.parts import NEVER_TRAINED, weight_names
from modelport.sources.keras.structure import Layer, descendants

Named = Sequence[tuple[str, Tensor]]


def assign(layer: Layer, stored: Mapping[str, Tensor]) -> None:
    """Take a layer's own weights, which Keras numbers or, in a few layers, names."""
    names = weight_names(layer)
    numbered = [stored[key] for key in sorted(filter(str.isdecimal, stored), key=int)]
    if layer.kind == "SpectralNormalization":  # its own weights only serve training
        return
    if names is None or (not names and layer.network is not None):
        layer.weights = dict(stored)
        return
    if len(numbered) != len(names):
        raise _miscounted(layer, len(names), len(numbered))
    layer.weights = dict(zip(names, numbered, strict=True))
    layer.weights |= {key: tensor for key, tensor in stored.items() if not key.isdecimal()}


def _miscounted(layer: Layer, needed: int, found: int) -> ModelportError:
    return ModelportError(
        f"the layer {quoted(layer.name)} has {needed} weights, but the file holds {found} for it"
    )


# .keras: each layer has a path, made of attributes and of class names.


def bind_by_path(
    model: Layer, datasets: Mapping[str, Tensor], asset: Callable[[str], bytes | None]
) -> None:
    groups: dict[str, dict[str, Tensor]] = {}
    for name, tensor in datasets.items():
        folder, _, key = f"/{_plain(name)}".rpartition("/vars/")
        groups.setdefault(folder, {})[key] = tensor
    seen: dict[tuple[str, str], Layer] = {}
    done = set()
    for layer, path in _paths(model, ""):
        if layer in done:
            continue
        done.add(layer)
        stored = groups.get(path, {})
        twin = seen.setdefault((layer.kind, layer.name), layer)
        if weight_names(layer) is None:
            assign(layer, _all_below(groups, path))
        elif twin is not layer and not _all_below(groups, path) and layer.network is None:
            # A layer that two inner models share is stored once, and is not always marked.
            for one, other in zip(descendants(layer), descendants(twin), strict=False):
                one.weights = other.weights
                done.add(one)
        else:
            assign(layer, stored)
        if "vocabulary" in layer.config:
            for place in (path, f"{path}/_lookup_layer"):
                if (text := asset(f"{place[1:]}/vocabulary.txt")) is not None:
                    layer.vocabulary = re.split("\r?\n", text.decode("utf-8", "surrogateescape"))


def _plain(path: str) -> str:
    """One spelling for paths that releases of Keras, and Windows, write differently."""
    path = path.replace("\\", "/").replace("_layer_checkpoint_dependencies", "layers")
    return path.replace("/_", "/")


def _all_below(groups: Mapping[str, Mapping[str, Tensor]], path: str) -> dict[str, Tensor]:
    """A layer's own weights, and then those of the layers inside it, as in `dense/0`."""
    return {
        f"{folder}/{key}"[len(path) + 1 :]: groups[folder][key]
        for folder in sorted(name for name in groups if f"{name}/".startswith(f"{path}/"))
        for key in sorted(groups[folder], key=lambda key: (len(key), key))
    }


def _paths(layer: Layer, path: str) -> Iterator[tuple[Layer, str]]:
    yield layer, path
    holder = "layers" if layer.network else "cells" if layer.kind == "StackedRNNCells" else None
    counts: Counter[str] = Counter()
    for attribute, child in layer.children.items():
        if holder is not None:
            name = _snake_case(child.class_name)
            attribute = f"{holder}/{name}_{counts[name]}" if counts[name] else f"{holder}/{name}"
            counts[name] += 1
        yield from _paths(child, f"{path}/{attribute}")


def _snake_case(name: str) -> str:
    words = re.sub(r"(.)([A-Z][a-z]+)", r"\1_\2", re.sub(r"\W", "", name))
    return re.sub(r"([a-z])([A-Z])", r"\1_\2", words).lower()


# .h5: each outermost layer has a list, with the trainable weights first.


def bind_in_order(layer: Layer, stored: Named) -> None:
    inside = descendants(layer)
    rest = [pair for pair in stored if not pair[0].removesuffix(":0").endswith("/vector_u")]
    is_alone = sum(weight_names(part) != [] for part in inside) == 1
    for part in inside:
        if weight_names(part) is None:
            own = [pair for pair in rest if is_alone or part.name in _folders(pair[0])]
            assign(part, {str(index): tensor for index, (_, tensor) in enumerate(own)})
            rest = [pair for pair in rest if pair not in own]
    trainable, frozen = _slots(layer, True)
    slots = list(dict.fromkeys(trainable + frozen))
    rest = _matched_by_name(slots, rest) or rest
    if len(slots) != len(rest):
        if layer.network and any(weight_names(part) is None for part in inside):
            bind_by_name(layer, dict(stored))
            return
        raise _miscounted(layer, len(slots), len(rest))
    for (part, name), (_, tensor) in zip(slots, rest, strict=True):
        part.weights.setdefault(name, tensor)


Slot = tuple[Layer, str]


def _slots(layer: Layer, is_trainable: bool) -> tuple[list[Slot], list[Slot]]:
    is_trainable &= layer.is_trainable
    own = [(layer, name) for name in weight_names(layer) or ()]
    trainable = [slot for slot in own if is_trainable and slot[1] not in NEVER_TRAINED]
    frozen = [slot for slot in own if slot not in trainable]
    for child in layer.children.values():
        more_trainable, more_frozen = _slots(child, is_trainable)
        trainable += more_trainable
        frozen += more_frozen
    return trainable, frozen


def _matched_by_name(slots: Sequence[Slot], stored: Named) -> list[tuple[str, Tensor]] | None:
    """The weights in the order of the slots, if their names leave no doubt.

    Names outrank the order, which releases of Keras disagree on for partly frozen models, and
    they show which layers are shared, which Keras 3 does not mark in this format.
    """
    named = {tuple(name.removesuffix(":0").split("/")[-2:]): (name, x) for name, x in stored}
    keys = [(part.name, name) for part, name in slots]
    if len(named) != len(stored) or set(keys) != set(named):
        return None
    return [named[key] for key in keys]


def _folders(name: str) -> list[str]:
    return name.split("/")[:-1]


# TensorFlow.js: one list for the whole model, with the layer's name in each weight's.


def bind_by_name(layer: Layer, named: Mapping[str, Tensor]) -> None:
    if layer.network is not None:
        prefix = f"{layer.name}/"
        own = {k.removeprefix(prefix): x for k, x in named.items() if k.startswith(prefix)}
        for child in layer.children.values():
            bind_by_name(child, own if any(child.name in _folders(k) for k in own) else named)
        return
    stored = [(k, x) for k, x in named.items() if k.startswith(f"{layer.name}/")]
    stored = stored or [(k, x) for k, x in named.items() if layer.name in _folders(k)]
    if not stored and "layer" in layer.children:
        bind_by_name(layer.children["layer"], named)
    elif any(weight_names(part) != [] for part in descendants(layer)):
        bind_in_order(layer, stored)
