"""Loops over the pieces of a text, as in `[word for word in text.split() if word not in stop]`.

One value stands for all pieces. The loop takes a turn for each way through its body, and what
the turns have put into a list is then merged, each piece taking the value of its own way.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce

from modelport.ir import INT64, Val
from modelport.sources.sklearn.tracing.session import Loop, Route, current, refuse
from modelport.sources.sklearn.tracing.strings import Pieces
from modelport.tabular import text
from modelport.tabular.numerics import row_sum

MAX_TURNS = 100


def turns(pieces: Pieces) -> Iterator[None]:
    trace = current()
    outer = trace.route
    if outer is None or outer.loop is not None or outer.is_turn:
        refuse("it loops over the pieces of a text where that is not supported")
    outer.loop = loop = Loop(pieces)
    waiting: list[list[bool]] = [[]]
    while waiting:
        if len(loop.turns) == MAX_TURNS:
            refuse(f"there are more than {MAX_TURNS} ways through its loop")
        decisions = waiting.pop()
        trace.route = turn = Route(list(decisions), is_turn=True)
        loop.turns.append(turn)
        yield
        others = range(len(decisions), len(turn.decisions))
        waiting += [[*turn.decisions[:place], False] for place in others]
    trace.route = outer


def merged(items: Sequence[tuple[Val, Route | None]]) -> Pieces:
    """The list that the last loop has made, from each item and the turn that made it."""
    b, route = current().b, current().route
    loop = None if route is None else route.loop
    made = [id(turn) for _, turn in items]
    if route is None or loop is None or len(set(made)) < len(made):
        refuse("its loop over the pieces of a text must give at most one text for each")
    if not set(made) <= set(map(id, loop.turns)):
        refuse("its list holds more than the pieces of a text")
    route.loop = None
    is_real = loop.pieces.is_real(b)
    texts, is_kept = loop.pieces.texts, is_real & ~is_real
    for value, turn in items:
        assert turn is not None
        taken = (
            c if holds else ~c for c, holds in zip(turn.conditions, turn.decisions, strict=True)
        )
        chosen = reduce(b.And, taken, is_real)
        texts, is_kept = b.Where(chosen, value, texts), is_kept | chosen
    texts = b.declare(text.without(b, texts, ~is_kept), None, loop.pieces.texts.dims)
    return Pieces(texts, row_sum(b, b.cast(is_kept, INT64)))
