"""Calls a model's layers in Keras's order, and passes their masks along as Keras does."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, Refusal, quoted
from modelport.ir import Builder, Val
from modelport.ir.registry import Operator, registry
from modelport.sources.keras import masks, parts
from modelport.sources.keras.context import WAYS_OUT, Building, Context, Masked, keras_type, mask_of
from modelport.sources.keras.order import Key, call_order
from modelport.sources.keras.structure import Layer, Network, Ref, leaves, map_leaves

_UNSAID_MASK = (
    "its input has a mask, and the file does not say what the layer does with it. "
    "Give its function the keyword `mask`, and `with_mask` to hand one on"
)
REGISTRY = registry("keras")
REGISTRY.harmless |= {"name", "seed", "rng_type"}

Results = dict[Key, list[Val]]

# What every layer has, and no function needs to be told.
_COMMON = ("trainable", "dtype", "autocast", "batch_input_shape", "input_shape", "weights")
_KEEPS_ITS_TYPES = ("Embedding", "Hashing", "IntegerLookup", "StringLookup", "TensorFlowOpLayer")


@dataclass
class Run(Building):
    """The building of one model."""

    def network(
        self, model: Layer, path: str, given: Results, wanted: Sequence[Ref], **context: Any
    ) -> list[Val]:
        """The `wanted` results of a model. `given` holds its inputs, and gets every result."""
        assert model.network is not None
        if model.class_name not in ("Functional", "Model", "Pipeline", "Sequential"):
            self.b.note(
                f"The class {quoted(model.class_name)} is taken to compute what its layers do."
            )
        for key in self.order(model.network, wanted, given):
            call = model.network.calls[key]
            args, kwargs = map_leaves(lambda x: self.resolve(given, x), [call.args, call.kwargs])
            layer = Context(self, call.layer, f"{path}/{key[0]}" if path else key[0])
            with self.b.layer(layer.path):
                given[key] = list(leaves(self.call(layer, args, context | kwargs)))
        return list(leaves([self.resolve(given, ref) for ref in wanted]))

    def order(self, network: Network, wanted: Sequence[Ref], given: Results) -> Iterable[Key]:
        return call_order(network, wanted, given)

    def resolve(self, results: Results, ref: Any) -> Any:
        if not isinstance(ref, Ref):
            return ref
        found = results[ref.layer, ref.call]
        if len(found) == 1 and (not ref.index or found[0].is_poisoned):
            return found[0]
        if ref.index is not None and not 0 <= ref.index < len(found):
            raise ModelportError(f"the layer {quoted(ref.layer)} has no result {ref.index}")
        return found if ref.index is None else found[ref.index]

    def call(self, layer: Context, args: list[Any], kwargs: dict[str, Any]) -> Any:
        b, source = self.b, layer.source
        if not kwargs.get("training") or (3, 0) <= self.version < (3, 16):
            # These releases overrule a layer's own `training=True` when they predict.
            kwargs = {key: value for key, value in kwargs.items() if key != "training"}
        if source.network is not None:
            return self._inner_model(layer, args, kwargs)
        is_named = source.kind == "Lambda" and REGISTRY.is_added(source.name)
        name = source.name if is_named else source.kind
        operator = REGISTRY.find(name)
        if operator is None or (source.is_custom and not REGISTRY.is_added(name)):
            return b.refuse(source.kind, f"{_why_unknown(source)}. {WAYS_OUT}")
        if (mode := parts.quantization(source)) and "quantized" not in operator.keywords:
            return b.refuse(name, f"its {mode} quantisation is not supported. {WAYS_OUT}")
        args, attrs = _bind(operator, source, args, kwargs, is_named)
        tensors = [x for x in leaves([args, kwargs]) if isinstance(x, Val)]
        if any(x.is_poisoned for x in tensors):
            args = [b.poison] * len(args)
        elif not source.is_operation and source.kind not in _KEEPS_ITS_TYPES:
            args = [self._autocast(layer, x) for x in args]
        elif source.kind.startswith("ops."):  # in Keras 3, an array's type counts as a tensor's
            args = map_leaves(lambda x: b.const(x) if isinstance(x, np.ndarray) else x, args)
        first = args[0] if args else None
        context: dict[str, Any] = {"layer": layer, "mask": mask_of(first), "quantized": mode}
        context["with_mask"] = partial(Masked, b)
        is_told = operator.keywords.keys() & {"mask", "with_mask"}
        if source.is_custom and any(map(mask_of, tensors)) and not is_told:
            return b.refuse(name, _UNSAID_MASK)
        if "weights" in operator.keywords:
            context["weights"] = [layer.weight(key) for key in source.weights]
        passed = attrs.pop("mask", None)
        context["mask"] = context["mask"] if passed is None else passed
        result = REGISTRY.apply(b, name, args, attrs, context)
        mask = passed if isinstance(passed, Val) else mask_of(first)
        is_untouched = source.kind in masks.CONVERSIONS and result == first
        mask = mask if is_untouched or masks.is_kept_by(source.kind, self.version) else None
        given = {id(x) for x in leaves([args, tensors])}

        def finished(y: Any) -> Any:
            is_explicit = isinstance(y, Masked) and id(y) not in given
            return y if is_explicit else Masked(b, b.const(y), mask)

        return map_leaves(finished, result)

    def _autocast(self, layer: Context, x: Any) -> Any:
        if not isinstance(x, Val) or x.value.dtype in (None, layer.dtype):
            return x
        return Masked(self.b, layer.floats(x), mask_of(x)) if x.dtype.is_floating_point() else x

    def _inner_model(self, layer: Context, args: list[Any], kwargs: dict[str, Any]) -> Any:
        model, network = layer.source, layer.source.network
        assert network is not None
        inputs = list(leaves(args[0] if args else kwargs.get("inputs")))
        if len(inputs) != len(network.inputs) or not all(isinstance(x, Val) for x in inputs):
            return self.b.refuse(model.kind, f"it takes {len(network.inputs)} tensors")
        given: Results = {}
        passed = list(leaves(kwargs.get("mask")))
        for index, (ref, x) in enumerate(zip(network.inputs, inputs, strict=True)):
            try:
                fitted = _fit(self.b, x, model.children[ref.layer])
            except Refusal as refusal:
                return self.b.refuse(model.kind, str(refusal))
            mask = (passed[index] if index < len(passed) else None) or mask_of(x)
            is_same = fitted is x and mask is mask_of(x)
            given[ref.layer, ref.call] = [x if is_same else Masked(self.b, fitted, mask)]
        context = {"training": True} if kwargs.get("training") else {}
        results = self.network(model, layer.path, given, network.outputs, **context)
        return results[0] if len(results) == 1 else results


def _why_unknown(layer: Layer) -> str:
    if layer.kind == "Lambda":
        return "its function is Python code"
    return "it is a custom layer" if layer.is_custom else "it has no conversion"


def declared_shape(layer: Layer) -> list[int | None] | None:
    """The shape that an InputLayer declares."""
    shape = layer.config.get("batch_shape") or layer.config.get("batch_input_shape")
    if shape is not None and not (
        isinstance(shape, list)
        and all(d is None or (type(d) is int and 0 <= d < 2**63) for d in shape)
    ):
        raise ModelportError(f"the input {quoted(layer.name)} has the shape {quoted(shape)}")
    return shape


def _fit(b: Builder, x: Val, declared: Layer) -> Val:
    """An inner model casts its inputs, and adds or drops a last axis of size 1."""
    if x.is_poisoned or declared.config.get("is_implied"):
        return x
    shape = declared_shape(declared)
    if shape and x.shape is not None:
        if x.rank == len(shape) + 1 and x.dims[-1] == 1:
            x = b.squeeze(x, [-1])
        elif x.rank == len(shape) - 1 and shape[-1] == 1:
            x = b.unsqueeze(x, [-1])
    return b.cast(x, keras_type(parts.policy(declared) or "float32"))


@cache
def _positional(function: Callable[..., Any]) -> list[inspect.Parameter]:
    parameters = list(inspect.signature(function).parameters.values())[1:]
    return [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.VAR_POSITIONAL)]


def _bind(
    operator: Operator, layer: Layer, args: list[Any], kwargs: Mapping[str, Any], is_lambda: bool
) -> tuple[list[Any], dict[str, Any]]:
    """The function's inputs and attributes, from the layer's configuration and its call."""
    config = (layer.config.get("arguments") or {}) if is_lambda else layer.config
    attrs = {k: v for k, v in config.items() if layer.is_operation or k not in _COMMON}
    attrs |= kwargs
    if "training" not in operator.keywords:
        attrs.pop("training", None)
    if not layer.is_operation:
        args = args or [attrs.pop(key) for key in ("inputs", "sequences") if key in attrs]
        if args and isinstance(args[0], (list, dict)):
            args = [*leaves(args[0]), *args[1:]]
    args = list(args)
    for parameter in _positional(operator.function)[len(args) :]:
        if parameter.name in attrs:
            args.append(attrs.pop(parameter.name))
        elif parameter.default is not parameter.empty:
            args.append(parameter.default)
        else:
            break
    return args, attrs
