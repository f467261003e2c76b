"""Finds the usual operators in a graph whose source spells everything out, as StableHLO does.

Only such graphs get these rules. Elsewhere, what is spelled out is so by its author's choice.
"""

from __future__ import annotations

from modelport.ir.editing import Editor, Rules
from modelport.passes import activations, duplicates, normalization
from modelport.passes.raising import attention, lookups, rectifiers, reductions, special, views


def apply(editor: Editor) -> None:
    editor.apply(Rules(duplicates.merging(), reductions.rules, lookups.rules, special.rules))
    editor.apply(Rules(attention.rules, normalization.rules))
    editor.apply(Rules(views.rules, rectifiers.rules, activations.rules))
