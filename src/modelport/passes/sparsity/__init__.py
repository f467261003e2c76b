"""Keeps counts of terms and one-hot columns sparse, as the tabular libraries do.

    TfIdfVectorizer -> Mul -> Div -> Gemm        becomes        a Gather of each term's weights

Readers write the dense mathematics. This pass follows each matrix that they mark as `MOSTLY_ZERO`,
and builds the same steps on its entries. What it has no rule for is given the dense matrix.
"""

from __future__ import annotations

from modelport.ir import Node, Val
from modelport.ir.editing import Editor
from modelport.ir.program import Program
from modelport.passes.sparsity import origins, steps
from modelport.passes.sparsity.blocks import Matrix
from modelport.tabular.marks import MOSTLY_ZERO


def keep_sparse(model: Program) -> None:
    """Edit the model in place."""
    editor = Editor(model)
    forms: dict[Val, Matrix] = {}
    followed = set()
    for node in list(model.graph):
        view = Node(editor, node)
        with editor.at(node):
            if MOSTLY_ZERO.of(node):
                result: Matrix | Val | None = origins.entries_of(editor, view)
            elif any(x in forms for x in view.inputs):
                result = steps.follow(editor, view, [forms.get(x, x) for x in view.inputs])
            else:
                continue
            if isinstance(result, Val):
                editor.redirect(node.outputs[0], result)
            elif result is not None:
                forms[view.outputs[0]] = result
        if result is not None:
            followed.add(node)
    for y, form in forms.items():
        maker = y.value.producer()
        is_needed = y.value.is_graph_output() or not followed.issuperset(y.value.consumers())
        if maker is not None and is_needed and form.is_wide and not MOSTLY_ZERO.of(maker):
            with editor.at(maker):
                editor.redirect(y.value, form.dense(editor))
    editor.finish()
