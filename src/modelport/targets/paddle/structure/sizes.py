"""Has each module measure its own tensors.

The graph reads a size once, from whichever tensor had it first. Left so, the twelfth block would
need a tensor of the first, only for its shape.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence

from modelport.targets.paddle.statements import Statement, Variable
from modelport.targets.paddle.structure.steps import words_in, written_by
from modelport.targets.paddle.structure.tree import Part, Tree

SIZE = re.compile(r"(?<![\w.])(\w+)\.shape\[(-?\d+)\]")


def measured_nearby(
    statements: Sequence[Statement],
    variables: Mapping[str, Variable],
    tree: Tree,
    members: Container[str],
) -> list[Statement]:
    sizes = _Sizes(statements, variables, tree, _shared_preparations(statements, tree, members))
    sizes.respell(statements, shared=True)
    # The first block must find a mask that it makes for all as ready as the others do.
    ordered = sizes.with_shared_first(statements)
    sizes.respell(ordered, shared=False)
    return ordered


def operands_of(text: str) -> list[str]:
    """What it reads for more than its shape."""
    return words_in(SIZE.sub("0", text))


class _Sizes:
    def __init__(
        self,
        statements: Sequence[Statement],
        variables: Mapping[str, Variable],
        tree: Tree,
        shared: set[Statement],
    ) -> None:
        self._tree, self._shared = tree, shared
        self._writes = Counter(
            x for line in statements for x in written_by(line.targets, line.text)
        )
        # One whose statement was dropped as dead is never written, and yet is no input.
        alive = {word for line in statements for word in words_in(line.text)}.union(self._writes)
        self._dims = {
            k: x.dims for k, x in variables.items() if x.dims and k in alive and self._writes[k] < 2
        }
        self._needed: dict[Part, set[str]] = defaultdict(set)  # what each module reads anyway
        for line in statements:
            for module in () if line in shared else tree.home(line.scope).lineage:
                self._needed[module].update(operands_of(line.text))

    def respell(self, statements: Sequence[Statement], shared: bool) -> None:
        # For each open block, the tensors that have been touched so far, and in which module.
        touched: list[list[tuple[str, Part | None]]] = [
            [(name, None) for name in self._dims if not self._writes[name]]
        ]
        for line in statements:
            del touched[line.depth + 1 :]
            if (line in self._shared) == shared:
                for found in reversed(list(SIZE.finditer(line.text))):
                    size = self._size(found[1], int(found[2]), self._candidates(line, touched))
                    line.text = line.text[: found.start()] + size + line.text[found.end() :]
            home = None if line in self._shared else self._tree.home(line.scope)
            own = (*operands_of(line.text), *line.targets)
            touched[-1] += [(name, home) for name in own if name in self._dims]
            touched.append([])

    def _candidates(
        self, line: Statement, touched: Sequence[Sequence[tuple[str, Part | None]]]
    ) -> Iterator[str]:
        """The tensors that it could measure, the best first."""
        yield from (name for name in operands_of(line.text) if name in self._dims)
        home, is_shared = self._tree.home(line.scope), line in self._shared
        for block in () if is_shared else reversed(touched):
            yield from (name for name, module in reversed(block) if module and home.holds(module))
        for block in touched:
            yield from (name for name, _ in block if is_shared or name in self._needed[home])

    def _size(self, tensor: str, axis: int, candidates: Iterator[str]) -> str:
        size = self._dims[tensor][axis] if tensor in self._dims else None
        for name in candidates if size else ():
            dims = self._dims[name]
            if size in dims:
                is_same = dims[axis : axis + 1] == (size,)
                return f"{name}.shape[{axis if is_same else dims.index(size)}]"
        return f"{tensor}.shape[{axis}]"

    def with_shared_first(self, statements: Sequence[Statement]) -> list[Statement]:
        """Each shared statement moves up to just behind the last one that it needs."""
        places: dict[Statement, tuple[int, int]] = {}
        ready: dict[str, int] = {}  # for each variable that is assigned once and in no block
        for index, line in enumerate(statements):
            needs = [name for name in words_in(line.text) if self._writes[name]]
            is_plain = not line.depth and all(self._writes[name] == 1 for name in line.targets)
            places[line] = index, 0
            if line in self._shared and is_plain and all(name in ready for name in needs):
                places[line] = max((ready[name] for name in needs), default=-1), index + 1
            if is_plain:
                ready |= dict.fromkeys(line.targets, places[line][0])
        return sorted(statements, key=places.__getitem__)


def _shared_preparations(
    statements: Sequence[Statement], tree: Tree, members: Container[str]
) -> set[Statement]:
    """Those that need no weights and serve other modules too, as the making of a mask does."""
    learned: set[str] = set()
    for line in statements:
        if any(word in members or word in learned for word in operands_of(line.text)):
            learned.update(line.targets)
    readers: dict[str, set[Part]] = defaultdict(set)
    shared = set()
    for line in reversed(statements):
        homes = {tree.home(line.scope)}
        if learned.isdisjoint(line.targets):
            homes = homes.union(*(readers[name] for name in line.targets))
        if len(homes) > 1:
            shared.add(line)
        for word in operands_of(line.text):
            readers[word].update(homes)
    return shared
