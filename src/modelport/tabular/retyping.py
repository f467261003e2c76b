"""A sample shows less than a step may know: that a column can have gaps, or holds dates.

The step then raises `Retyped`, and the reader starts again with other inputs.
"""

from __future__ import annotations

from collections.abc import Iterator

from modelport.ir import STRING, Val
from modelport.ir import graph as ir
from modelport.ir.annotations import Annotation

# Of an input whose type only the sample gave, and of one that was text in a CSV file.
MAY_HAVE_GAPS = Annotation("may_have_gaps", False)
MAY_BE_DATES = Annotation("may_be_dates", False)

_KEEPING_GAPS = {"Add", "Cast", "Concat", "Div", "Gather", "Log", "Mul", "Slice", "Sub"}
_KEEPING_GAPS |= {"Identity", "Log1p", "Max", "Min", "Reshape", "Sqrt", "Squeeze", "Unsqueeze"}


class Retyped(BaseException):
    """No error, so that nothing on the way to the reader takes it for one."""

    def __init__(self, with_gaps: frozenset[str], dates: frozenset[str]) -> None:
        self.with_gaps, self.dates = with_gaps, dates


def allow_gaps(*blocks: Val) -> None:
    """The whole numbers and booleans that these come from must be floats, which have NaN."""
    if names := frozenset(x.name or "" for x in _origins(blocks) if MAY_HAVE_GAPS.of(x)):
        raise Retyped(names, frozenset())


def require_dates(x: Val) -> None:
    if x.dtype == STRING and MAY_BE_DATES.of(x.value):
        raise Retyped(frozenset(), frozenset([x.name]))


def _origins(blocks: tuple[Val, ...]) -> Iterator[ir.Value]:
    reached = [x.value for x in blocks]
    seen = set(reached)
    for value in reached:
        node = value.producer()
        if node is None:
            yield value
        elif node.op_type in _KEEPING_GAPS:
            operands = node.inputs[:1] if node.op_type == "Gather" else node.inputs
            reached += (new := {x for x in operands if x is not None} - seen)
            seen |= new
