"""Spells out the composites that a target does not take whole.

Trunc(x)        becomes        Where(x < 0, Ceil(x), Floor(x))
"""

from __future__ import annotations

from collections.abc import Callable

from modelport.ir import Builder, Node, Val
from modelport.ir.composites import COMPOSITES
from modelport.ir.editing import Rules
from modelport.ir.functions import decompose

IsNative = Callable[[Node], bool]


def rules(is_native: IsNative = lambda node: False) -> Rules:
    table = Rules()

    @table.on(*(known.op_type for known in COMPOSITES.values()))
    def spell_out(b: Builder, node: Node) -> Val | None:
        return None if is_native(node) else decompose(b, node)

    return table
