"""Checks that code only computes on tensors. Whatever is not known to be harmless is foreign."""

from __future__ import annotations

import ast
import builtins
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from modelport.targets.paddle import helpers, layers, module, naming
from modelport.targets.paddle.trust import vocabulary as known

_IMPORTS = module.STANDARD_IMPORTS | module.INSTALLED_IMPORTS
_NEVER_BOUND = {*_IMPORTS, *dir(builtins), "self"}
_ITEMS = "[]"  # stands for the numbered sublayers among a class's attributes

# What an expression may give: a class of the file, a LayerList of such, or None for anything else.
Kind = str | list["Kind"] | None


class ForeignCodeError(Exception):
    def __init__(self, node: ast.AST) -> None:
        self.line: int = getattr(node, "lineno", 1)


def _require(condition: object, node: ast.AST) -> None:
    if not condition:
        raise ForeignCodeError(node)


@cache
def _fixed_texts() -> frozenset[str]:
    """What is harmless only exactly as we write it. No other code may call these functions."""
    serving = helpers.needed_by(module.EXPORT)
    texts = [*_IMPORTS.values(), module.LOAD, module.EXPORT, *serving, *layers.every_source()]
    return frozenset(ast.dump(ast.parse(text).body[0]) for text in texts)


def check(tree: ast.Module) -> None:
    """Raises `ForeignCodeError` at the first thing that modelport does not write."""
    defined: set[str] = set()
    own: list[ast.FunctionDef | ast.ClassDef] = []
    for node in tree.body:
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            _require(_is_bindable(node.name) and node.name not in defined, node)
            defined.add(node.name)
        if _is_docstring(node) or _lists_ports(node) or ast.dump(node) in _fixed_texts():
            continue
        if not isinstance(node, (ast.FunctionDef, ast.ClassDef)) or node.name == "load":
            raise ForeignCodeError(node)
        own.append(node)
    checker = _Checker(
        functions={node.name for node in own if isinstance(node, ast.FunctionDef)},
        layers={node.name for node in own if isinstance(node, ast.ClassDef)},
        classes={node.name for node in tree.body if isinstance(node, ast.ClassDef)},
    )
    for node in own:
        if isinstance(node, ast.ClassDef):
            checker.declare_members(node)
    for node in own:
        if isinstance(node, ast.ClassDef):
            checker.layer(node)
        else:
            checker.function(node)


def _is_bindable(name: str) -> bool:
    return name not in _NEVER_BOUND and not name.startswith("__")


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _lists_ports(node: ast.AST) -> bool:
    match node:
        case ast.Assign([ast.Name("INPUTS" | "OUTPUTS" | "METADATA" | "CLASSES")], value):
            plain = (ast.Constant, ast.Dict, ast.List, ast.Load, ast.UnaryOp, ast.USub)
            return all(isinstance(part, plain) for part in ast.walk(value))
    return False


def _dotted(node: ast.AST) -> str:
    """`paddle.fft.rfft` for that expression, and nothing for one that is no chain of names."""
    if isinstance(node, ast.Attribute):
        return (owner := _dotted(node.value)) and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _assigned(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """The variables of one scope. A comprehension has its own."""
    for node in nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif not isinstance(node, ast.comprehension):
            yield from _assigned(ast.iter_child_nodes(node))


def _lists(function: ast.FunctionDef) -> set[str]:
    """The variables that are assigned once, and to a new list."""
    counts, found = Counter(_assigned(function.body)), set()
    for node in function.body:
        match node:
            case ast.Assign(
                [ast.Name(name)],
                ast.ListComp() | ast.BinOp(ast.List(), ast.Mult()) | ast.Call(ast.Name("list")),
            ) if counts[name] == 1:
                found.add(name)
    return found


def _check_annotation(node: ast.expr | None) -> None:
    match node:
        case None | ast.Constant():
            pass
        case ast.Subscript(outer, inner):
            _check_annotation(outer)
            _check_annotation(inner)
        case ast.Tuple(parts) | ast.List(parts):
            for part in parts:
                _check_annotation(part)
        case _:
            _require(_dotted(node) in known.TYPES, node)


class _Checker:
    def __init__(self, functions: set[str], classes: set[str], layers: set[str]) -> None:
        self._functions = known.FUNCTIONS | functions
        self._classes = classes
        self._layers = layers  # the classes whose every attribute is declared in the file
        self._members: dict[str, dict[str, list[Kind]]] = {}
        self._owner: str | None = None  # the class whose method is being checked
        self._lists: set[str] = set()  # the variables of that method or function which are lists

    def declare_members(self, layer: ast.ClassDef) -> None:
        members = self._members[layer.name] = defaultdict(list)
        for node in ast.walk(layer):
            match node:
                case ast.Assign([ast.Attribute(ast.Name("self"), name)], value):
                    members[name].append(None if known.SLOT.match(name) else self._built(value))
                case ast.Call(ast.Attribute(_, "register_buffer"), [ast.Constant(str(name)), _]):
                    members[name].append(None)
                case ast.Call(ast.Attribute(_, "__init__"), [items]):
                    members[_ITEMS] += self._listed(items)
        for name in members:
            _require(name not in naming.LAYER and not name.startswith("_"), layer)

    def _built(self, node: ast.expr) -> Kind:
        match node:
            case ast.Call(ast.Name(name)) if name in self._layers:
                return name
            case ast.Call(function, [items]) if _dotted(function) == "nn.LayerList":
                return self._listed(items)
        return None

    def _listed(self, node: ast.expr) -> list[Kind]:
        match node:
            case ast.List(items):
                return [kind for item in items for kind in self._listed(item)]
            case ast.Call(function) if _dotted(function) == "nn.Identity":
                return []
            case ast.Starred(inner) | ast.ListComp(inner) | ast.GeneratorExp(inner):
                return self._listed(inner)
        return [self._built(node)]

    def _kinds(self, node: ast.expr) -> list[Kind]:
        match node:
            case ast.Name("self"):
                return [self._owner]
            case ast.Attribute(owner, name):
                return [k for kind in self._kinds(owner) for k in self._member(kind, name)]
            case ast.Subscript(owner):
                items = (
                    kind if isinstance(kind, list) else self._member(kind, _ITEMS)
                    for kind in self._kinds(owner)
                )
                return [k for kinds in items for k in kinds]
        return [None]

    def _member(self, kind: Kind, name: str) -> list[Kind]:
        return self._members.get(kind, {}).get(name, []) if isinstance(kind, str) else [None]

    def layer(self, node: ast.ClassDef) -> None:
        _require(len(node.bases) == 1 and _dotted(node.bases[0]) in known.BASES, node)
        _require(not node.keywords and not node.decorator_list, node)
        _require(not getattr(node, "type_params", ()), node)
        self._owner = node.name
        for method in node.body:
            if not isinstance(method, ast.FunctionDef):
                raise ForeignCodeError(method)
            _require(method.name in ("__init__", "forward"), method)
            _require([first.arg for first in method.args.args[:1]] == ["self"], method)
            self.function(method)
        self._owner = None

    def function(self, node: ast.FunctionDef) -> None:
        _require(not node.decorator_list and not getattr(node, "type_params", ()), node)
        _check_annotation(node.returns)
        arguments = self._arguments(node.args, skip=self._owner is not None)
        self._lists = _lists(node) - set(arguments)
        self._all(node.body, self._scope(node, [*arguments, *_assigned(node.body)]))

    def _arguments(self, node: ast.arguments, skip: int = 0) -> list[str]:
        _require(not node.posonlyargs and not node.kwonlyargs, node)
        self._all(node.defaults, frozenset())
        given = [x for x in (*node.args, node.vararg, node.kwarg) if x]
        for argument in given:
            _check_annotation(argument.annotation)
        return [argument.arg for argument in given[skip:]]

    def _scope(self, node: ast.AST, names: Iterable[str]) -> frozenset[str]:
        scope = frozenset(names)
        _require(all(map(_is_bindable, scope)) and not scope & self._classes, node)
        return scope

    def _all(self, nodes: Iterable[ast.AST], variables: frozenset[str]) -> None:
        for node in nodes:
            self._check(node, variables)

    def _check(self, node: ast.AST, variables: frozenset[str]) -> None:
        is_method = self._owner is not None
        match node:
            case ast.Name(name):
                is_self = name == "self" and is_method
                _require(is_self or name in variables or name in self._functions, node)
            case ast.Assign([ast.Attribute(ast.Name("self"))], value) if is_method:
                self._check(value, variables)
            case ast.Attribute():
                self._attribute(node, variables)
            case ast.Call():
                self._call(node, variables)
            case ast.Assign([ast.Subscript(ast.Name(name), index)], value) if name in self._lists:
                self._all([index, value], variables)
            case ast.Subscript(ctx=ast.Store()):  # a LayerList would set any attribute
                raise ForeignCodeError(node)
            case ast.AnnAssign(ast.Name(), annotation, ast.expr() as value):
                _check_annotation(annotation)
                self._check(value, variables)
            case ast.Lambda(arguments, body):
                self._check(body, variables | self._scope(node, self._arguments(arguments)))
            case ast.ListComp(item, [loop]) | ast.GeneratorExp(item, [loop]):
                self._check(loop.iter, variables)
                inner = variables | self._scope(node, _assigned([loop.target]))
                self._all([loop.target, *loop.ifs, item], inner)
            case _:
                _require(isinstance(node, known.PLAIN_SYNTAX), node)
                self._all(ast.iter_child_nodes(node), variables)

    def _attribute(self, node: ast.Attribute, variables: frozenset[str]) -> None:
        name = node.attr
        if isinstance(node.ctx, ast.Store):
            _require(name in known.SWITCHES, node)
        elif _dotted(node) in known.FUNCTIONS:
            return
        elif name not in known.ATTRIBUTES and name != "training" and not known.SLOT.fullmatch(name):
            owners = self._kinds(node.value)
            _require(all(isinstance(kind, str) for kind in owners), node)
            _require(any(self._member(kind, name) for kind in owners), node)
        self._check(node.value, variables)

    def _call(self, node: ast.Call, variables: frozenset[str]) -> None:
        name, arguments = _dotted(node.func), node.args
        match node:
            case ast.Call(ast.Attribute(ast.Call(ast.Name("super"), [], []), "__init__")):
                _require(self._owner, node)
            case ast.Call(ast.Name("isinstance"), [value, wanted]):
                _check_annotation(wanted)
                arguments = [value]
            case ast.Call(args=[ast.Constant(str()), _]) if name == "self.register_buffer":
                _require(self._owner, node)
            case _ if name == "self.create_parameter":
                _require(self._owner, node)
            case _ if name not in known.CLASSES and name not in self._classes:
                self._check(node.func, variables)
        self._all([*arguments, *node.keywords], variables)
