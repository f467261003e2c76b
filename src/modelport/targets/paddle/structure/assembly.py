"""The classes of `model.py`, and the keys of its weights."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from modelport.targets.paddle import naming
from modelport.targets.paddle.statements import Variable, live
from modelport.targets.paddle.structure.calls import Method, Outliner
from modelport.targets.paddle.structure.classes import Classes, Forward
from modelport.targets.paddle.structure.idioms import joined, returning, rolled, without_copies
from modelport.targets.paddle.structure.sizes import measured_nearby
from modelport.targets.paddle.structure.steps import Step, flat, nested, spelled
from modelport.targets.paddle.structure.tree import Part, Tree
from modelport.targets.paddle.structure.variables import is_plain, name_variables
from modelport.targets.paddle.translation import Listing
from modelport.targets.paddle.weights import Load


class Assembly:
    def __init__(self, listing: Listing) -> None:
        self._listing, members = listing, listing.members
        self._tree = tree = Tree(members.all, members.scopes)
        leaves = {part.member: part for part in tree.root.walk() if part.member}
        self._parts = {word: leaves[member] for word, (member, _) in members.words.items()}
        self._slots = {word: slot for word, (_, slot) in members.words.items()}
        statements = live(listing.forward)
        if tree.root.modules:
            statements = live(measured_nearby(statements, listing.variables, tree, self._parts))
        main = Method(list(listing.arguments), nested(statements, tree))
        self._methods = Outliner(tree.root, main, self._parts).methods

    @property
    def state(self) -> dict[str, Load]:
        return {
            f"{part.key}{entry}": load
            for part in self._tree.root.walk()
            if part.member
            for entry, load in part.member.state.items()
        }

    def classes(self, taken: Iterable[str]) -> list[str]:
        """Their sources. No class gets a name that is `taken`."""
        root = self._tree.root
        labels, forwards = {root: list(self._listing.arguments)}, {}
        for module in root.walk():
            if method := self._methods.get(module):
                own = labels.get(module) or ["x"] * len(method.arguments)
                variables = self._listing.variables
                names = name_variables(method, own, variables, self._parts, module is root)
                forwards[module] = self._forward(module, method, names)
                for step in flat(method.steps):
                    if step.callee and step.callee not in labels:
                        labels[step.callee] = self._labels(step, names, variables)
        return Classes(root, forwards, taken).sources

    def _labels(
        self, call: Step, names: Mapping[str, str], variables: Mapping[str, Variable]
    ) -> list[str]:
        """A module's arguments are named as its caller names them, but its main one is `x`."""
        labels: list[str] = []
        for word in call.words[1:]:
            if word in self._parts:
                part, slot = self._parts[word], self._slots.get(word, "")
                label = naming.identifier(part.name + slot, "weight" if slot else "sublayer")
            else:
                label = names[word]
                is_main = variables[word].is_float and not any(map(is_plain, labels))
                if is_main and not variables[word].role and "mask" not in label:
                    label = "x"
            labels.append(label)
        return labels

    def _forward(self, module: Part, method: Method, names: dict[str, str]) -> Forward:
        own = {
            word: self._parts[word].seen_from(module) + self._slots.get(word, "")
            for step in flat(method.steps)
            for word in step.words
            if word in self._parts and word not in names
        }
        lists = {
            part.seen_from(module): 1 + max(int(item.name) for item in part.parts)
            for part in module.walk()
            if part.is_list
        }
        statements = rolled(list(spelled(method.steps, names | own)), lists)
        arguments = [names[x] for x in method.arguments]
        ports: set[str] = set()
        if module.parent is None:
            ports = {
                names[x]
                for x in method.steps[-1].words
                if x in names and self._listing.variables[x].port
            }
            given = self._listing.arguments
            optional = self._listing.optional
            arguments = [x + "=None" * (given[x].name in optional) for x in arguments]
        return Forward(
            arguments, joined(returning(without_copies(statements), ports)), set(names.values())
        )
