"""Names a method's variables as a person would.

A result takes over the name of an operand that nothing needs afterwards, as in `x = relu(x)`. Such
a run of values is named for what it holds, or else `x`, `y` and so on.
"""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush

from modelport.targets.paddle import helpers, naming
from modelport.targets.paddle.statements import Variable
from modelport.targets.paddle.structure.calls import Method
from modelport.targets.paddle.structure.sizes import operands_of
from modelport.targets.paddle.structure.steps import Step, flat, reads, writes
from modelport.targets.paddle.structure.tree import Part

PLAIN = ("x", "y", "z", "h")
_MAX_LABEL = 20
_RESERVED = naming.PYTHON | naming.MODULE | {"layer"}


@dataclass(eq=False)
class _Run:
    """Values that follow each other in one variable. Its times count the method's own steps."""

    label: str
    start: int
    end: float
    is_layer_result: bool = False  # named after the one layer that it came from
    is_nested: bool = False

    @property
    def until(self) -> float:
        """The time from which its name is free again."""
        return math.inf if self.is_nested else max(self.end, self.start + 0.5)


def is_plain(name: str) -> bool:
    return re.fullmatch(r"[xyzh]\d*", name) is not None


class _Namer:
    def __init__(
        self,
        method: Method,
        variables: Mapping[str, Variable],
        parts: Mapping[str, Part],
        is_public: bool,
    ) -> None:
        self._is_public = is_public
        self._variables, self._parts = variables, parts
        self._assigned = writes(method.steps) + Counter(method.arguments)
        self.runs: dict[str, _Run] = {}

    def follow(self, steps: Sequence[Step], given: Sequence[str], outer: int | None = None) -> None:
        """`outer` is the time of the step that holds these."""
        read = [reads([step]) for step in steps]
        last = {word: index for index, words in enumerate(read) for word in words}
        readers = Counter(word for words in read for word in words)
        own = set(given)
        for index, step in enumerate(steps):
            time = index if outer is None else outer
            for word in read[index].keys() & self.runs.keys():
                self.runs[word].end = max(self.runs[word].end, time)
            operands = dict.fromkeys(operands_of(step.text))
            spent = [x for x in operands if x in own and last.get(x) == index]
            is_branch = any(readers[x] > 1 for x in operands if x in self._variables)
            for name in step.written:
                if name in self.runs:
                    continue
                is_single = self._assigned[name] == 1 and bool(step.targets)
                heir = self._heir(step, name, spent, readers) if is_single else None
                if heir is None:
                    self.runs[name] = self._new(step, name, time, is_branch)
                    self.runs[name].is_nested = outer is not None or not is_single
                else:
                    spent.remove(heir)
                    self.runs[name] = self.runs[heir]
                if is_single:
                    own.add(name)
            for block in step.blocks:
                self.follow(block, (), time)

    def _layer(self, step: Step) -> Part | None:
        part = self._parts.get(step.words[0]) if step.words else None
        return part if part and step.text.startswith(f"{step.words[0]}(") else None

    def _new(self, step: Step, name: str, time: int, is_branch: bool) -> _Run:
        variable, layer = self._variables[name], self._layer(step)
        if self._is_public and variable.port and not (layer and layer.is_numbered):
            return _Run(variable.port, time, time)
        if variable.is_named or layer is None or len(step.targets) > 1:
            return _Run(variable.role or "mask" * variable.is_mask, time, time)
        label = naming.identifier(layer.name, "x") if is_branch and not layer.is_numbered else ""
        return _Run(label if len(label) <= _MAX_LABEL else "", time, time, is_layer_result=True)

    def _rank(self, operand: str, result: Variable) -> tuple[object, ...]:
        """The main path has the result's shape and no name of its own, and is the oldest."""
        run, dims = self.runs[operand], self._variables[operand].dims
        is_named = result.is_float and bool(run.label)
        return dims != result.dims, is_named, -run.start if is_named else run.start

    def _heir(self, step: Step, name: str, spent: list[str], readers: Counter[str]) -> str | None:
        """The operand whose name the result takes."""
        variable, layer = self._variables[name], self._layer(step)
        is_item = layer is not None and layer.is_numbered
        is_named = variable.is_named or (self._is_public and variable.port)
        if (is_named and not is_item) or (variable.role and layer is None):
            return None
        spent = [x for x in spent if x in self._variables and self._variables[x].is_tensor]
        alike = [x for x in spent if self._variables[x].is_float == variable.is_float]
        if layer is None:
            # Of several pieces of a tensor, the last has no better claim to its name.
            if len(spent) == 1 and readers[spent[0]] > 1 and step.text.startswith(f"{spent[0]}["):
                return None
            ranked = sorted(alike, key=lambda x: self._rank(x, variable))
            unnamed = [x for x in spent if not self.runs[x].is_layer_result]
            heir = next(iter(ranked or unnamed), None)
            peers = {
                x
                for x in operands_of(step.text)
                if x in self._variables and self._variables[x].dims == variable.dims
            }
            is_merged = (
                heir is not None
                and self.runs[heir].is_layer_result
                and self.runs[heir].label
                and len(peers) > 1
            )
            return None if is_merged else heir
        for operand in sorted(alike, key=lambda x: self._variables[x].dims != variable.dims):
            run = self.runs[operand]
            if (run.is_layer_result or not run.label) and (is_item or readers[operand] == 1):
                run.label = ""
                return operand
        return None


def name_variables(
    method: Method,
    labels: Sequence[str],
    variables: Mapping[str, Variable],
    parts: Mapping[str, Part],
    is_public: bool,
) -> dict[str, str]:
    """A name for each variable. `labels` are for the arguments, and exact if it `is_public`."""
    namer, assigned = _Namer(method, variables, parts, is_public), writes(method.steps)
    for argument, label in zip(method.arguments, labels, strict=True):
        is_kept = not is_plain(label) or (is_public and label != "x")
        namer.runs[argument] = _Run(label * is_kept, -1, -1, is_nested=argument in assigned)
    exact = {namer.runs[x]: label for x, label in zip(method.arguments, labels, strict=True)}
    namer.follow(method.steps, [x for x in method.arguments if x not in assigned])
    read = reads(method.steps)
    reserved = _RESERVED | helpers.sources().keys() | (read.keys() - namer.runs.keys())
    pool = _Pool(reserved)
    names = {}
    for run in dict.fromkeys(namer.runs.values()):
        names[run] = exact[run] if is_public and run in exact else pool.first_free(run)
        pool.held[names[run]] = run.until
    unread = {x for step in flat(method.steps) for x in step.targets if not read[x]}
    return {x: "_" if x in unread else names[run] for x, run in namer.runs.items()}


@dataclass
class _Series:
    """The names for one label, best first. Those that were tried wait in two heaps."""

    untried: Iterator[tuple[int, str]]
    free: list[tuple[int, str]] = field(default_factory=list)
    busy: list[tuple[float, tuple[int, str]]] = field(default_factory=list)  # until a time


class _Pool:
    """Finds the best name that is free, without a search through the thousands that may not be."""

    def __init__(self, reserved: frozenset[str]) -> None:
        self._reserved, self._series = reserved, dict[str, _Series]()
        self.held: dict[str, float] = {}  # each name, with the time until which it is needed

    def first_free(self, run: _Run) -> str:
        """Runs must come in the order of their starts."""
        label = "" if run.label in self._reserved else run.label
        if label not in self._series:
            names = (name for name in _candidates(label) if name not in self._reserved)
            self._series[label] = _Series(enumerate(names))
        series = self._series[label]
        while series.busy and series.busy[0][0] <= run.start:
            heappush(series.free, heappop(series.busy)[1])
        while True:
            is_reused = series.free and not run.is_nested
            _, name = entry = heappop(series.free) if is_reused else next(series.untried)
            if name not in self.held or (not run.is_nested and self.held[name] <= run.start):
                heappush(series.busy, (run.until, entry))
                return name
            heappush(series.busy, (self.held[name], entry))


def _candidates(label: str) -> Iterator[str]:
    if label:
        return itertools.chain([label], (f"{label}_{n}" for n in itertools.count(1)))
    return itertools.chain(PLAIN, (f"x{n}" for n in itertools.count(1)))
