"""Parses the JSON configuration of Keras 2 and 3 into layers and calls."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from modelport.core.errors import ModelportError, listing, quoted
from modelport.ir.registry import registry
from modelport.sources.keras import parts
from modelport.sources.keras.structure import (
    Call,
    Layer,
    Network,
    Ref,
    Saved,
    Version,
    leaves,
    map_leaves,
)
from modelport.sources.keras.values import decode

MAX_CALLS = 200_000
LATEST: Version = (99, 0)

_OWN_MODULES = re.compile(r"(keras|tf_keras|tensorflow)(\.|$)")
_OPERATION_MODULES = ("keras.src.ops", "keras.ops", "keras.src.activations")
_TRAINING_ONLY = ("_initializer", "_regularizer", "_constraint")
_RENAMED = dict.fromkeys(("BatchNormalizationV1", "BatchNormalizationV2"), "BatchNormalization")
_RENAMED["GroupQueryAttention"] = "GroupedQueryAttention"
_CONSTANT = "_CONSTANT_VALUE"


def parse_json(text: str | bytes, where: object) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ModelportError(
            f"the configuration in {quoted(where)} is damaged or cut short: {error}"
        ) from error


def parse_model(config: Any, version: object) -> Saved:
    """The model that a configuration describes, still without its weights."""
    try:
        entry = decode(config)
        release = _release(str(version), entry)
        return Saved(_Parser(release).layer(entry), release)
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise ModelportError(
            f"the model's configuration is damaged ({type(error).__name__}: {error})"
        ) from error


def _release(version: str, entry: dict[str, Any]) -> Version:
    match = re.match(r"(\d+)\.(\d+)", version)
    if match is None:  # TensorFlow.js states its own version, and follows Keras 2
        return LATEST if "module" in entry else (2, 0)
    if match[1] in ("0", "1"):
        raise ModelportError(
            f"the model was saved by Keras {match[0]}. Load it in Keras 2 and save it again."
        )
    return int(match[1]), int(match[2])


class _Parser:
    def __init__(self, version: Version) -> None:
        self.version = version
        self.shared: dict[tuple[Any, ...], Layer] = {}

    def layer(self, entry: dict[str, Any]) -> Layer:
        config = entry["config"]
        config = {"layers": config} if isinstance(config, list) else config
        class_name = str(entry["class_name"])
        class_name = _RENAMED.get(class_name, class_name)
        name = str(entry.get("name") or config.get("name") or class_name.lower())
        kind = class_name.rpartition(">")[2]  # a registered class has its package in front
        settings = {key: value for key, value in config.items() if not key.endswith(_TRAINING_ONLY)}
        layer = Layer(kind, kind, name, settings, is_trainable=bool(config.get("trainable", True)))
        if (identity := entry.get("shared_object_id")) is not None:
            first = self.shared.setdefault((identity, class_name, name), layer)
            if first is not layer:
                return first
        self._classify(layer, entry)
        if "output_layers" in config:
            self._functional(layer, config)
        elif layer.kind in ("Sequential", "Pipeline") and not layer.is_custom:
            built = (entry.get("build_config") or {}).get("input_shape")
            self._sequential(layer, config["layers"], config.get("build_input_shape") or built)
        elif not layer.is_custom:
            parts.add_children(layer, self.layer)
        inner = [call.layer for call in layer.network.calls.values()] if layer.network else []
        layer.call_count += sum(part.call_count for part in inner or layer.children.values())
        if layer.call_count > MAX_CALLS:
            raise ModelportError(f"the model calls its layers more than {MAX_CALLS:,} times")
        return layer

    def _classify(self, layer: Layer, entry: dict[str, Any]) -> None:
        """Layers, `keras.ops` and the user's classes may all have one name."""
        module, find = entry.get("module", "keras"), registry("keras").find
        if ">" in entry["class_name"] or not _OWN_MODULES.match(module or ""):
            layer.is_custom = True
        elif layer.kind in ("TFOpLambda", "SlicingOpLambda"):
            name = f"tf.{layer.config['function']}"  # most in `compat.v1` equal their successors
            layer.kind = name if find(name) else name.replace("compat.v1.", "", 1)
            layer.config = {}
        elif module.startswith(_OPERATION_MODULES) or (
            "module" not in entry
            and self.version >= (3, 0)
            and "trainable" not in layer.config
            and find(f"ops.{layer.kind}")
        ):
            layer.kind = f"ops.{layer.kind}"
        elif find(layer.kind) is None or registry("keras").is_added(layer.kind):
            layer.is_custom = layer.kind not in parts.WEIGHTS and "layers" not in layer.config

    def _sequential(self, model: Layer, entries: Sequence[Any], built: Any) -> None:
        layers = [self.layer(entry) for entry in entries]
        if not layers or layers[0].kind != "InputLayer":
            layers.insert(0, _implied_input(layers, built))
        calls: dict[tuple[str, int], Call] = {}
        refs: list[Ref] = []
        for layer in layers:
            count = next(n for n in range(len(layers)) if (layer.name, n) not in calls)
            layer = model.children.setdefault(layer.name, layer)
            calls[layer.name, count] = Call(layer, refs[-1:], {})
            refs.append(Ref(layer.name, count, None))
        model.network = Network(calls, refs[:1], refs[-1:])

    def _functional(self, model: Layer, config: dict[str, Any]) -> None:
        entries = config["layers"]
        for entry in entries:
            layer = self.layer(entry)
            if model.children.setdefault(layer.name, layer) is not layer:
                raise ModelportError(f"the model has two layers named {quoted(layer.name)}")
        calls: dict[tuple[str, int], Call] = {}
        for entry in entries:
            layer = model.children[str(entry.get("name") or entry["config"]["name"])]
            nodes = [{"args": []}] if layer.kind == "InputLayer" else entry["inbound_nodes"]
            for index, node in enumerate(nodes):
                calls[layer.name, index] = _call(layer, node, model.children)
        inputs, outputs = (
            list(leaves(_refs(config[key], model.children)))
            for key in ("input_layers", "output_layers")
        )
        model.network = Network(calls, inputs, outputs)
        self._renumber(model.network, model.children)
        used = [*inputs, *model.network.outputs, *(r for c in calls.values() for r in c.refs)]
        if lost := {ref.layer for ref in used if (ref.layer, ref.call) not in calls}:
            raise ModelportError(f"the model is damaged: it reads {listing(sorted(lost))} uncalled")

    def _renumber(self, network: Network, layers: dict[str, Layer]) -> None:
        """Keras counts the calls of an inner model from 1 in some places, and from 0 in others."""
        everywhere = [*network.outputs, *(r for call in network.calls.values() for r in call.refs)]
        first: dict[str, int] = {}
        for ref in everywhere:
            first[ref.layer] = min(first.get(ref.layer, ref.call), ref.call)

        def renumbered(ref: Any, is_output: bool = False) -> Any:
            if not isinstance(ref, Ref) or ref.layer not in layers:
                return ref
            if (ref.layer, 1) not in network.calls:
                return replace(ref, call=0)
            if self.version < (3, 0):
                return replace(ref, call=ref.call - first[ref.layer])
            is_functional = "output_layers" in layers[ref.layer].config
            return replace(ref, call=ref.call - (is_output and is_functional))

        network.outputs = [renumbered(ref, True) for ref in network.outputs]
        for call in network.calls.values():
            call.args, call.kwargs = map_leaves(renumbered, [call.args, call.kwargs])


def _implied_input(layers: Sequence[Layer], built: Any) -> Layer:
    """The input of a Sequential model that has no InputLayer."""
    first = layers[0] if layers else Layer("", "", "model", {})
    declaring = first
    while declaring.network is not None:
        declaring = declaring.children[declaring.network.inputs[0].layer]
    declared = declaring.config.get("batch_input_shape") or declaring.config.get("batch_shape")
    config = {"batch_shape": declared or (built and [None, *built[1:]]), "is_implied": True}
    config["dtype"] = declaring.config.get("dtype")
    return Layer("InputLayer", "InputLayer", f"{first.name}_input", config)


def _is_ref(nest: Any, names: dict[str, Layer]) -> bool:
    return (
        isinstance(nest, list)
        and len(nest) in (3, 4)
        and isinstance(nest[0], str)
        and isinstance(nest[1], int)
        and (nest[0] == _CONSTANT or nest[0] in names or isinstance(nest[2], int))
    )


def _refs(nest: Any, names: dict[str, Layer], kwargs: dict[str, Any] | None = None) -> Any:
    """A nest in which each `[layer, call, index]` is a Ref. Their keywords go into `kwargs`."""
    if _is_ref(nest, names):
        if kwargs is not None and len(nest) == 4:
            kwargs.update(_refs(nest[3] or {}, names))
        return nest[2] if nest[0] == _CONSTANT else Ref(nest[0], nest[1], int(nest[2]))
    if isinstance(nest, dict):
        return {key: _refs(item, names, kwargs) for key, item in nest.items()}
    return [_refs(item, names, kwargs) for item in nest] if isinstance(nest, list) else nest


def _call(layer: Layer, node: Any, names: dict[str, Layer]) -> Call:
    if isinstance(node, dict) and isinstance(node.get("args"), list):
        return Call(layer, node["args"], dict(node.get("kwargs", {})))
    kwargs: dict[str, Any] = {}
    first = _refs(node, names, kwargs)
    is_wrapped = isinstance(first, list) and len(first) == 1 and not layer.is_operation
    return Call(layer, first if is_wrapped else [first], kwargs)
