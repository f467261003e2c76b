"""StableHLO's operators. Their options are renamed here, and JAX's reader does the rest."""

from __future__ import annotations

import math
from typing import Any

from modelport.core.errors import Refusal, quoted
from modelport.formats import tflite as schema
from modelport.ir import Builder, Val
from modelport.ir.tensors import to_array
from modelport.sources.jax import ops  # noqa: F401
from modelport.sources.jax.interpreter import Interpreter
from modelport.sources.jax.module import Block, Operation, Value
from modelport.sources.jax.values import dense
from modelport.sources.tflite import constants
from modelport.sources.tflite.interpreter import Site, op
from modelport.sources.tflite.program import FlatModel, Operator, Tensor

_PREFIX = "STABLEHLO_"
_CONTROL = ("STABLEHLO_CASE", "STABLEHLO_COMPOSITE", "STABLEHLO_WHILE")
_OTHERS = ("STABLEHLO_CUSTOM_CALL", "STABLEHLO_RNG_BIT_GENERATOR")
_NAMES = {name for name in schema.OPERATORS if name.startswith(_PREFIX)} - {*_CONTROL, *_OTHERS}
_ORDER = {"MAXIMUM", "MINIMUM"}
_ON_INTEGERS = {"GATHER", "PAD", "REDUCE_WINDOW", "SCATTER", *_ORDER}
# The built-in operators that the converter puts into the small functions of reductions.
_BUILT_IN = {
    "ADD": "add",
    "LOGICAL_AND": "and",
    "LOGICAL_OR": "or",
    "MAXIMUM": "maximum",
    "MINIMUM": "minimum",
    "MUL": "multiply",
    "SUB": "subtract",
}


@op(*_NAMES)
def stablehlo(b: Builder, *_: Any, node: Site, args: list[Any], **options: Any) -> Any:
    operator = node.operator
    if any(x and x.quantization for x in (*operator.inputs, *operator.outputs)):
        _require_one_meaning(node)
    operation = _operation(node.session.program, operator, {})
    if operation.name not in ("broadcast_in_dim", "iota", "reshape"):
        for y in operation.results:  # the user may have changed the sizes that the file states
            y.shape = None
    return [dense(b, y) for y in Interpreter(b).apply(operation, args)]


@op("STABLEHLO_RNG_BIT_GENERATOR")
def random_bits(b: Builder, state: Val, *, node: Site, rng_algorithm: str = "DEFAULT") -> list[Val]:
    """Unlike XLA, the kernel fills its result as one vector."""
    (stored, result), own = node.operator.outputs, {"rng_algorithm": rng_algorithm}
    results = [Value(stored.type, None), Value(result.type, (math.prod(result.shape),))]
    operation = Operation("rng_bit_generator", [Value(stored.type, None)], results, own)
    following, bits = Interpreter(b).apply(operation, [state])
    return [following, bits if bits.is_poisoned else b.reshape(bits, result.shape)]


def _require_one_meaning(node: Site) -> None:
    """The specification computes with the reals, and TFLite's kernels with the stored integers."""
    program, operator = node.session.program, node.operator
    if {
        inner.name.removeprefix(_PREFIX) for inner in program.reached_from([operator])[1:]
    } - _ORDER:
        raise Refusal("of quantised values, its function can only take the largest or the smallest")
    kinds = {
        (q.scale.tobytes(), q.zero_point.tobytes())
        for x in (*operator.inputs, *operator.outputs)
        if x and (q := x.quantization)
    }
    if len(kinds) > 1 and operator.name.removeprefix(_PREFIX) in _ON_INTEGERS:
        raise Refusal("its tensors have different scales, which TFLite's kernel overlooks")


def _value(tensor: Tensor, values: dict[Tensor, Value]) -> Value:
    element = "float32" if tensor.quantization else tensor.type
    return values.setdefault(tensor, Value(element, tensor.signature or tensor.shape))


def _operation(program: FlatModel, operator: Operator, values: dict[Tensor, Value]) -> Operation:
    attrs = {key: value for key, value in operator.attrs.items() if not key.endswith("_subgraph")}
    if operator.name.startswith(_PREFIX):
        name = operator.name.removeprefix(_PREFIX).lower()
    elif operator.name in _BUILT_IN and attrs.get("activation", "NONE") == "NONE":
        name, attrs = _BUILT_IN[operator.name], {}
    else:
        raise Refusal(f"its function holds {quoted(operator.name)}")
    operands = [_value(x, values) for x in operator.inputs if x]
    results = [_value(y, values) for y in operator.outputs]
    return Operation(name, operands, results, attrs, [_block(program, i) for i in operator.callees])


def _block(program: FlatModel, index: int) -> Block:
    """A function of scalars, which some files give an axis of size 1."""
    graph = program.subgraphs[index]
    values = {tensor: Value(tensor.type, ()) for tensor in graph.tensors}
    operations = [
        Operation(
            "constant", [], [value], {"value": to_array(constants.load(program, x)).reshape(())}
        )
        for x, value in values.items()
        if x.data
    ]
    operations += [_operation(program, operator, values) for operator in graph.operators]
    return Block([values[x] for x in graph.inputs], operations, [values[y] for y in graph.outputs])


@op("STABLEHLO_CASE")
def case(b: Builder, *, node: Site, args: list[Any], branch_subgraphs: list[int]) -> list[Val]:
    """An index out of range picks the last branch."""

    def branch(index: int) -> list[Val]:
        return node.session.call(branch_subgraphs[index], args[1:])

    def from_(index: int) -> list[Val]:
        if index == len(branch_subgraphs) - 1:
            return branch(index)
        is_chosen = b.Equal(b.scalar(args[0]), index)
        return b.if_(is_chosen, lambda: branch(index), lambda: from_(index + 1))

    if any(o.name == "ASSIGN_VARIABLE" for o in node.session.program.reached_from([node.operator])):
        raise Refusal("its branches write to variables")
    return from_(0)
