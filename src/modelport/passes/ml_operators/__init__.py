"""Spells out the operators of `ai.onnx.ml`, for a runtime or a target that lacks them.

    TreeEnsemble(x)        becomes        a walk down all trees at once, with Gathers

The specification leaves much of these operators open, so they follow ONNX Runtime.
"""

from __future__ import annotations

from collections.abc import Sequence

from modelport.core.errors import Refusal
from modelport.ir import STRING, Builder, Node, Val
from modelport.ir.editing import Editor, Rules
from modelport.ir.program import Program
from modelport.ir.schemas import ML
from modelport.ir.traversal import uses_domain
from modelport.passes.decomposition import IsNative
from modelport.passes.ml_operators import features, predictors

_REASONS = {
    "ZipMap": "plain operators give no maps. Leave out --zipmap",
    "DictVectorizer": "plain operators take no maps. Show the columns with --sample",
    "SVMClassifier": "it has no plain form here. Convert the model that this file was made from",
}


def is_used(model: Program) -> bool:
    return uses_domain(model.graph, ML)


def spell_out(
    model: Program,
    *,
    stays: IsNative = lambda node: False,
    max_unrolled: int = 64,
    compares_text: bool = False,
) -> None:
    """Edit the model in place. Trees deeper than `max_unrolled` are walked in a Loop."""
    if not is_used(model):
        model.opset_imports.pop(ML, None)
        return
    known, table = Rules(features.rules, predictors.rules(max_unrolled)), Rules()

    @table.on()
    def replace(b: Builder, node: Node) -> Val | Sequence[Val | None] | None:
        if node.node.domain != ML or stays(node):
            return None
        is_text_lookup = node.node.op_type in features.LOOKUPS and node.inputs[0].dtype == STRING
        if is_text_lookup and not compares_text:
            raise Refusal(
                "only ai.onnx.ml and TFLite can look up text. Encode that column before the model"
            )
        for rule in known.for_node(node.node):
            return rule(b, node)
        raise Refusal(_REASONS.get(node.node.op_type, "it has no form in plain operators"))

    editor = Editor(model)
    editor.apply(table, again=False)
    editor.finish()
    if not is_used(model):
        model.opset_imports.pop(ML, None)
