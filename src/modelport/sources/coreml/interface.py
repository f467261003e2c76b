"""The inputs and outputs of the converted model."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from modelport.core.errors import ModelportError, no_such, quoted
from modelport.core.options import Options
from modelport.core.pinning import Declared, pin_together
from modelport.ir import Builder
from modelport.sources.coreml.features import Feature
from modelport.sources.coreml.stage import BATCH, Features, Stage
from modelport.tabular.heads import zip_map


def declare_inputs(b: Builder, stage: Stage, options: Options) -> dict[str, Feature]:
    entries = dict(stage.inputs)
    if cuts := [name for name in options.inputs if name not in entries]:
        inner = stage.inner()
        for name in cuts:
            if name not in inner:
                raise no_such("input or tensor", name, entries | inner)
            entries[name] = inner[name]
    # A dictionary is one row, and a model of exact shapes takes one sample.
    is_single = not stage.takes_batch or any(e.kind == "dictionary" for e in entries.values())
    declared, batched = dict[str, Declared](), set[str]()
    for name, entry in entries.items():
        if entry.dtype is None:
            raise ModelportError(f"the type of the input {quoted(name)} is not supported")
        leading = None if entry.kind == "tensor" else stage.leading(name)
        if (is_single and leading == BATCH) or (not leading and entry.kind in ("image", "scalar")):
            leading = 1
        declared[name] = [leading, *entry.dims] if leading and entry.dims else entry.dims
        batched.update([name] if leading is not None else [])
    given = {}
    for name, pinned in pin_together(declared, options.inputs)[0].items():
        entry = entries[name]
        if pinned is None and entry.kind != "dictionary":
            raise ModelportError(
                f"the model gives no one shape for {quoted(name)}. "
                f"Give it with --inputs, as in {quoted(name + '[1,3,224,224]')}."
            )
        given[name] = Feature(b.input(name, entry.dtype, pinned), name in batched)
        if entry.kind == "image":
            b.note(f"{quoted(name)} is a {entry.colours} image: [N, C, H, W], from 0 to 255.")
        if entry.is_optional:
            b.note(f"{quoted(name)} is optional in Core ML, and must be fed here.")
    return given


def output_names(stage: Stage, options: Options) -> list[str]:
    if any(name not in stage.outputs for name in options.outputs):
        known = stage.outputs | stage.inner()
        for name in options.outputs:
            if name not in known:
                raise no_such("output or tensor", name, known)
    return list(dict.fromkeys(options.outputs or stage.outputs))


def declare_outputs(
    b: Builder,
    results: Features,
    wanted: Sequence[str],
    given: Features,
    states: Collection[str],
    options: Options,
) -> None:
    features = {name: results[name] for name in wanted}
    if any(feature.value.is_poisoned for feature in features.values()):
        return
    if options.zipmap and not any(feature.classes for feature in features.values()):
        raise ModelportError("--zipmap needs a classifier that gives probabilities")
    for name, feature in features.items():
        y = feature.value
        is_changed_input = name in given and y != given[name].value
        if options.zipmap and feature.classes:
            y = zip_map(b, y, feature.classes)
        if name in states and is_changed_input:
            b.state(name, y)
        else:
            b.output(y, f"{name}_out" if is_changed_input else name)
