"""An ML Program: runs the operations of one of its functions."""

from __future__ import annotations

import inspect
from collections import ChainMap
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from modelport.core.errors import ModelportError, Refusal, no_such, quoted
from modelport.ir import Builder, DataType, Val, tensors
from modelport.ir.inference import MAX_IMMEDIATE
from modelport.ops.cutting import needed
from modelport.sources.coreml import values
from modelport.sources.coreml.common import MIL, coreml
from modelport.sources.coreml.container import Container
from modelport.sources.coreml.features import Declared, Dims, Feature, as_pixels, conform, declared
from modelport.sources.coreml.schema import text
from modelport.sources.coreml.stage import Features, Stage, lookup

Scope = ChainMap[str, Val]
MAX_LOOPS = 6  # within one another; each may build its body several times


def _wiring(operation: Any) -> tuple[list[str], list[str]]:
    reads = [
        binding.name for argument in operation.inputs.values() for binding in argument.arguments
    ]
    for block in operation.blocks:
        reads += [*block.outputs, *(n for inner in block.operations for n in _wiring(inner)[0])]
    writes = [output.name for output in operation.outputs]
    return reads, reads if operation.type == "write_state" else writes


def _bound_name(operation: Any, key: str) -> str:
    bindings = operation.inputs[key].arguments if key in operation.inputs else ()
    return text(bindings[0].name) if bindings else ""


@cache
def _tensor_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    parameters = list(inspect.signature(function).parameters.values())[1:]
    return [p for p in parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]


class ProgramStage(Stage):
    takes_batch = False

    def __init__(self, container: Container, description: Any, program: Any, name: str) -> None:
        super().__init__(description)
        if name not in program.functions:
            raise no_such("function", name, sorted(map(text, program.functions)))
        self._container, function = container, program.functions[name]
        if function.opset not in function.block_specializations:
            raise ModelportError(f"the model is damaged: its function {quoted(name)} has no body")
        self._block = function.block_specializations[function.opset]
        self._types = {entry.name: values.tensor_type(entry.type) for entry in function.inputs}
        states = {entry.name: entry for entry in map(declared, description.state)}
        self.outputs |= states  # ONNX has no state, so each goes in and comes out again
        for key, entry in (self.inputs | states).items():
            dims = lookup(self._types, key, "its description")[1]
            self.inputs[key] = replace(
                entry, dims=dims[1:] if dims and entry.kind == "image" else dims
            )

    def inner(self) -> dict[str, Declared]:
        return {
            text(y.name): Declared(y.name, "tensor", *values.tensor_type(y.type))
            for operation in self._block.operations
            for y in operation.outputs
        }

    def convert(self, b: Builder, given: Features, wanted: Sequence[str]) -> dict[str, Feature]:
        scope: Scope = ChainMap()
        for name, feature in given.items():
            entry, x = self.inputs.get(name), feature.value
            if entry and not x.is_poisoned:
                x = feature.batched(b) if entry.kind == "image" else feature.exact(b)
                x = b.cast(x, self._types[name][0] or x.dtype)
            scope[name] = x
        cuts = given.keys() - self.inputs.keys()
        operations = needed(list(self._block.operations), _wiring, wanted, cuts)
        run = _Run(b, self._container, operations)
        for operation in operations:
            scope.update({k: y for k, y in run.step(operation, scope).items() if k not in cuts})
        if self.description.state:
            b.note("Each state is an input. Feed it zeros first, and then its NAME_out.")
        results = {}
        for name in wanted:
            y, entry = lookup(scope, name, "an output"), self.outputs.get(name)
            if entry is None or y.is_poisoned:
                results[name] = Feature(y, False)
            elif entry.kind == "array":
                y = b.unsqueeze(y, [0]) if y.shape == () else y  # an array has at least one axis
                results[name] = conform(b, Feature(y, False), entry)
            elif entry.kind == "image":
                results[name] = Feature(as_pixels(b, y, entry), True)
            else:
                results[name] = Feature(y, True, run.classes.get(name))
        return results


class _Run:
    """One pass over a function's operations."""

    def __init__(self, b: Builder, container: Container, operations: Sequence[Any]) -> None:
        self.b, self.container, self.prefix = b, container, b.scoped("")
        self.classes: dict[str, list[Any]] = {}  # of each dictionary of probabilities
        self._loops = 0
        norms = [operation for operation in operations if operation.type == "batch_norm"]
        self._buffers = {_bound_name(norm, key) for norm in norms for key in ("mean", "variance")}

    def step(self, operation: Any, scope: Scope) -> dict[str, Val]:
        """The operation's results by name."""
        b, kind = self.b, text(operation.type)
        names = [text(output.name) for output in operation.outputs]
        if kind == "write_state":
            names = [_bound_name(operation, "input")]
        with b.layer(self.prefix + "".join(names[:1])):
            try:
                if kind == "write_state" and len(scope.maps) > 1:
                    raise Refusal("a state cannot be written within a branch or a loop")
                results = self._results(operation, kind, names, scope)
            except Refusal as refusal:
                results = [b.refuse(MIL + kind, str(refusal))] * len(names)
        return dict(zip(names, results, strict=True))

    def _results(self, operation: Any, kind: str, names: list[str], scope: Scope) -> list[Val]:
        b, name = self.b, "".join(names[:1])
        if kind == "const" and len(names) == 1 and "val" in operation.attributes:
            return [self._constant(operation.attributes["val"], name)]
        arguments = {
            text(key): [
                self._constant(binding.value, f"{name}/{key}")
                if binding.HasField("value")
                else lookup(scope, binding.name, f"the operation {quoted(name)}")
                for binding in argument.arguments
            ]
            for key, argument in sorted(operation.inputs.items())
        }
        unknown = "this operator is not supported"
        if kind == "custom_layer" and "class_name" in operation.attributes:
            kind = str(self._constant(operation.attributes["class_name"], name).const)
            unknown = "a custom operator's code is in its app. modelport.register can add it"
        else:  # up to iOS 17, compressed weights are attributes
            for key in sorted(set(map(text, operation.attributes)) - {"name"}):
                arguments[key] = [self._constant(operation.attributes[key], f"{name}/{key}")]
        if (operator := coreml.find(MIL + kind)) is None:
            raise Refusal(unknown)
        inputs = _take_tensors(operator.function, arguments)
        if any(x.is_poisoned for given in arguments.values() for x in given):
            return [b.poison] * len(names)
        attrs = {key: _python_value(key, given) for key, given in arguments.items()}
        types = [values.tensor_type(output.type) for output in operation.outputs]
        blocks = [partial(self._block, operation, block, scope) for block in operation.blocks]
        context = {
            "shapes": [shape for _, shape in types],
            "blocks": blocks,
            "name": self.prefix + name,
        }
        self._loops += kind == "while_loop"
        try:
            if self._loops > MAX_LOOPS:
                raise Refusal("its loops are nested too deeply")
            result = coreml.apply(b, MIL + kind, inputs, attrs, context)
        finally:
            self._loops -= kind == "while_loop"
        if result is b.poison:
            return [b.poison] * len(names)
        results = list(result) if isinstance(result, (list, tuple)) else [result]
        if len(results) < len(names):
            raise Refusal(f"it cannot give {len(names)} outputs")
        if kind == "classify":
            self.classes[names[-1]] = attrs["classes"]
        elif types:  # the shapes that the program states are a check on every operator
            typed = zip(results, types, strict=False)
            results = [_checked(b, y, t, shape) for y, (t, shape) in typed]
        return results[: len(names)]

    def _block(self, operation: Any, block: Any, outer: Scope, *arguments: Val) -> list[Val]:
        entries = block.inputs or operation.blocks[0].inputs  # a loop's blocks may share theirs
        if len(entries) != len(arguments):
            raise Refusal(f"one of its blocks takes {len(entries)} values, not {len(arguments)}")
        scope = outer.new_child(
            {entry.name: x for entry, x in zip(entries, arguments, strict=True)}
        )
        for inner in block.operations:
            scope.update(self.step(inner, scope))
        return [lookup(scope, name, "a block") for name in block.outputs]

    def _constant(self, value: Any, name: str) -> Val:
        tensor = values.constant(value, self.container)
        if tensor.dtype.is_floating_point() and len(tensor.shape):
            make = self.b.buffer if name in self._buffers else self.b.parameter
            return make(self.prefix + name, tensor)
        if tensor.size > MAX_IMMEDIATE:
            return self.b.buffer(self.prefix + name, tensor)
        return self.b.const(tensors.to_array(tensor))


def _checked(b: Builder, y: Val, dtype: DataType | None, shape: Dims | None) -> Val:
    """coremltools can state a reshape's 0, which means "as before", as a size."""
    return b.declare(
        b.cast(y, dtype) if dtype else y, shape=shape and [size or None for size in shape]
    )


def _take_tensors(function: Callable[..., Any], arguments: dict[str, list[Val]]) -> list[Any]:
    """Remove the arguments that the function takes by position, and give them in its order."""
    inputs: list[Any] = []
    for parameter in _tensor_parameters(function):
        given = arguments.pop(parameter.name, [])
        if parameter.kind is parameter.VAR_POSITIONAL:
            inputs += given
        elif len(given) > 1 or (not given and parameter.default is parameter.empty):
            raise Refusal(f"its input '{parameter.name}' must be one tensor")
        else:
            inputs.append(given[0] if given else parameter.default)
    return inputs


def _python_value(key: str, given: list[Val]) -> Any:
    constants = [x.require_const(f"its input {quoted(key)}").tolist() for x in given]
    return constants[0] if len(constants) == 1 else constants
