"""Everything that is done for ONNX Runtime's sake, and not for the standard's."""

from __future__ import annotations

from modelport.ir.editing import Editor, Rules, rewrite
from modelport.ir.program import Program
from modelport.ir.traversal import all_nodes
from modelport.passes import constants, decomposition
from modelport.passes.decomposition import IsNative
from modelport.targets.onnx.runtime import (
    accuracy,
    colours,
    float64,
    fourier,
    gaps,
    integers,
    kernels,
    quantized_moves,
    recurrent,
    scatters,
    unsigned,
    windows,
)


def adapt_layers(model: Program) -> None:
    """Spell out the layers that the runtime rejects or is slow at, in time for the passes."""
    has_transforms = any(node.op_type == "DFT" for node in all_nodes(model.graph))
    rules = Rules(windows.padding_rules, fourier.rules if has_transforms else Rules())
    rewrite(model, rules, again=False)


def adapt(
    model: Program,
    is_native: IsNative = lambda node: False,
    *,
    is_own_format: bool = False,
    fold: bool = False,
    signed_weights: bool = False,
) -> None:
    """Rebuild what the runtime has no kernel for, or computes less exactly than the sources do.

    A model in the runtime's `own_format` keeps the arithmetic that the runtime gives it.
    """
    editor = Editor(model)
    if not is_own_format:
        editor.apply(Rules(accuracy.rules, recurrent.factors, integers.rules), again=False)
    is_quantized = not is_own_format and unsigned.is_needed(editor, model)
    if is_quantized:
        editor.apply(unsigned.activations, again=False)
        if not signed_weights:
            editor.apply(unsigned.weights, again=False)
    lacking = Rules(
        quantized_moves.rules,
        float64.rules,
        recurrent.float64,
        windows.lrn_rules,
        gaps.rules,
        scatters.rules,
        kernels.rules,
    )
    editor.apply(Rules(decomposition.rules(is_native), lacking))
    if editor.changes and fold:
        editor.apply(constants.for_inference)
    if fold and is_quantized:
        editor.apply(colours.rules, again=False)
    editor.finish()
