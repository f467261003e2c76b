"""Moves the statements of each module into its `forward`, and leaves a call in their place.

A module whose statements cannot be one call, or several equal ones, gets no `forward`. It only
holds its parts then, and the module around it uses them.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from modelport.targets.paddle.structure.steps import Step, flat, reads, spelled, writes
from modelport.targets.paddle.structure.tree import Part

Block = list[Step]


@dataclass
class Method:
    arguments: list[str]
    steps: Block  # the last is its `return`


@dataclass
class _Call:
    block: Block
    steps: Block
    names: list[str]  # its variables and the parts of other modules, as they first appear


def _original(steps: Sequence[Step]) -> Iterator[Step]:
    for step in flat(steps):
        yield from _original(step.moved) if step.callee else [step]


class Outliner:
    """`parts` has each part under the name by which statements read it, and gains the modules."""

    def __init__(self, root: Part, main: Method, parts: dict[str, Part]) -> None:
        self.methods = {root: main}
        self._parts = parts
        self._reads = reads(main.steps)
        self._writes = writes(main.steps) + Counter(main.arguments)
        self._taken: dict[Step, Part] = {}  # each step that has moved into a module's method
        self._displaced: set[Step] = set()  # those that were moved behind another module's
        self._extract_modules(root, main.steps, main.steps)

    def _extract_modules(self, parent: Part, block: Block, steps: Block) -> None:
        """`steps` are those of the block that have to do with `parent`."""
        depth, shares = len(parent.lineage), defaultdict(list)
        for step in steps:
            for module in {x for inner in flat([step]) for x in inner.home.lineage[depth:][:1]}:
                shares[module].append(step)
        for module in parent.modules:
            share = [x for x in shares[module] if self._taken.get(x, module).holds(module)]
            if not self._displaced.isdisjoint(share):
                share.sort(key=block.index)
            self._extract(module, block, share)

    def _extract(self, module: Part, block: Block, steps: Block) -> None:
        groups = list(_groups(module, block, steps))
        if groups and not _only_holds(module, groups):
            self._hoist(module, groups)
            calls = self._calls(module, list(_groups(module, block, steps)))
            if calls and all(map(self._gather, calls)):
                block = steps = self._replace(module, calls)
        self._extract_modules(module, block, steps)

    def _owns(self, module: Part, word: str) -> bool:
        return word in self._parts and module.holds(self._parts[word])

    def _read_outside(self, steps: Sequence[Step]) -> set[str]:
        inside = Counter(word for step in _original(steps) for word in step.words)
        return {name for name in writes(steps) if self._reads[name] > inside[name]}

    def _hoist(self, module: Part, groups: Sequence[tuple[Block, Block]]) -> None:
        """What it computes without its weights, for others too, belongs to the module around it."""
        assert module.parent
        for _, steps in groups:
            bound: set[str] = set()
            for step in steps:
                is_plain = not step.blocks and all(self._writes[x] == 1 for x in step.written)
                if not is_plain or any(x in bound or self._owns(module, x) for x in step.words):
                    bound.update(writes([step]))
            wanted = self._read_outside(steps) - bound
            for step in reversed(steps):
                if wanted.intersection(step.written):
                    step.home = module.parent
                    wanted.update(step.words)

    def _calls(self, module: Part, groups: Sequence[tuple[Block, Block]]) -> list[_Call] | None:
        def cut(block: Block, steps: Block, count: int) -> list[_Call]:
            size = len(steps) // count
            pieces = (steps[start : start + size] for start in range(0, len(steps), size))
            return [_Call(block, piece, self._names(module, piece)) for piece in pieces]

        def repeats(steps: Block) -> int:
            uses = [n for word, n in reads(steps).items() if self._owns(module, word)]
            return math.gcd(len(steps), *uses) if uses else 1

        for counts in ([repeats(steps) for _, steps in groups], [1] * len(groups)):
            calls = [
                call for group, n in zip(groups, counts, strict=True) for call in cut(*group, n)
            ]
            if len(set(map(_form, calls))) == 1 and all(map(self._is_closed, calls)):
                return calls
        return None

    def _names(self, module: Part, steps: Block) -> list[str]:
        found = (word for step in flat(steps) for word in (*step.words, *step.written))
        return [
            word
            for word in dict.fromkeys(found)
            if word in self._writes or (word in self._parts and not self._owns(module, word))
        ]

    def _is_closed(self, call: _Call) -> bool:
        """Whether nothing else assigns to its variables."""
        inside = Counter(name for step in _original(call.steps) for name in step.written)
        return all(self._writes[name] == count for name, count in inside.items())

    def _gather(self, call: _Call) -> bool:
        """Move what lies between its steps before or behind them, if the results allow it."""
        block, own = call.block, set(call.steps)
        start, end = block.index(call.steps[0]), block.index(call.steps[-1]) + 1
        before: Block = []
        after: Block = []
        inside, behind = _Effects(), _Effects()
        for step in block[start:end] if end - start > len(own) else ():
            if step in own:
                if behind.precede(step):
                    return False
                inside.add(step)
            elif inside.precede(step) or behind.precede(step):
                after.append(step)
                behind.add(step)
            else:
                before.append(step)
        self._displaced.update(after)
        block[start:end] = [*before, *call.steps, *after]
        return True

    def _replace(self, module: Part, calls: Sequence[_Call]) -> Block:
        assert module.parent
        first, own = calls[0], writes(calls[0].steps)
        given = [i for i, name in enumerate(first.names) if name not in own]
        wanted = [(call, self._read_outside(call.steps)) for call in calls]
        results = sorted({call.names.index(name) for call, names in wanted for name in names})
        callee = f"self.module__{len(self._parts)}"
        self._parts[callee] = module
        for call in calls:
            text = f"{callee}({', '.join(call.names[i] for i in given)})"
            targets = [call.names[i] for i in results]
            start = call.block.index(call.steps[0])
            self._taken |= dict.fromkeys(call.steps, module)
            call.block[start : start + len(call.steps)] = [
                Step(targets, text, module.parent, callee=module, moved=call.steps)
            ]
        returned = ", ".join(first.names[i] for i in results)
        steps = [*first.steps, Step((), f"return {returned}".strip(), module.parent)]
        self._reads.update(steps[-1].words)
        self.methods[module] = Method([first.names[i] for i in given], steps)
        return steps


class _Effects:
    """What some steps read and write."""

    def __init__(self) -> None:
        self._read: set[str] = set()
        self._written: set[str] = set()

    def add(self, step: Step) -> None:
        self._read.update(reads([step]))
        self._written.update(writes([step]))

    def precede(self, step: Step) -> bool:
        """Whether `step` must stay behind them."""
        written = writes([step])
        return not (
            self._written.isdisjoint([*reads([step]), *written]) and self._read.isdisjoint(written)
        )


def _groups(module: Part, block: Block, steps: Block) -> Iterator[tuple[Block, Block]]:
    """Each block that has steps of the module, with those. Of `block`, only `steps` can be such."""
    if own := [step for step in steps if module in step.home.lineage]:
        yield block, own
    for step in steps:
        if step.body and not module.holds(step.home):
            for inner in step.blocks:
                yield from _groups(module, inner, inner)


def _only_holds(module: Part, groups: Sequence[tuple[Block, Block]]) -> bool:
    """Whether it is a list or a dict of modules, which computes nothing itself."""
    if module.class_name in ("ModuleList", "ModuleDict", "ParameterList", "ParameterDict"):
        return True
    if module.is_list and any(part.member and not part.member.is_layer for part in module.parts):
        return True
    own = [step for _, steps in groups for step in steps if step.home is module]
    return module.is_list and len(own) <= len(module.parts) - len(module.modules)


def _form(call: _Call) -> tuple[object, ...]:
    numbered = {name: f"${index}" for index, name in enumerate(call.names)}
    return tuple((line.depth, *line.targets, line.text) for line in spelled(call.steps, numbered))
