"""The last changes to a graph, which concern how the interpreter hands over and keeps values."""

from __future__ import annotations

from modelport.ir import INT32, Node, Val
from modelport.ir import graph as ir
from modelport.ir.program import STATES_ARE_OPTIONAL, Program
from modelport.ir.types import is_anonymous
from modelport.passes.matching import made_by
from modelport.targets.tflite.fusion import is_weight
from modelport.targets.tflite.integers import data_of
from modelport.targets.tflite.kernels import KERNELS, MAX_RANK, own
from modelport.targets.tflite.selector import Selector

_COUNTING = {"IF", "NON_MAX_SUPPRESSION_V4", "UNIQUE", "WHERE", "WHILE"}
# The size of their results is among their inputs.
_SIZED = {"BROADCAST_TO", "FILL", "PAD", "PADV2", "RANGE", "RESHAPE", "SPLIT_V", "STRIDED_SLICE"}
_SIZED |= {"MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SUM", "TILE", "TOPK_V2"}


def copy_awkward_outputs(model: Program) -> None:
    """Python cannot read an empty output that was allocated during the run, but a copy of it.

    Nor can XNNPACK give a weight that it has unpacked.
    """
    b, graph = Selector(model), model.graph
    varying = _sized_by_values(b, graph)
    for place, y in enumerate([Val(b, value) for value in graph.outputs]):
        dims = y.shape or ()
        is_late = y in varying or made_by(y, *own("STRIDED_SLICE"))
        may_be_empty = 0 in dims or (is_late and any(map(is_anonymous, dims)))
        fits = y.dtype in KERNELS["SELECT_V2"].types and len(dims) <= MAX_RANK["SELECT_V2"]
        if y.producer and (may_be_empty or is_weight(y)) and fits:
            [copy] = b.exactly("SELECT_V2", [b.const(True), y, y], [(y.dtype, dims)])
            graph.outputs[place] = copy.value
            b.rename(copy.value, y.name)


def _sized_by_values(b: Selector, graph: ir.Graph) -> set[Val]:
    """The tensors whose size depends on the values of the inputs, and not only on their sizes."""
    valued, varying = set(b.model_inputs), set[Val]()
    for node in (Node(b, node) for node in graph):
        name, inputs = node.node.op_type, set(filter(None, node.inputs))
        sizes = inputs if name == "RANGE" else inputs.difference(data_of(node).values())
        if name == "SHAPE":
            valued.update(node.outputs if inputs & varying else ())
            continue
        if name in _COUNTING or inputs & varying or (name in _SIZED and sizes & valued):
            varying.update(node.outputs)
        if name in _COUNTING or inputs & valued:
            valued.update(node.outputs)
    return varying


def keep_states(model: Program) -> None:
    """What the source's interpreter remembers by itself becomes a variable, and is no port."""
    kept = [state for state in model.states if state.is_optional]
    if not kept or model.origin is not None:  # an ONNX file has them as ports
        return
    b, graph = Selector(model), model.graph
    inputs, outputs = ({x.name: x for x in ports} for ports in (graph.inputs, graph.outputs))

    def handle(name: str) -> Val:
        return b.exactly("VAR_HANDLE", [], [(INT32, ())], shared_name=name)[0]

    with b.subgraph() as first_run:
        for state in kept:
            first = b.const(state.first_value(inputs[state.input]))
            b.statement("ASSIGN_VARIABLE", handle(state.input), first)
    with b.at(graph.first_node):
        b.statement("CALL_ONCE", init_subgraph=first_run)
    start = graph.first_node.following
    for state in kept:
        x, y = Val(b, inputs[state.input]), Val(b, outputs[state.output])
        with b.at(start or graph.first_node):
            variable = handle(state.input)
            [value] = b.exactly("READ_VARIABLE", [variable], [(x.dtype, x.shape)])
        graph.inputs.remove(x.value)
        graph.outputs.remove(y.value)
        x.value.replace_all_uses_with(value.value)
        b.statement("ASSIGN_VARIABLE", variable, y)
    model.states = tuple(state for state in model.states if state not in kept)
    model.notes = tuple(note for note in model.notes if note != STATES_ARE_OPTIONAL)
    model.note("The interpreter keeps each recurrent cell's state from run to run.")
