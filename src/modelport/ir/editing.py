"""Changing a finished graph: the one walk that every pass is written on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any, TypeVar

from modelport.core.errors import Refusal
from modelport.ir import graph as ir
from modelport.ir.annotations import LAYER
from modelport.ir.attributes import subgraphs
from modelport.ir.builder import Builder
from modelport.ir.inference import infer
from modelport.ir.program import Program
from modelport.ir.schemas import find_schema
from modelport.ir.traversal import read_by, remove_node
from modelport.ir.types import Dim
from modelport.ir.val import Node, Val, operator_name

Rule = Callable[[Builder, Node], Val | Sequence[Val | None] | None]
R = TypeVar("R", bound=Callable[..., Any])

EVERY_OPERATOR = "*"
MAX_REWRITES = 50_000  # of the nodes that come from one node


class Rules:
    """Rewrite rules by operator. A rule returns what replaces the node's outputs, or None."""

    def __init__(self, *others: Rules) -> None:
        self._rules: dict[str, list[Rule]] = {}
        for other in others:
            for op_type, rules in other._rules.items():
                self._rules.setdefault(op_type, []).extend(rules)

    def on(self, *op_types: str) -> Callable[[R], R]:
        """Register a rule for these operators, or for every operator."""

        def register(rule: R) -> R:
            for op_type in op_types or (EVERY_OPERATOR,):
                self._rules.setdefault(op_type, []).append(rule)
            return rule

        return register

    def for_node(self, node: ir.Node) -> list[Rule]:
        return self.for_operator(operator_name(node))

    def for_operator(self, op_type: str) -> list[Rule]:
        return self._rules.get(EVERY_OPERATOR, []) + self._rules.get(op_type, [])

    def __bool__(self) -> bool:
        return bool(self._rules)


class Editor(Builder):
    """A Builder that works inside a finished model."""

    def __init__(self, model: Program) -> None:
        super().__init__(_editing=model)
        self.changes = 0  # how many nodes have been replaced

    @property
    def model_inputs(self) -> list[Val]:
        return [Val(self, value) for value in self._model.graph.inputs]

    @cached_property
    def input_axes(self) -> dict[Dim, tuple[Val, int]]:
        """For each symbol of the model's inputs, an input and an axis of that size."""
        axes = ((dim, (x, i)) for x in self.model_inputs for i, dim in enumerate(x.shape or ()))
        return {dim: place for dim, place in axes if isinstance(dim, str)}

    @contextmanager
    def at(self, node: ir.Node) -> Iterator[list[ir.Node]]:
        """Build just before `node`, as part of its layer. Yields the list of new nodes."""
        assert node.graph is not None
        outer = self._graph, self._cursor, self._layer, self._made
        self._graph, self._cursor, self._made = node.graph, node, []
        self._layer = LAYER.of(node)
        try:
            yield self._made
        finally:
            self._graph, self._cursor, self._layer, self._made = outer

    def apply(self, rules: Rules, *, again: bool = True, graph: ir.Graph | None = None) -> None:
        """Try the rules on each node in order, subgraphs first.

        With `again`, the nodes that a rule builds are tried too. A `Refusal` from a rule is
        recorded, and `finish` raises them all.
        """
        outer = self._graph, self._cursor, self._layer, self._made
        try:
            self._walk(
                self._model.graph if graph is None else graph, cache(rules.for_operator), again
            )
        finally:
            self._graph, self._cursor, self._layer, self._made = outer

    def _walk(self, graph: ir.Graph, rules_for: Callable[[str], list[Rule]], again: bool) -> None:
        pending: list[ir.Node] = []
        for node in graph:
            for _ in range(MAX_REWRITES):
                if node.graph is not None:
                    for inner in subgraphs(node) if node in graph.nesting_nodes else ():
                        self._walk(inner, rules_for, again)
                    rules = rules_for(operator_name(node) if node.domain else node.op_type)
                    if rules and (made := self._try(rules, node, graph)) and again:
                        pending += [new for new in reversed(made) if new.graph is graph]
                if not pending:
                    break
                node = pending.pop()
            else:
                raise RuntimeError(f"the rules rewrite {node.op_type} without end")

    def _try(self, rules: list[Rule], node: ir.Node, graph: ir.Graph) -> list[ir.Node]:
        """Apply the first rule that fits, and give the nodes that it built."""
        view = Node(self, node)
        made: list[ir.Node] = []
        self._graph, self._cursor, self._layer, self._made = graph, node, LAYER.of(node), made
        for rule in rules:
            try:
                result = rule(self, view)
            except Refusal as refusal:
                self.refuse(view.op_type, str(refusal))
                break
            if result is not None:
                self.replace(node, [result] if isinstance(result, Val) else result)
                break
            if made:
                self.prune(made)
                made.clear()
        if made:
            self.prune(made)
        return made

    def replace(self, node: ir.Node, results: Sequence[Val | None]) -> None:
        """Put `results` in place of the node's outputs, inside `at(node)`, and drop the node."""
        for old, new in zip(node.outputs, results, strict=False):
            if new is not None and new.value is not old and old.is_used() and not new.is_poisoned:
                self.redirect(old, new)
        self.prune([node])
        self.changes += 1

    def redirect(self, old: ir.Value, new: Val) -> None:
        """Make all that reads `old` read `new`, which takes over the name if it is new itself."""
        value = self._adopt(new.value)
        if value.type is None:
            value.type = old.type
        old.replace_all_uses_with(value)
        inherits = value.producer() in self._made and not value.is_graph_output()
        if old.is_graph_output():
            if value.producer() is None or value.graph is not old.graph or value.is_graph_output():
                source = old.producer()
                if (
                    source is not None
                    and source.op_type == "Identity"
                    and source.inputs[0] is value
                ):
                    return
                value = self._copy(new).value
            old.replace_all_uses_with(value, replace_graph_outputs=True)
            inherits = True
        if inherits and old.name:
            _keep_sizes(value, old)
            self._names.claim(value, old.name)

    def prune(self, nodes: Iterable[ir.Node]) -> None:
        """Drop those of the nodes that are unused, and all that only they needed."""
        pending = list(nodes)
        while pending:
            node = pending.pop()
            if node.graph is not None and not node.is_used():
                pending += filter(None, map(ir.Value.producer, read_by(node)))
                remove_node(node)

    def rename(self, value: ir.Value, name: str) -> None:
        self._names.claim(value, name)

    def annotate(self, node: ir.Node) -> None:
        """Infer the node's outputs again from its inputs, and keep the node as it is."""
        schema = find_schema(node.op_type, node.domain, self.opsets.get(node.domain, 1))
        inputs = Node(self, node).inputs
        facts = infer(schema, inputs, list(node.attributes.values()), len(node.outputs))
        for fact, value in zip(facts, node.outputs, strict=True):
            if fact.type is not None:
                fact.record(value)

    def sharpen(self, node: ir.Node) -> None:
        """Take up sizes that have become known since the node was built. Its symbols stay."""
        before = [(value, ir.Value(shape=value.shape)) for value in node.outputs]
        self.annotate(node)
        for value, old in before:
            _keep_sizes(value, old)


def _keep_sizes(value: ir.Value, old: ir.Value) -> None:
    """Nodes downstream speak of the old value's symbols, so the new value keeps them."""
    if old.shape is None or (value.shape is not None and len(value.shape) != len(old.shape)):
        return
    if value.shape is None:
        value.shape = old.shape
    elif value.shape != old.shape:
        pairs = zip(value.shape, old.shape, strict=True)
        value.shape = tuple(a if isinstance(a, int) else z for a, z in pairs)


def rewrite(model: Program, rules: Rules, *, again: bool = True) -> None:
    """Apply rules to a whole model, in place."""
    editor = Editor(model)
    editor.apply(rules, again=again)
    editor.finish()
