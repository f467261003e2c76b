"""Statements as a tree, each with its module, and with what it reads and writes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from modelport.targets.paddle.statements import TEXT, Statement
from modelport.targets.paddle.structure.tree import Part, Tree

# A variable, a function, or a part of the model under its temporary name `self.NAME`.
_WORD = re.compile(rf"{TEXT}|#.*|(?<![\w.])(self\.\w+|[A-Za-z_]\w*)\b(?!=[^=])")
_CHANGED = re.compile(r"for (\w+) in |(\w+)\.append\(")


def words_in(text: str) -> list[str]:
    return [word for word in _WORD.findall(text) if word]


def written_by(targets: Sequence[str], text: str) -> list[str]:
    """The variables that a statement changes."""
    changed = None if targets else _CHANGED.match(text)
    return [x for x in ([changed[1] or changed[2]] if changed else targets) if x != "_"]


def respelled(text: str, spell: Callable[[str], str]) -> str:
    return _WORD.sub(lambda found: spell(found[1]) if found[1] else found[0], text)


@dataclass(eq=False)
class Step:
    """A statement. The header of a block holds its body, and an `if` also its `else`."""

    targets: Sequence[str]
    text: str
    home: Part
    body: list[Step] = field(default_factory=list)
    otherwise: list[Step] = field(default_factory=list)
    callee: Part | None = None  # the module whose `forward` it calls
    moved: Sequence[Step] = ()  # the steps that this call stands for

    @property
    def blocks(self) -> list[list[Step]]:
        return [block for block in (self.body, self.otherwise) if block]

    @cached_property
    def words(self) -> list[str]:
        return words_in(self.text)

    @cached_property
    def written(self) -> list[str]:
        return written_by(self.targets, self.text)


def flat(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        for block in step.blocks:
            yield from flat(block)


def reads(steps: Iterable[Step]) -> Counter[str]:
    return Counter(word for step in flat(steps) for word in step.words)


def writes(steps: Iterable[Step]) -> Counter[str]:
    return Counter(name for step in flat(steps) for name in step.written)


def nested(statements: Sequence[Statement], tree: Tree) -> list[Step]:
    blocks: list[list[Step]] = [[]]
    for statement in statements:
        del blocks[statement.depth + 1 :]
        if statement.text == "else:":
            blocks.append(blocks[-1][-1].otherwise)
            continue
        step = Step(statement.targets, statement.text, tree.home(statement.scope))
        blocks[-1].append(step)
        blocks.append(step.body)
    return blocks[0]


def spelled(steps: Sequence[Step], names: Mapping[str, str], depth: int = 0) -> Iterator[Statement]:
    """The steps as lines again, with other names."""

    def spell(word: str) -> str:
        return names.get(word, word)

    for step in steps:
        yield Statement(depth, [spell(x) for x in step.targets], respelled(step.text, spell))
        yield from spelled(step.body, names, depth + 1)
        if step.otherwise:
            yield Statement(depth, (), "else:")
            yield from spelled(step.otherwise, names, depth + 1)
