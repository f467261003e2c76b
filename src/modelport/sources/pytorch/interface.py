"""Builds a program: its inputs, weights, states and outputs around the graph's nodes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from modelport.core.errors import ModelportError, listing, no_such, printable, quoted
from modelport.core.options import Options, Pinned
from modelport.core.pinning import pin
from modelport.ir import Builder
from modelport.ir.inference import MAX_IMMEDIATE
from modelport.ir.program import Program
from modelport.ir.tensors import to_array
from modelport.ops.fourier import Complex
from modelport.sources.pytorch.archive import Exported, Weight
from modelport.sources.pytorch.cuts import inner_tensors, nodes_between
from modelport.sources.pytorch.graph import Node, Ref, TensorType
from modelport.sources.pytorch.interpreter import Interpreter, Scope
from modelport.sources.pytorch.memory import Tensor
from modelport.sources.pytorch.sizes import Expression, Sizes

# PyTorch gives this lower bound to every open size, and runs 0 and 1 all the same.
USUAL_MINIMUM = 2
UPDATED = "_updated"  # the ending of the output for an input that the model writes into


def build(exported: Exported, options: Options) -> Program:
    """Only a walk through the graph shows which weights it writes to. Those become states."""
    first = _Build(exported, options, ())
    written = [weight for weight, tensor in first.weights.items() if tensor.is_written]
    sharing = Counter(weight.storage for weight in first.weights)
    if shared := [weight.name for weight in written if sharing[weight.storage] > 1]:
        raise ModelportError(
            f"the model writes to {listing(shared)}, whose memory other weights share"
        )
    return (_Build(exported, options, written) if written else first).finish()


class _Build:
    def __init__(self, exported: Exported, options: Options, states: Collection[Weight]) -> None:
        self.b, self.sizes = Builder(), Sizes()
        self.exported, self.states = exported, states
        self.interpreter = Interpreter(self.b, self.sizes)
        graph = exported.graph
        inner = inner_tensors(graph) if options.inputs or options.outputs else {}
        starts = {name: _chosen(name, exported.inputs | inner, "tensor") for name in options.inputs}
        known = {name: Ref(own) for name, own in inner.items()} | exported.outputs
        self.ends = {name: _chosen(name, known, "tensor") for name in options.outputs}
        self.cuts = {own: name for name, own in starts.items() if name not in exported.inputs}
        self.is_cut = bool(self.cuts or self.ends)
        self.ends = self.ends or exported.outputs

        ports = exported.inputs | starts
        self._name_sizes(ports, options.inputs)
        self.inputs = {name: Tensor(self._input(name, graph.types[x])) for name, x in ports.items()}
        self.weights = {
            w: Tensor(self._weight(w)) for w in dict.fromkeys(exported.weights.values())
        }
        tensors = {name: self.weights[weight] for name, weight in exported.weights.items()}
        self.scope = Scope(graph, tensors | {ports[name]: x for name, x in self.inputs.items()})

        self._at_ends: dict[str, Any] = {}
        self._inner_ends = {y.name for name, y in self.ends.items() if name not in exported.outputs}
        ends = [y.name for y in self.ends.values() if isinstance(y, Ref)]
        ends += [y.name for y in exported.mutations.values()]
        is_whole = not self._inner_ends or any(name in exported.outputs for name in self.ends)
        self.interpreter.run(
            self.scope, nodes_between(graph, self.cuts, ends, is_whole), self._after
        )
        changes = {x: self.scope.tensor(y).read() for x, y in exported.mutations.items()}
        for name, value in changes.items():
            self.scope.tensors[name].write(value)

    def _after(self, node: Node, scope: Scope) -> None:
        for name in filter(None, node.results):
            if name in self.cuts:
                scope.tensors[name] = Tensor(self.inputs[self.cuts[name]].read())
            if name in self._inner_ends:  # a later operator may write over it
                self._at_ends[name] = scope.tensors[name].read()

    def _name_sizes(self, ports: Mapping[str, str], pins: Mapping[str, Pinned | None]) -> None:
        """The file keeps no names, so a size is named by the user, or after its first axis."""
        axes: list[tuple[str, int, Expression]] = []
        chosen: dict[str, int | str] = {}
        for name, own in ports.items():
            sizes = self.exported.graph.types[own].sizes
            shape = pin(name, [s if isinstance(s, int) else None for s in sizes], pins.get(name))
            for axis, (size, dim) in enumerate(zip(sizes, shape or (), strict=True)):
                if isinstance(size, int):
                    continue
                axes.append((name, axis, size))
                if dim is not None and chosen.setdefault(size.source, dim) != dim:
                    raise ModelportError(
                        f"axis {axis} of {quoted(name)} cannot be {dim}: the model was exported "
                        f"with the size of another axis there, which is {chosen[size.source]}"
                    )
        for name, axis, size in sorted(axes, key=lambda entry: entry[2].symbol is None):
            known, wanted = self.sizes.known(size), chosen.get(size.source)
            if isinstance(known, int) and isinstance(wanted, int) and known != wanted:
                raise ModelportError(f"axis {axis} of {quoted(name)} must be {known}, not {wanted}")
            dims = (known if isinstance(known, int) else wanted, known, f"{name}_dim{axis}")
            self.sizes.bind(size, next(dim for dim in dims if dim is not None))
        self._state_limits()

    def _state_limits(self) -> None:
        limits = []
        for symbol, dim in self.sizes.symbols.items():
            low, high = self.exported.ranges.get(symbol, (None, None))
            low = low if low is not None and low > USUAL_MINIMUM else None
            if low is None and high is None:
                continue
            span = (
                f"from {low} to {high}"
                if low and high
                else f"from {low}"
                if low
                else f"up to {high}"
            )
            if isinstance(dim, str):
                # The sum of two open sizes has twice the usual minimum, which is no limit either.
                limits += [f"{printable(dim)} {span}"] if high or "+" not in dim else []
            elif dim < (low or 0) or (high is not None and dim > high):
                raise ModelportError(f"the model was exported for sizes {span}, and not for {dim}")
        if limits:
            self.b.note(f"PyTorch exported the model only for {', and '.join(limits)}.")
        if guards := [guard for guard in self.exported.guards if re.search(r"(%|//) \d", guard)]:
            self.b.note(
                "PyTorch exported the model only for sizes that meet conditions such as "
                f"{quoted(min(guards, key=len))}."
            )

    def _input(self, name: str, type_: TensorType) -> Any:
        shape = self.interpreter.shape_of(type_)
        if not type_.scalar_type.is_complex:
            return self.b.input(name, type_.dtype, shape)
        self.b.note(f"The complex input {quoted(name)} has its two parts along a last axis.")
        pairs = self.b.input(name, type_.dtype, [*shape, 2])
        return Complex(pairs[..., 0], pairs[..., 1])

    def _weight(self, weight: Weight) -> Any:
        b = self.b
        if weight in self.states:
            return self._input(weight.name, weight.type)
        owner, _, own = weight.name.rpartition(".")
        with b.layer(f"{owner}/{own}"):
            if weight.kind == "parameter" and weight.type.requires_grad:
                value = b.parameter(weight.name, weight.tensor)
            elif weight.kind == "tensor_constant" and weight.tensor.size <= MAX_IMMEDIATE:
                value = b.const(to_array(weight.tensor))
            else:
                value = b.buffer(weight.name, weight.tensor)
            is_complex = weight.type.scalar_type.is_complex
            return Complex(value[..., 0], value[..., 1]) if is_complex else value

    def _port_value(self, name: str, y: Any) -> Any:
        if isinstance(y, Complex):
            self.b.note(f"The complex output {quoted(name)} has its two parts along a last axis.")
            return self.b.stack([y.real, y.imag], -1)
        return self.b.const(y, "float64") if isinstance(y, float) else y

    def finish(self) -> Program:
        b = self.b
        for name, y in self.ends.items():
            is_inner = name not in self.exported.outputs
            value = self._at_ends[y.name] if is_inner else self.scope.tensor(y).read()
            b.output(self._port_value(name, value), name)
        for name, tensor in self.inputs.items():
            if tensor.is_written and not self.is_cut:
                output = name + UPDATED
                b.note(
                    f"The model writes into {quoted(name)}. That is the output {quoted(output)}."
                )
                b.output(self._port_value(output, tensor.read()), output)
        for weight in self.states:
            following = self._port_value(f"{weight.name}_out", self.weights[weight].read())
            b.state(weight.name, following, initial=to_array(weight.tensor))
        program = b.finish()
        program.modules = self.interpreter.modules
        if self.is_cut:
            kept = {*self.cuts.values(), *(weight.name for weight in self.states)}
            for x in list(program.graph.inputs):
                if not x.uses() and not x.is_graph_output() and x.name not in kept:
                    program.graph.inputs.remove(x)
        return program


def _chosen(name: str, choices: Mapping[str, Any], kind: str) -> Any:
    if name not in choices:
        raise no_such(kind, name, choices)
    return choices[name]
