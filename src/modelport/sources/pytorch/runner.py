"""PyTorch. A module runs its own code, and an exported program runs PyTorch's kernels."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from modelport.catalog.running import BRAIN, FULL, HALF, Arrays, Job, Runner
from modelport.ir import Array
from modelport.ir.tensors import to_array
from modelport.sources.pytorch import containers, exporting, kernels
from modelport.sources.pytorch.archive import Exported
from modelport.sources.pytorch.calls import Arguments, Call, array_of, for_inference, tensor_of
from modelport.sources.pytorch.cuts import inner_tensors, nodes_between
from modelport.sources.pytorch.graph import Ref, TensorType
from modelport.sources.pytorch.interface import UPDATED, USUAL_MINIMUM
from modelport.sources.pytorch.sizes import evaluate, example_of


def load(job: Job) -> Runner:
    options, first = job.options, job.feeds[0]
    if isinstance(job.source, Path):  # the sample stayed behind, and the feed has its form
        given = {name: x for name, x in first.items() if f"{name}_out" not in job.outputs}
        options = replace(options, sample=Arguments(given))
    model = containers.load(job.source, options)
    framework = f"PyTorch {torch.__version__}"
    if isinstance(model, Exported):
        return _of_program(framework, model, job)
    types = {str(weight.dtype).removeprefix("torch.") for weight in model.module.parameters()}
    eager = Runner(framework, lambda feed: _run_module(model, feed), _coarsest(types))
    is_cut = bool(options.outputs) or not set(options.inputs) <= set(model.sample)
    if not job.layers and not is_cut:
        return eager
    graph = _of_program(framework, exporting.export(model, model.shapes(options.inputs)), job)
    return graph if is_cut else replace(eager, run=lambda feed: graph.run(feed) | eager.run(feed))


def _coarsest(types: set[str]) -> Any:
    return max((kind for kind in (HALF, BRAIN) if kind.name in types), default=FULL)


def _run_module(call: Call, feed: Arrays) -> Arrays:
    inputs = {
        name: _given(feed[name], like.is_complex()).to(like.device)
        for name, like in call.sample.items()
    }
    paths = {name: name.rpartition(".") for name in feed if name not in inputs}
    states = {
        name: (call.module.get_submodule(owner), own) for name, (owner, _, own) in paths.items()
    }
    before = {name: getattr(*place) for name, place in states.items()}
    try:
        for name, place in states.items():
            start = _given(feed[name], before[name].is_complex()).to(before[name].device)
            is_parameter = isinstance(before[name], torch.nn.Parameter)
            setattr(*place, torch.nn.Parameter(start, False) if is_parameter else start)
        with torch.no_grad(), for_inference(call.module):
            results = call.run(inputs)
        results |= {f"{name}_out": getattr(*place) for name, place in states.items()}
    finally:
        for name, place in states.items():
            setattr(*place, before[name])
    results = {name + UPDATED: x for name, x in inputs.items()} | results
    return {name: array_of(y) for name, y in results.items()}


def _given(array: Array, is_complex: bool) -> Any:
    tensor = tensor_of(array).contiguous()
    return torch.view_as_complex(tensor) if is_complex else tensor


def _as_exported(array: Array, type_: TensorType) -> Any:
    """With its axes in the same order in memory, which decides what can be a view of it."""
    if type_.is_number:
        return array.item()
    tensor = _given(array, type_.scalar_type.is_complex)
    order = sorted(range(tensor.dim()), key=lambda axis: -example_of(type_.strides[axis]))
    return tensor.permute(order).contiguous().permute([order.index(i) for i in range(len(order))])


def _of_program(framework: str, exported: Exported, job: Job) -> Runner:
    graph = exported.graph
    inner = {
        name: own for name, own in inner_tensors(graph).items() if name not in exported.outputs
    }
    watched = {name: inner[name] for name in (*job.outputs, *job.layers) if name in inner}
    cuts = {
        inner[name]: name for name in job.feeds[0] if name in inner and name not in exported.inputs
    }
    stored = {w: _as_exported(to_array(w.tensor), w.type) for w in set(exported.weights.values())}
    ends = {name: y for name, y in exported.outputs.items() if name in job.outputs}
    wanted = [y.name for y in (*ends.values(), *exported.mutations.values()) if isinstance(y, Ref)]
    nodes = nodes_between(graph, cuts, [*wanted, *watched.values()], bool(ends))

    def run(feed: Arrays) -> Arrays:
        states = {w: _as_exported(feed[w.name], w.type) for w in stored if w.name in feed}
        values = {name: states.get(w, stored[w]) for name, w in exported.weights.items()}
        ports = {name: own for name, own in exported.inputs.items() if name in feed}
        fed = {own: name for name, own in ports.items()} | cuts
        values |= {own: _as_exported(feed[name], graph.types[own]) for own, name in fed.items()}
        _require_exported_sizes(exported, {own: values[own] for own in ports.values()})
        seen, starts, targets = {}, dict(values), set(watched.values())

        def after(name: str) -> None:
            if name in cuts:
                values[name] = starts[name]
            if name in targets:
                seen[name] = array_of(values[name])

        with torch.no_grad():
            kernels.run(nodes, values, after)
        results = {name: array_of(kernels.resolved(values, y)) for name, y in ends.items()}
        changed = {own: name + UPDATED for name, own in ports.items()}
        changed |= {own: f"{w.name}_out" for own, w in exported.weights.items() if w in states}
        for own, name in changed.items():
            results[name] = array_of(values[exported.mutations.get(own, Ref(own)).name])
        return {name: seen[own] for name, own in watched.items() if own in seen} | results

    return Runner(framework, run, _coarsest({t.scalar_type.name for t in graph.types.values()}))


def _require_exported_sizes(exported: Exported, inputs: dict[str, Any]) -> None:
    """The program says nothing about other sizes, and PyTorch rejects them."""
    pairs = [
        (size, actual)
        for name, x in inputs.items()
        for size, actual in zip(
            exported.graph.types[name].sizes, getattr(x, "shape", ()), strict=True
        )
        if not isinstance(size, int)
    ]
    symbols = {size.symbol: actual for size, actual in pairs}
    for size, actual in pairs:
        low, high = exported.ranges.get(size.symbol or "", (None, None))
        is_small = low is not None and low > USUAL_MINIMUM and actual < low
        is_large = high is not None and actual > high
        if is_small or is_large or evaluate(size.term, symbols.get) not in (None, actual):
            raise ValueError(f"the model was not exported for a size of {actual}")
