"""While. Counters become the Loop's step, and lists that only grow become its scan outputs."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from typing import Any

from modelport.ir import INT32, INT64, Builder, Val, symbolic
from modelport.sources.tensorflow.functions import Function, Ref
from modelport.sources.tensorflow.interpreter import Interpreter, op
from modelport.sources.tensorflow.lists import Appended, Reserved, TensorList, zeros
from modelport.sources.tensorflow.ops.branching import flatten, passed_through, truth, unflatten
from modelport.sources.tensorflow.planning import LOOPS, Step
from modelport.sources.tensorflow.values import array_of


@op(*LOOPS, harmless=("cond", "body", "output_shapes", "parallel_iterations"))
def while_(b: Builder, *, graph: Interpreter, step: Step, args: list[Any]) -> Any:
    condition, body = graph.planner.callees(step.operation)
    if any(isinstance(x, Val) and x.is_poisoned for x in args):
        poisoned = [b.poison] * len(args)
        graph.call(condition, poisoned, [0])
        graph.call(body, poisoned, step.inputs)
        return b.poison
    return _Loop(graph, step, condition, body, args).build()


class _Loop:
    def __init__(
        self, graph: Interpreter, step: Step, condition: Function, body: Function, args: list[Any]
    ) -> None:
        self.graph, self.b, self.condition, self.body, self.args = (
            graph,
            graph.b,
            condition,
            body,
            args,
        )
        varying = [i for i in sorted(step.inputs) if passed_through(body, i) != i]
        self.fixed = step.inputs - set(varying)
        self.counters = {i: delta for i in varying if (delta := self._increment(i))}
        self.appended = [
            i
            for i in varying
            if isinstance(args[i], Reserved) and args[i].origin not in graph.lessons.sequences
        ]
        self.state = list(graph.resources.state) if graph.planner.has_effect(step.operation) else []
        self.trips, self.tests = self._split_condition()
        # A counter is carried only if its last value is wanted and no trip count gives it.
        derived = {i for i in self.counters if not self.tests or i not in step.outputs}
        self.carried = [i for i in varying if i not in derived and i not in self.appended]
        self.inside: list[Any] = []
        self.written: dict[int, Appended] = {}

    def _increment(self, index: int) -> int | None:
        """The constant that each step adds to an integer scalar."""
        start, add = self.args[index], self.body.producer(self.body.results[index])
        if (
            not isinstance(start, Val)
            or start.shape != ()
            or start.value.dtype not in (INT32, INT64)
        ):
            return None
        if add is None or add.op not in ("Add", "AddV2", "Sub") or len(add.inputs) != 2:
            return None
        constant = self.body.producer(add.inputs[1])
        if self.body.param_index.get(self.body.source(add.inputs[0])) != index:
            return None
        if constant is None or constant.op != "Const":
            return None
        delta = array_of(constant.attrs["value"])
        return None if delta.ndim else -int(delta) if add.op == "Sub" else int(delta)

    def _split_condition(self) -> tuple[Val | None, list[Ref]]:
        """The trip count that terms like `i < n` give, and the terms to test at each step."""
        b, condition = self.b, self.condition
        limits: dict[Any, Val] = {}
        tests, terms = [], list(condition.results[:1])
        for ref in terms:
            test = condition.producer(ref)
            if test is not None and test.op == "LogicalAnd" and len(terms) < 64:
                terms += test.inputs
                continue
            is_less = (
                test is not None and test.op == "Less" and len(test.inputs) == 2 and not self.state
            )
            left, right = test.inputs if test and is_less else (ref, ref)
            index = condition.param_index.get(condition.source(left), -1)
            if (
                is_less
                and self.counters.get(index) == 1
                and self.graph.planner.plan(condition, [right]).params <= self.fixed
            ):
                [limit] = self.graph.run(condition, self.args, [right])
                if isinstance(limit, Val) and limit.shape == ():
                    count = b.cast(limit, INT64)
                    count = (
                        count
                        if self.args[index].const == 0
                        else count - b.cast(self.args[index], INT64)
                    )
                    known = symbolic.elements(count)
                    limits[count if known is None or known.item() is None else known.item()] = count
                    continue
            tests.append(ref)
        return reduce(b.Min, limits.values()) if limits else None, tests

    def _holds(self, values: list[Any]) -> Val | None:
        results = self.graph.run(self.condition, values, self.tests) if self.tests else []
        return (
            reduce(self.b.And, [truth(self.b, self.graph.tensor(y)) for y in results])
            if results
            else None
        )

    def _counter(self, index: int, steps: Val) -> Val:
        start, delta = self.args[index], self.counters[index]
        moved = self.b.cast(steps, start.dtype)
        moved = moved if delta == 1 else moved * delta
        return moved if start.const == 0 else moved + start

    def _step(self, step: Val, *state: Val) -> tuple[Val | None, list[Val], list[Val]]:
        graph, flat = self.graph, iter(state)
        values = list(self.args)
        for i, value in zip(
            self.carried, unflatten([values[i] for i in self.carried], flat), strict=True
        ):
            values[i] = value
        graph.resources.state.update(zip(self.state, flat, strict=True))
        for i in self.counters:
            values[i] = self._counter(i, step)
        for i in self.appended:
            first = self.args[i]
            values[i] = Appended(
                first.origin, first.lessons, first.dtype, first.element_shape, self.b.open_graph
            )
        changing = [*self.carried, *self.appended, *self.counters]
        results = graph.call(self.body, values, set(changing))
        following = [results[i] if i in changing else value for i, value in enumerate(values)]
        scanned = []
        for i in self.appended:
            written = following[i]
            if isinstance(written, Val) and written.is_poisoned:
                scanned.append(written)
            elif (
                not isinstance(written, Appended)
                or written.item is None
                or written.origin is not values[i].origin
            ):
                values[i].become_sequence()
            else:
                # A loop of no steps takes the shape of its result from what the body declares.
                item = self.b.declare(written.item, shape=written.sizes())
                self.written[i] = replace(written, item=item)
                scanned.append(item)
        self.inside, go_on = values, self._holds(following)
        carried = flatten(graph, [following[i] for i in self.carried])
        return go_on, carried + [graph.resources.state[name] for name in self.state], scanned

    def build(self) -> Any:
        b, resources = self.b, self.graph.resources
        go_on = self._holds(self.args)
        like = [self.args[i] for i in self.carried]
        initial = flatten(self.graph, like) + [resources.state[name] for name in self.state]
        outputs = b.loop(self._step, initial, trips=self.trips, condition=go_on)
        if any(y.is_poisoned for y in outputs):
            return b.poison
        flat, results = iter(outputs), list(self.args)
        for i in self.counters:
            results[i] = None if self.trips is None else self._counter(i, b.Max(self.trips, 0))
        for i, value in zip(self.carried, unflatten(like, flat), strict=True):
            results[i] = value
        resources.state.update({name: next(flat) for name in self.state})
        for i, rows in zip(self.appended, flat, strict=True):
            results[i] = self._filled(self.args[i], self.written[i], rows)
        return results

    def _filled(self, empty: Reserved, written: Appended, rows: Val) -> TensorList:
        """The list after the loop, from the rows that its steps wrote."""
        b, index, item = self.b, written.index, written.item
        assert item is not None
        is_uniform = (
            item.shape is not None and rows.shape is not None and rows.shape[1:] == item.shape
        )
        counter = next((i for i in self.counters if self.inside[i] == index), None)
        count, length = b.dim(rows, 0), b.vector(empty.count)
        if index is None and empty.count.const == 0:
            return empty.with_tensor(rows, is_uniform)
        if index is not None and index.const == 0 and empty.count.const == 1:
            return empty.with_tensor(rows[-1:], is_uniform)
        if counter is None:
            empty.become_sequence()
        if self.counters[counter] == 1 and self.args[counter].const == 0:
            missing = b.Max(length - count, 0) if written.grows else length - count
            padded = (
                rows
                if written.grows and empty.count.const == 0
                else b.pad(rows, [0], missing, axes=[0])
            )
            known = symbolic.elements(length)
            if not written.grows and known is not None and padded.shape:
                padded = b.declare(padded, shape=[known.item(), *padded.dims[1:]])
            return empty.with_tensor(padded, is_uniform)
        if written.grows:
            empty.become_sequence()
        places = b.unsqueeze(b.cast(self._counter(counter, b.arange(count)), INT64), [1])
        blank = zeros(b, [length, b.shape(rows, 1)], rows.dtype)
        return empty.with_tensor(b.ScatterND(blank, places, rows), is_uniform)
