"""Finds the usual operators in a graph whose source spells everything out, as StableHLO does.

Only such graphs get all the rules. Elsewhere, what is spelled out is so by its author's choice,
but for the layers of a transformer, which few formats have whole.
"""

from __future__ import annotations

from modelport.ir.editing import Editor, Rules
from modelport.passes import activations, duplicates, normalization, views
from modelport.passes.decomposition import IsNative
from modelport.passes.raising import (
    attention,
    lookups,
    rectifiers,
    reductions,
    rotary,
    special,
)


def apply(editor: Editor) -> None:
    editor.apply(Rules(duplicates.merging(), reductions.rules, lookups.rules, special.rules))
    editor.apply(Rules(attention.rules(), normalization.rules))
    editor.apply(Rules(views.rules, rectifiers.rules, activations.rules))


def transformer_layers(is_native: IsNative, *, for_training: bool) -> Rules:
    found = rotary.rules(is_native), attention.rules(is_native, for_training=for_training)
    return Rules(normalization.without_mean, *found)
