"""The orders in which writers run the passes. Each edits a model of opset 21 or later in place.

Passes that few models need are imported when one does.
"""

from __future__ import annotations

from modelport.ir import composites
from modelport.ir import graph as ir
from modelport.ir.editing import Editor, Rules
from modelport.ir.program import Program
from modelport.ir.schemas import ML
from modelport.ir.traversal import all_nodes, uses_domain
from modelport.passes import (
    activations,
    cleanup,
    constants,
    decomposition,
    dilation,
    duplicates,
    folding,
    layout,
    normalization,
    quantized_weights,
    repeats,
    training,
    unit_axes,
)
from modelport.passes.decomposition import IsNative

_RECURRENT = {"GRU", "LSTM", "Loop", "RNN"}
_TRANSFORMER_LAYERS = (
    *({"Attention"}, {"MatMul", "Softmax"}),
    *({"ReduceMean", "Pow"}, {"ReduceMean", "Sqrt"}),
    *({"Concat", "Mul", "Neg"}, {"Concat", "Mul", "Sub"}),
)


def optimize_for_inference(
    model: Program, is_native: IsNative, own: Rules = Rules(), *, folds: bool = True
) -> None:
    """Everything that makes a model smaller or faster, with the target's `own` rules.

    Those may round differently, like the folding of weights. Unless it `folds`, the nodes
    that compute constants stay, for a target that will arrange the weights in its own way.
    """
    editor = _restructured(model, is_native, for_training=False)
    # A tree tells apart what differs in the last bit, so the arithmetic before one stays as it is.
    has_trees = uses_domain(model.graph, ML)
    rounding = Rules() if has_trees else Rules(folding.weights, own)
    editor.apply(Rules(cleanup.rules, folding.structure, rounding))
    _finish(editor, constants.for_inference if folds else Rules())


def optimize_for_training(model: Program, is_native: IsNative) -> None:
    """Only what keeps every parameter, BatchNorm and Dropout of the source."""
    editor = _restructured(model, is_native, for_training=True)
    editor.apply(Rules(cleanup.rules, folding.structure))
    _finish(editor, constants.for_training)


def _restructured(model: Program, is_native: IsNative, *, for_training: bool) -> Editor:
    first = cleanup.rules if for_training else Rules(cleanup.rules, cleanup.for_inference)
    dilation.fuse(model)
    editor = Editor(model)
    if model.is_spelled_out:
        from modelport.passes import raising

        raising.apply(editor)
    hints = training.rules(is_native)
    editor.apply(Rules(hints, quantized_weights.rules, unit_axes.rules))  # before reshapes merge
    editor.apply(Rules(repeats.rules, first, folding.one_dimensional, duplicates.merging()))
    editor.apply(
        Rules(cleanup.rules, activations.rules, normalization.rules, layout.beside_convolutions)
    )
    if _may_be_transformer(model):
        from modelport.passes import raising

        editor.apply(raising.transformer_layers(is_native, for_training=for_training))
    if uses_domain(model.graph, composites.DOMAIN):
        editor.apply(Rules(decomposition.rules(is_native), first))
    if any(node.op_type in _RECURRENT for node in all_nodes(model.graph)):
        from modelport.passes import recurrent

        recurrent.make_native(editor, model.graph)
    if layout.cancel_transposes(editor, model.graph):
        editor.apply(Rules(cleanup.rules, duplicates.merging()))
    return editor


def _may_be_transformer(model: Program) -> bool:
    present = {node.op_type for node in all_nodes(model.graph) if _is_inner(node)}
    return any(signs <= present for signs in _TRANSFORMER_LAYERS)


def _is_inner(node: ir.Node) -> bool:
    """Not a classifier's last Softmax, nor the arithmetic on a BatchNorm's statistics."""
    return any(y.uses() or node.op_type != "Softmax" for y in node.outputs if y.const_value is None)


def _finish(editor: Editor, constant_rules: Rules) -> None:
    editor.apply(Rules(constant_rules, cleanup.rules, cleanup.last, duplicates.merging()))
    editor.finish()
