"""A result may lack the optional states of its source, and start each run afresh."""

from __future__ import annotations

from modelport.ir.editing import Editor
from modelport.ir.program import Program
from modelport.ir.traversal import remove_dead


def lacks_optional_states(model: Program, result_inputs: list[str] | None) -> bool:
    optional = {state.input for state in model.states if state.is_optional}
    if not optional or result_inputs is None or optional & set(result_inputs):
        return False
    return len(result_inputs) + len(optional) == len(model.graph.inputs)


def without_optional_states(model: Program) -> Program:
    """A copy in which each has its first value, and is neither an input nor an output."""
    model = model.copy()
    editor, graph = Editor(model), model.graph
    inputs, outputs = ({x.name: x for x in ports} for ports in (graph.inputs, graph.outputs))
    for state in model.states:
        first = state.first_value(inputs[state.input])
        if state.is_optional and first is not None:
            graph.outputs.remove(outputs[state.output])
            editor.redirect(inputs[state.input], editor.const(first))
            graph.inputs.remove(inputs[state.input])
            model.states = tuple(other for other in model.states if other is not state)
    remove_dead(graph)
    return model
