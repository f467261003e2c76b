"""The model's tree: modules, with sublayers and weights as their leaves."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from modelport.targets.paddle import naming
from modelport.targets.paddle.members import Member
from modelport.targets.paddle.scopes import Path, Scopes, shared_start

_MAX_GAPS = 8  # in a list of layers, beyond one for each layer


@dataclass(eq=False)
class Part:
    """A module, or with a `member` a leaf."""

    label: str  # as the source has it
    member: Member | None = None
    is_key: bool = False
    class_name: str = ""
    parts: list[Part] = field(default_factory=list)
    parent: Part | None = None
    name: str = ""  # its attribute, or its index in a list

    @property
    def is_numbered(self) -> bool:
        return self.name.isdecimal()

    @property
    def is_list(self) -> bool:
        return bool(self.parts) and all(part.is_numbered for part in self.parts)

    @property
    def modules(self) -> list[Part]:
        return [part for part in self.parts if part.member is None]

    @cached_property
    def lineage(self) -> tuple[Part, ...]:
        """From the root down to this part."""
        return (*self.parent.lineage, self) if self.parent else (self,)

    def holds(self, other: Part) -> bool:
        return self in other.lineage

    def walk(self) -> Iterator[Part]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def key(self) -> str:
        return ".".join(part.name for part in self.lineage[1:])

    def seen_from(self, owner: Part) -> str:
        """Source for this part, in a method of a module that holds it."""
        steps = self.lineage[len(owner.lineage) :]
        return "self" + "".join(f"[{p.name}]" if p.is_numbered else f".{p.name}" for p in steps)


class Tree:
    def __init__(self, members: Sequence[Member], scopes: Scopes) -> None:
        self.root = Part("")
        self._modules: dict[Path, Part] = {(): self.root}
        self._merged: dict[
            Part, Part
        ] = {}  # each flattened module, with the one that stands for it
        self._classes = scopes.classes
        firm = [member for member in members if not member.place.is_loose]
        held = {m.place.scope[: i + 1] for m in firm for i in range(len(m.place.scope))}
        for member in firm:
            place = member.place
            if member.is_layer and place.path in held:
                self._module(place.path).parts.append(Part(member.kind, member))
            else:
                self._module(place.scope).parts.append(Part(place.name, member, place.is_key))
        if not scopes.classes:
            self._drop_outer_scopes(firm)
            self._flatten(self.root)
        self._link(self.root)
        for member in members:
            if member.place.is_loose:
                self._nearest(member.place.scope).parts.append(Part(member.place.name, member))
        _sort(self.root, {member: index for index, member in enumerate(members)})
        if not scopes.classes:
            _list_repeats(self.root)
        self._link(self.root)
        for module in self.root.walk():
            _name_parts(module)

    def home(self, scope: Path) -> Part:
        """The innermost module around a scope. One without weights is no module."""
        while scope not in self._modules:
            scope = scope[:-1]
        module = self._modules[scope]
        while module in self._merged:
            module = self._merged[module]
        return module

    def _nearest(self, scope: Path) -> Part:
        module = self.home(scope)
        while module.parent and module.class_name in ("", "ModuleList"):
            if not all(part.label.isdecimal() for part in module.parts):
                break
            module = module.parent
        return module

    def _module(self, path: Path) -> Part:
        if path not in self._modules:
            name, is_key = self._classes.get(path, ""), bool(self._classes)
            self._modules[path] = Part(path[-1], is_key=is_key, class_name=name)
            self._module(path[:-1]).parts.append(self._modules[path])
        return self._modules[path]

    def _link(self, module: Part) -> None:
        for part in module.parts:
            part.parent = module
            self._link(part)

    def _drop_outer_scopes(self, members: Sequence[Member]) -> None:
        """Those that every layer lies in tell none of them apart."""
        if members:
            outer = shared_start(member.place.scope for member in members)
            self.root = self._modules[outer]
            self._modules |= {outer[:depth]: self.root for depth in range(len(outer))}

    def _flatten(self, module: Part) -> None:
        """A scope with no more than one layer is not worth a class."""
        parts, module.parts = module.parts, []
        for part in parts:
            self._flatten(part)
            layers = [inner for inner in part.parts if not inner.member or inner.member.is_layer]
            if part.member or len(layers) > 1 or (part.modules and len(part.parts) > 1):
                module.parts.append(part)
                continue
            for inner in part.parts:
                inner.label = part.label if inner in layers else f"{part.label}/{inner.label}"
            module.parts += part.parts
            self._merged[part] = part.modules[0] if part.modules else module


def _sort(module: Part, order: dict[Member, int]) -> int:
    """Put the parts in the order of their first use, which is returned."""
    firsts = {p: order[p.member] if p.member else _sort(p, order) for p in module.parts}
    module.parts.sort(key=firsts.__getitem__)
    return min(firsts.values(), default=0)


def _stem(label: str) -> str:
    return re.sub(r"_?\d+", "", label)


def _own_label(part: Part, module: Part) -> str:
    return part.label.removeprefix(f"{module.label}_")


def _outline(module: Part) -> tuple[object, ...]:
    """What two blocks have in common if they differ only in their numbers."""
    return tuple((_stem(_own_label(part, module)), _outline(part)) for part in module.parts)


def _list_repeats(module: Part) -> None:
    """`block_0`, `block_1` and so on become the list `block`, if they hold the same layers."""
    families = defaultdict(list)
    for part in module.modules:
        families[_stem(part.label), _outline(part)].append(part)
    stems = Counter(stem for (stem, _), blocks in families.items() if len(blocks) > 1)
    for (stem, _), blocks in families.items():
        if len(blocks) > 1:
            _align(blocks)
        if len(blocks) > 1 and stems[stem] == 1 and _are_counted(blocks):
            place = module.parts.index(blocks[0])
            listed = set(blocks)
            module.parts = [part for part in module.parts if part not in listed]
            module.parts.insert(place, Part(stem or "blocks", parts=blocks))
            for index, block in enumerate(blocks):
                block.class_name = naming.class_name(stem or "block")
                block.label, block.is_key = str(index), True
        for block in blocks:
            _list_repeats(block)


def _are_counted(blocks: Sequence[Part]) -> bool:
    """Whether their names end in rising numbers, and are the same otherwise."""
    found = [re.fullmatch(r"(.*?)(?:_?(\d{1,9}))?", block.label, re.DOTALL) for block in blocks]
    numbers = [int(match[2] or 0) for match in found if match]
    return len({match[1] for match in found if match}) == 1 and numbers == sorted(set(numbers))


def _align(blocks: Sequence[Part]) -> None:
    """Give the layers of equal blocks equal names. Keras counts `dense_7` through a whole model."""
    for twins in zip(*(block.parts for block in blocks), strict=True):
        _align(twins)
        if len({twin.label for twin in twins}) > 1:
            labels = [_own_label(*pair) for pair in zip(twins, blocks, strict=True)]
            for twin in twins:
                twin.label = labels[0] if len(set(labels)) == 1 else _stem(labels[0])


def _name_parts(module: Part) -> None:
    numbered = {part for part in module.parts if _has_index(part, module)}
    taken: set[str] = set()
    for part in module.parts:
        is_kept = part in numbered or (part.is_key and naming.is_attribute(part.label))
        if is_kept and part.label not in taken:
            part.name = part.label
            taken.add(part.name)
    names = naming.Namespace(naming.PYTHON | naming.LAYER | taken)
    for part in module.parts:
        part.name = part.name or names.fresh(
            part.label, part.member.kind if part.member else "block"
        )


def _has_index(part: Part, module: Part) -> bool:
    if not part.is_key or not re.fullmatch(r"0|[1-9][0-9]{0,8}", part.label):
        return False
    if part.member is None or part.member.is_layer:
        return int(part.label) < 2 * len(module.parts) + _MAX_GAPS
    # A ParameterList has no gaps, and holds nothing else.
    labels = {p.label for p in module.parts if p.member and p.member.is_parameter}
    return module.parent is not None and labels == set(map(str, range(len(module.parts))))
