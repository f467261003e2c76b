"""Restates operations on complex and on quantised tensors as operations on real ones."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from dataclasses import replace

from modelport.sources.jax.formulas import combiner
from modelport.sources.jax.module import Block, Operation, Value

_PARTS = {"complex64": "float32", "complex128": "float64"}
_ON_STORAGE = {"bitcast_convert", "constant", "uniform_dequantize", "uniform_quantize"}
_ON_STORAGE |= {"case", "composite", "get_tuple_element", "if", "tuple", "while"}
_ON_STORAGE |= {"broadcast_in_dim", "dynamic_broadcast_in_dim", "dynamic_reshape", "reshape"}
_ON_STORAGE |= {"get_dimension_size", "optimization_barrier", "transpose"}


def on_reals(operation: Operation) -> Block:
    """Dequantise, compute and quantise, which is how the specification defines it."""
    steps = [
        Operation("uniform_dequantize", [x], [Value(q.real, x.shape)])
        for x in dict.fromkeys(operation.operands)
        if (q := x.quantization)
    ]
    reals = {step.operands[0]: step.results[0] for step in steps}
    results = [copy(y) for y in operation.results]
    own = [Value(y.quantization.real, y.shape) if y.quantization else y for y in results]
    steps.append(
        replace(operation, operands=[reals.get(x, x) for x in operation.operands], results=own)
    )
    pairs = zip(own, results, strict=True)
    steps += [Operation("uniform_quantize", [x], [y]) for x, y in pairs if y.quantization]
    return Block([], steps, results)


def needs_reals(operation: Operation) -> bool:
    """Whether it computes with quantised tensors. The rest can work on the stored integers."""
    kinds = {x.quantization for x in (*operation.operands, *operation.results)} - {None}
    if not kinds or operation.name in _ON_STORAGE:
        return False
    inner = {x.quantization for region in operation.regions for x in region.arguments}
    return not kinds <= inner


def on_parts(operation: Operation) -> Block:
    """Reductions, scatters and sorts take any number of tensors, so each part becomes one."""
    steps: list[Operation] = []
    joining: list[Operation] = []
    results = [Value(y.element, y.shape) for y in operation.results]
    operands = [_split(x, steps) for x in operation.operands]
    parts, [region] = [_joined(y, joining) for y in results], operation.regions
    if (name := combiner(region)) in ("add", "second", "subtract"):  # the parts never meet
        for side in (0, -1):
            own = [[x[side] for x in values] for values in (operands, parts)]
            regions = [_combining(name, parts[0][0].element)]
            steps.append(replace(operation, operands=own[0], results=own[1], regions=regions))
    else:
        own, regions = [_flat(operands), _flat(parts)], [_region(region, operation.name == "sort")]
        steps.append(replace(operation, operands=own[0], results=own[1], regions=regions))
    return Block([], steps + joining, results)


def _flat(groups: Iterable[Iterable[Value]]) -> list[Value]:
    return [value for group in groups for value in group]


def _combining(name: str, element: str) -> Block:
    first, second, result = (Value(element, ()) for _ in range(3))
    if name == "second":
        return Block([first, second], [], [second])
    return Block([first, second], [Operation(name, [first, second], [result])], [result])


def _region(block: Block, is_pairwise: bool) -> Block:
    """A sort's function takes two elements of each tensor in turn."""
    joining: list[Operation] = []
    parts = [_joined(x, joining) for x in block.arguments]
    if is_pairwise:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [list(both) for pair in pairs for both in zip(*pair, strict=True)]
    steps = joining + block.operations
    return Block(_flat(parts), steps, _flat([_split(y, steps) for y in block.results]))


def _split(z: Value, steps: list[Operation]) -> list[Value]:
    if z.element not in _PARTS:
        return [z]
    parts = [Value(_PARTS[z.element], z.shape) for _ in range(2)]
    steps += [Operation(name, [z], [y]) for name, y in zip(("real", "imag"), parts, strict=True)]
    return parts


def _joined(z: Value, steps: list[Operation]) -> list[Value]:
    """The values that `z` is made of from now on."""
    if z.element not in _PARTS:
        return [z]
    steps.append(Operation("complex", [Value(_PARTS[z.element], z.shape) for _ in range(2)], [z]))
    return steps[-1].operands
