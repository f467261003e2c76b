"""Builds the outermost model: its inputs, its outputs, and the cuts that the user asks for."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

from modelport.core.errors import ModelportError, Refusal, no_such, quoted
from modelport.core.options import Options, Pinned
from modelport.core.pinning import pin
from modelport.formats.releases import note_release
from modelport.ir import BOOL, FLOAT, Builder, Val
from modelport.ir.program import Program
from modelport.ir.val import PIN_HINT
from modelport.sources.keras.context import WAYS_OUT, Masked, keras_type, mask_of
from modelport.sources.keras.network import Results, Run, declared_shape
from modelport.sources.keras.order import call_order
from modelport.sources.keras.parts import policy
from modelport.sources.keras.structure import Layer, Network, Ref, Saved


def build(saved: Saved, options: Options, runner: type[Run] = Run) -> Program:
    """`runner` calls the layers. Another library that uses Keras's format brings its own."""
    model, network = saved.model, saved.model.network
    b = Builder(model.name)
    if network is None:
        with b.layer(model.name):
            b.refuse(model.class_name, f"it is a subclassed model. {WAYS_OUT}")
        return b.finish()
    options = replace(options, inputs={_bare(model, n): s for n, s in options.inputs.items()})
    wanted = [_find(model, name, "output") for name in options.outputs] or network.outputs
    cuts = [_find(model, name, "input") for name in options.inputs]
    cuts = [ref for ref in cuts if model.children[ref.layer].kind != "InputLayer"]
    given: Results = {(ref.layer, ref.call): [] for ref in (*network.inputs, *cuts)}
    used = [
        *wanted,
        *(r for k in call_order(network, wanted, given) for r in network.calls[k].refs),
    ]
    needed = {ref.layer for ref in used}
    for ref in network.inputs:
        if ref.layer in needed or not (cuts or options.outputs):
            given[ref.layer, ref.call] = [_input(b, model.children[ref.layer], options)]
    for ref in cuts:
        if ref.layer not in needed:
            raise ModelportError(f"no output depends on the input {quoted(ref.layer)}")
        given[ref.layer, ref.call] = [_cut(b, saved, network, ref, options, runner)]
    run = runner(b, saved.version, options)
    run.network(model, "", given, wanted)
    named = []
    for ref in wanted:
        results = given[ref.layer, ref.call]
        if ref.index is not None and not results[0].is_poisoned:
            results = [run.resolve(given, ref)]
        named += [(ref.layer, y) for y in results]
    for name, (_, y) in zip(distinct([owner for owner, _ in named]), named, strict=True):
        b.output(y, name)
    for name, state in run.states.items():
        b.state(name, state)
    return note_release(b.finish(), "Keras", saved.version)


def distinct(owners: Sequence[str]) -> list[str]:
    """Names for outputs, from their layers' names: `lstm`, `lstm_1` and so on."""
    taken, names = set(owners), []
    for index, owner in enumerate(owners):
        numbered = (f"{owner}_{n}" for n in itertools.count(1) if f"{owner}_{n}" not in taken)
        names.append(next(numbered) if owner in owners[:index] else owner)
        taken.add(names[-1])
    return names


def _bare(model: Layer, name: str) -> str:
    """An input as its layer is named, which is how its pinned shape is looked up."""
    return name if name in model.children else name.removesuffix(":0")


def _find(model: Layer, name: str, kind: str) -> Ref:
    """The results of the layer with this name; `name:1` is its second result alone."""
    assert model.network is not None
    layer, _, index = (name, "", "") if name in model.children else name.rpartition(":")
    if layer not in model.children or (index and not index.isdecimal()):
        raise no_such(f"{kind} or layer", name, model.children)
    if own := [ref for ref in model.network.outputs if ref.layer == layer and kind == "output"]:
        return Ref(layer, own[0].call, int(index) if index else None)
    if (layer, 1) in model.network.calls or (layer, 0) not in model.network.calls:
        raise ModelportError(f"the layer {quoted(layer)} is not called once, so it is no {kind}")
    return Ref(layer, 0, int(index) if index else None)


def _input(b: Builder, layer: Layer, options: Options) -> Val:
    config = layer.config
    shape = pin(layer.name, declared_shape(layer), options.inputs.get(layer.name))
    if shape is None:
        raise ModelportError(f"the input {quoted(layer.name)} has no shape. {PIN_HINT}")
    with b.layer(layer.name):
        if config.get("ragged"):
            return b.refuse("InputLayer", "ONNX has no ragged tensors")
        if config.get("sparse"):
            b.note(f"The sparse input {quoted(layer.name)} is now dense.")
        try:
            dtype = keras_type((policy(layer) or "float32").removeprefix("mixed_"))
        except Refusal as refusal:
            return b.refuse("InputLayer", str(refusal))
    return Masked(b, b.input(layer.name, dtype, shape), None)


def _cut(
    b: Builder, saved: Saved, network: Network, ref: Ref, options: Options, runner: type[Run]
) -> Val:
    """An input in the place of a layer's result, and another for its mask if it has one."""
    pinned = options.inputs.get(ref.layer)
    found = _dry_run(saved, network, ref, options, runner)
    if len(found) != 1:
        raise ModelportError(
            f"the layer {quoted(ref.layer)} has several results, so it is no input"
        )
    if found[0].is_poisoned:
        refs = [r for call in network.calls.values() for r in call.refs if r.layer == ref.layer]
        shape = pin(ref.layer, refs[0].shape if refs else None, pinned)
        if shape is None:
            raise ModelportError(f"the input {quoted(ref.layer)} has no shape. {PIN_HINT}")
        dtype = keras_type(refs[0].dtype) if refs and refs[0].dtype else FLOAT
        return Masked(b, b.input(ref.layer, dtype, shape), None)
    x = b.input(ref.layer, found[0].dtype, pin(ref.layer, _sizes(found[0].dims), pinned))
    if (mask := mask_of(found[0])) is not None:
        mask = b.input(f"{ref.layer}_mask", BOOL, x.dims[: mask.rank])
    return Masked(b, x, mask)


def _sizes(dims: Sequence[int | str]) -> Pinned:
    return tuple(None if isinstance(dim, str) else dim for dim in dims)


def _dry_run(
    saved: Saved, network: Network, ref: Ref, options: Options, runner: type[Run]
) -> list[Val]:
    b = Builder()
    given: Results = {}
    for source in network.inputs:
        layer = saved.model.children[source.layer]
        has_shape = declared_shape(layer) or options.inputs.get(layer.name)
        given[source.layer, source.call] = [_input(b, layer, options) if has_shape else b.poison]
    return runner(b, saved.version, options).network(saved.model, "", given, [ref])
