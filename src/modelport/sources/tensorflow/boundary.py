"""Decides which tensors are the model's inputs and outputs."""

from __future__ import annotations

from dataclasses import dataclass, field

from modelport.core.errors import ModelportError, listing, no_such
from modelport.core.options import Options, Pinned
from modelport.ir import STRING
from modelport.sources.tensorflow.functions import (
    Function,
    Operation,
    Ref,
    in_order,
    ref_of,
    ref_text,
)
from modelport.sources.tensorflow.inlining import inline_calls
from modelport.sources.tensorflow.planning import FEEDS, SILENT, Planner, is_write
from modelport.sources.tensorflow.program import Bundle, Signature

PLACEHOLDERS = frozenset({"Placeholder", "PlaceholderV2"})
_NO_RESULTS = (
    SILENT | PLACEHOLDERS | {"Enter", "Exit", "LoopCond", "Merge", "NextIteration", "Switch"}
)


@dataclass
class Boundary:
    inputs: dict[str, Ref] = field(default_factory=dict)
    outputs: dict[str, Ref] = field(default_factory=dict)
    pinned: dict[Ref, Pinned | None] = field(default_factory=dict)

    def function(self, graph: Function) -> Function:
        params: list[tuple[Ref, ...]] = [(ref,) for ref in self.inputs.values()]
        return Function(
            graph.name, graph.operations, params, list(self.outputs.values()), graph.effects
        )


def find_boundary(program: Bundle, planner: Planner, options: Options) -> Boundary:
    signature = program.signature or Signature()
    unknown = [name for name in options.inputs if name not in signature.inputs]
    unknown += [name for name in options.outputs if name not in signature.outputs]
    if signature.outputs and any(
        ref_of(name)[0] not in program.graph.operations for name in unknown
    ):
        inline_calls(program.graph, planner, list(signature.outputs.values()))
    boundary = Boundary()
    named = dict(_resolve(program, name, signature.outputs, "output") for name in options.outputs)
    boundary.outputs = named or signature.outputs or _sinks(program)
    given = {}
    for text, shape in options.inputs.items():
        name, ref = _resolve(program, text, signature.inputs, "input")
        given[name], boundary.pinned[ref] = ref, shape
    boundary.inputs = {**signature.inputs, **given}
    boundary.inputs = {
        name: ref for ref, name in {r: n for n, r in boundary.inputs.items()}.items()
    }
    function = boundary.function(program.graph)
    plan = planner.plan(function, function.results)
    if named or any(name not in signature.inputs for name in given):  # a cut may strand inputs
        kept = [(i in plan.params or name in given) for i, name in enumerate(boundary.inputs)]
        boundary.inputs = dict(
            item for item, keep in zip(boundary.inputs.items(), kept, strict=True) if keep
        )
    fed = {s.operation.name: s.outputs for s in plan.steps if _is_fed(program, s.operation)}
    for name in program.graph.operations if fed else ():
        boundary.inputs |= {
            ref_text((name, port)): (name, port) for port in sorted(fed.get(name, ()))
        }
    return boundary


def _is_fed(program: Bundle, operation: Operation) -> bool:
    is_input = operation.op in PLACEHOLDERS or operation.op in FEEDS
    return is_input and operation.name not in program.constants


def _resolve(program: Bundle, text: str, signature: dict[str, Ref], kind: str) -> tuple[str, Ref]:
    for spelling in (text, text.removesuffix(":0")):
        if spelling in signature:
            return spelling, signature[spelling]
    ref = ref_of(text)
    operation = program.graph.operations.get(ref[0])
    count = None if operation is None else program.library.port_count(operation)
    if operation is not None and (count is None or ref[1] < count):
        return ref_text(ref), ref
    if kind == "input":
        usual = [
            ref_text((o.name, 0)) for o in program.graph.operations.values() if _is_fed(program, o)
        ]
    else:
        usual = list(_candidates(program))
    error = no_such(
        "tensor", text, [*signature, *(f"{name}:0" for name in program.graph.operations)]
    )
    raise ModelportError(f"{error} The {kind}s are {listing(signature or usual)}.")


def _candidates(program: Bundle) -> dict[str, Ref]:
    """The tensors that depend on an input and that nothing but training or saving reads."""
    operations = program.graph.operations

    def sources(name: str) -> list[str]:
        operation = operations[name]
        return (
            []
            if operation.op == "NextIteration"
            else [n for n, _ in operation.inputs if n in operations]
        )

    def is_bookkeeping(operation: Operation) -> bool:
        scope = operation.name.partition("/")[0].rstrip("_0123456789")
        return (
            is_write(operation.op)
            or operation.op.endswith("Summary")
            or scope in ("save", "gradients")
        )

    fed = set()
    for name in in_order(list(operations), sources):
        operation = operations[name]
        is_default = (
            operation.op == "PlaceholderWithDefault" and operation.attrs.get("dtype") != STRING
        )
        if (
            _is_fed(program, operation)
            or is_default
            or any(source in fed for source in sources(name))
        ):
            fed.add(name)
    working = [o for o in operations.values() if not is_bookkeeping(o)]
    read = {name for o in working for name in (*(ref[0] for ref in o.inputs), *o.controls)}
    pivots = {
        o.name
        for o in working
        if any(operations[n].op == "Switch" for n in sources(o.name)) and o.op == "Identity"
    }
    found, ends = dict[str, Ref](), fed - read - pivots
    for operation in working:
        is_loop_exit = (
            operation.op == "IdentityN" and not operation.raw and "Exit" in operation.name
        )
        if operation.name in ends and operation.op not in _NO_RESULTS and not is_loop_exit:
            count = 1 if "BatchNorm" in operation.op else program.library.port_count(operation)
            ports = range(1 if count is None or not operation.raw else count)
            found |= {ref_text((operation.name, port)): (operation.name, port) for port in ports}
    return found


def _sinks(program: Bundle) -> dict[str, Ref]:
    found = _candidates(program)
    if not found:
        raise ModelportError(
            "the graph has no output that depends on an input. Name one with --outputs."
        )
    if any("Apply" in operation.op for operation in program.graph.operations.values()):
        raise ModelportError(
            "this is a training graph, so its outputs cannot be told. Name them with --outputs. "
            f"The graph ends in {listing(found)}."
        )
    return found
