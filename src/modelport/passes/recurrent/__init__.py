"""Turns a Loop that computes a recurrent layer into ONNX's own node.

    Loop over an LSTM, GRU or simple cell                becomes      LSTM, GRU or RNN
    Reverse -> LSTM -> Reverse, beside a forward LSTM    becomes      one bidirectional LSTM

A cell is known by its arithmetic alone. A loop that differs from one in any way stays a Loop.
"""

from __future__ import annotations

from modelport.ir import graph as ir
from modelport.ir.editing import Editor, Rules
from modelport.ir.traversal import sort
from modelport.passes import cleanup, duplicates
from modelport.passes.recurrent import directions, loops


def make_native(editor: Editor, graph: ir.Graph) -> None:
    editor.apply(Rules(loops.rules, cleanup.rules, directions.reversals))
    editor.apply(duplicates.merging())
    rules, merged = directions.merging()
    editor.apply(rules, again=False)
    if merged:
        sort(graph)  # the readers of the first direction now come before the merged node
    editor.apply(Rules(directions.joining, cleanup.rules))
