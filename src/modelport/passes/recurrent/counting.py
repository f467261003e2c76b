"""Reads a Loop as a fixed number of steps, also where it keeps its own counters and buffers."""

from __future__ import annotations

from dataclasses import dataclass

from modelport.ir import INT32, INT64, Builder, Node, Val, symbolic
from modelport.ir.traversal import is_used
from modelport.passes.matching import const_axes, either_way, made_by, number
from modelport.passes.recurrent.sums import require

MAX_DEPTH = 24


def uncast(x: Val) -> Val:
    """`x` without copies, and without casts between the types of indices."""
    while (node := made_by(x, "Cast", "Identity")) and (
        node.op_type == "Identity" or {x.value.dtype, node.inputs[0].value.dtype} <= {INT32, INT64}
    ):
        x = node.inputs[0]
    return x


def counts(x: Val, whole: Val) -> bool:
    """Whether `x` is the number of steps in `whole`."""
    known = symbolic.elements(x)
    return known is not None and known.size == 1 and known.item() == whole.dims[0]


@dataclass(frozen=True)
class Carried:
    state: Val
    first: Val
    following: Val
    output: Val


class CountedLoop:
    """`carried` lists the states that are neither counters nor buffers.

    `stacked` gives the row of each step for the outputs that hold them all, and `last_rows` for
    those that hold only the last.
    """

    def __init__(self, b: Builder, node: Node) -> None:
        self.body = node.attrs["body"]
        trips, condition, *initial = node.inputs
        step, _, *states = (Val(b, value) for value in self.body.inputs)
        going, *results = (uncast(Val(b, value)) for value in self.body.outputs)
        carried = list(map(Carried, states, initial, results, node.outputs))
        counters = list(filter(_is_counter, carried))
        require(not any(is_used(counter.output.value) for counter in counters))
        require((trips is None) != (condition is None))
        self._steps = {step, *(counter.state for counter in counters)}
        self.trips: Val = trips or self._limit(b, condition, going)
        self.stacked = dict(zip(node.outputs[len(states) :], results[len(states) :], strict=True))
        self.last_rows: dict[Val, Val] = {}
        self.carried: list[Carried] = []
        for one in carried:
            if len(one.state.shape or ()) == 3:
                self._read_buffer(one)
            elif one not in counters:
                self.carried.append(one)

    def is_outer(self, x: Val) -> bool:
        return x.value.graph is not self.body

    def offset(self, x: Val, depth: int = MAX_DEPTH) -> int | None:
        """By how much a single integer exceeds the number of the step, if that is plain to see."""
        x = uncast(x)
        if x in self._steps:
            return 0
        if not depth or (node := x.producer) is None or x.shape not in ((), (1,)):
            return None
        if node.op_type in ("Reshape", "Squeeze", "Unsqueeze"):
            return self.offset(node.inputs[0], depth - 1)
        if node.op_type == "Add":
            for term, constant in either_way(node):
                if (added := number(constant)) is not None and added >= 0:
                    known = self.offset(term, depth - 1)
                    return None if known is None else known + int(added)
        if node.op_type == "Gather" and number(node.inputs[1]) == 0:
            joined = made_by(uncast(node.inputs[0]), "Concat")
            return None if joined is None else self.offset(joined.inputs[0], depth - 1)
        test = made_by(node.inputs[0], "Less") if node.op_type == "Where" else None
        if (
            test
            and number(test.inputs[1]) == 0
            and uncast(test.inputs[0]) == uncast(node.inputs[2])
        ):
            return self.offset(node.inputs[2], depth - 1)  # it is never negative
        return None

    def _limit(self, b: Builder, condition: Val, going: Val) -> Val:
        """The `n` of a loop that runs while its counters are below `n`."""
        both = made_by(going, "And")
        tests = [require(made_by(x, "Less")) for x in (both.inputs if both else [going])]
        limit: Val = tests[0].inputs[1]
        for counter, bound in (test.inputs for test in tests):
            require(self.offset(counter) == 1 and bound == limit and self.is_outer(limit))
        if first := made_by(condition, "Less"):
            require(number(first.inputs[0]) == 0 and first.inputs[1] == limit)
        else:
            require(condition.const is not None and bool(condition.const.all()))
            require((number(limit) or 0) > 0)
        return b.scalar(b.cast(limit, INT64))

    def _read_buffer(self, buffer: Carried) -> None:
        """Each step replaces its own row, or the only one."""
        joined = made_by(buffer.following, "Concat")
        if joined is None:
            require((number(self.trips) or 0) > 0)
            self.last_rows[buffer.output] = _row(buffer.following)
            return
        require(joined.attrs["axis"] == 0 and len(joined.inputs) == 3)
        front, back = (require(made_by(x, "Slice")) for x in joined.inputs[::2])
        for cut in (front, back):
            require(cut.inputs[0] == buffer.state and const_axes(cut, 3, 3) == [0])
            require(cut.input(4) is None)
        require(number(front.inputs[1]) == 0 and (number(back.inputs[2]) or 0) >= 2**31 - 1)
        if number(front.inputs[2]) == 0:
            require(number(back.inputs[1]) == 1 == buffer.first.dims[0])
            require((number(self.trips) or 0) > 0)
            self.last_rows[buffer.output] = _row(joined.inputs[1])
            return
        require(self.offset(front.inputs[2]) == 0 and self.offset(back.inputs[1]) == 1)
        require(counts(self.trips, buffer.first))
        self.stacked[buffer.output] = _row(joined.inputs[1])


def _is_counter(one: Carried) -> bool:
    if one.state.shape != () or one.state.value.dtype not in (INT32, INT64):
        return False
    pairs = either_way(made_by(one.following, "Add"))
    return number(one.first) == 0 and any(x == one.state and number(y) == 1 for x, y in pairs)


def _row(x: Val) -> Val:
    """The matrix of which `x` is a stack of one."""
    row: Val = require(made_by(x, "Reshape", "Unsqueeze")).inputs[0]
    require(row.shape is not None and x.shape == (1, *row.dims))
    return row
