"""One class for all modules with the same code. Where their settings differ, it takes arguments."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, islice

from modelport.targets.paddle import naming
from modelport.targets.paddle.spelling import literal
from modelport.targets.paddle.statements import INDENT, Statement, lines, wrapped
from modelport.targets.paddle.structure import constructors
from modelport.targets.paddle.structure.steps import respelled
from modelport.targets.paddle.structure.tree import Part

_GAP = constructors.Pattern("nn.Identity", ())  # keeps the numbers of the layers behind it
_VAGUE = ("h", "layer", "self")  # names that need that of the module around them
_CONTAINERS = ("", "Module", "ModuleDict", "ModuleList", "ParameterDict", "Sequential")


@dataclass
class Forward:
    arguments: list[str]
    statements: list[Statement]
    variables: set[str]

    @property
    def form(self) -> Hashable:
        """What it computes, whatever its variables are called."""
        numbers: dict[str, str] = {}

        def spell(word: str) -> str:
            return numbers.setdefault(word, f"${len(numbers)}") if word in self.variables else word

        texts = list(self.arguments)
        texts += [f"{x.depth}: {', '.join(x.targets)} = {x.text}" for x in self.statements]
        return tuple(respelled(text, spell) for text in texts)


@dataclass(frozen=True)
class _List:
    """The form of a list. A run of equal items has their number as a setting of its own."""

    function: str
    runs: tuple[tuple[_Form, bool], ...]


@dataclass(eq=False)
class _Class:
    """The form of a module."""

    first: Part
    items: _List | None
    attributes: tuple[tuple[Part, _Form], ...]
    name: str = ""
    uses: list[tuple[str, ...]] = field(default_factory=list)  # the settings of each instance

    @cached_property
    def labels(self) -> list[str]:
        forms = [*([self.items] if self.items else []), *(form for _, form in self.attributes)]
        return [label for form in forms for label in _labels(form)]

    @cached_property
    def settings(self) -> list[str]:
        """For each setting its value, or the argument that gives it if the instances differ."""
        names = naming.Namespace(naming.PYTHON | naming.MODULE)
        arguments: dict[tuple[str, ...], str] = {}
        columns, found = list(zip(self.labels, zip(*self.uses, strict=True), strict=True)), []
        widths = [values for label, values in columns if label.startswith("out_")]
        for label, values in columns:
            if len(set(values)) > 1 and values not in arguments:
                is_inner = label.startswith("out_") and values != widths[-1]
                arguments[values] = names.fresh(f"hidden_{label[4:]}" if is_inner else label)
            found.append(arguments.get(values, values[0]))
        return found

    @cached_property
    def arguments(self) -> dict[str, int]:
        """Each with the first setting that it gives. Sizes come first, and go without a keyword."""
        places: dict[str, int] = {}
        for place, values in enumerate(zip(*self.uses, strict=True)):
            if len(set(values)) > 1:
                places.setdefault(self.settings[place], place)
        return dict(sorted(places.items(), key=lambda item: not _is_size(item[0])))


_Form = constructors.Pattern | _List | _Class
_Recipe = tuple[_Form, tuple[str, ...]]  # with all settings, those of its parts too


def _is_size(argument: str) -> bool:
    return "channels" in argument or "features" in argument


def _labels(form: _Form) -> Sequence[str]:
    if isinstance(form, _List):
        return [x for item, is_run in form.runs for x in (*_labels(item), *["depth"] * is_run)]
    return form.labels or ()


def _construction(form: _Form, settings: Iterator[str]) -> str:
    if isinstance(form, _List):
        return f"{form.function}({_items(form, settings)})"
    own = list(islice(settings, len(_labels(form))))
    if isinstance(form, constructors.Pattern):
        return form.spell(own)
    given = [own[i] if _is_size(name) else f"{name}={own[i]}" for name, i in form.arguments.items()]
    return f"{form.name}({', '.join(given)})"


def _items(form: _List, settings: Iterator[str]) -> str:
    texts = []
    for item, is_run in form.runs:
        text = _construction(item, settings)
        texts.append(f"*[{text} for _ in range({next(settings)})]" if is_run else text)
    return texts[0][1:] if len(texts) == 1 and form.runs[0][1] else f"[{', '.join(texts)}]"


class Classes:
    def __init__(self, root: Part, forwards: Mapping[Part, Forward], taken: Iterable[str]) -> None:
        self._forwards = forwards
        self._classes: dict[Hashable, _Class] = {}
        self._recipe(root)
        names = dict.fromkeys(("Model", *naming.PYTHON, *taken), 1)
        for form in sorted(self._classes.values(), key=lambda form: form.first not in forwards):
            form.name = "Model" if form.first is root else _fresh(_wanted_name(form.first), names)

    def _recipe(self, part: Part) -> _Recipe:
        if part.member:
            return constructors.parse(part.member.constructor)
        items, settings = self._list(part)
        if items and part.is_list and part not in self._forwards:
            return items, settings
        named = [(inner, self._recipe(inner)) for inner in part.parts if not inner.is_numbered]
        attributes = tuple((inner, form) for inner, (form, _) in named)
        settings += tuple(value for _, (_, values) in named for value in values)
        key = (
            part.class_name if part.parent else None,
            items,
            tuple((inner.name, _is_buffer(inner), form) for inner, form in attributes),
            tuple(self._frozen(part, part)),
            self._forwards[part].form if part in self._forwards else None,
        )
        form = self._classes.setdefault(key, _Class(part, items, attributes))
        form.uses.append(settings)
        return form, settings

    def _list(self, module: Part) -> tuple[_List | None, tuple[str, ...]]:
        numbered = {int(part.name): part for part in module.parts if part.is_numbered}
        if not numbered:
            return None, ()
        recipes = [
            self._recipe(numbered[i]) if i in numbered else (_GAP, ())
            for i in range(max(numbered) + 1)
        ]
        runs, settings = [], list[str]()
        for (form, values), equal in groupby(recipes):
            count = len(list(equal))
            runs.append((form, count > 1))
            settings += (*values, str(count)) if count > 1 else values
        has_weights = any(part.member and not part.member.is_layer for part in numbered.values())
        return _List("nn.ParameterList" if has_weights else "nn.LayerList", tuple(runs)), tuple(
            settings
        )

    def _frozen(self, module: Part, owner: Part) -> Iterator[str]:
        for part in module.parts:
            if part.member:
                yield from (f"{part.seen_from(owner)}.{x}.trainable" for x in part.member.frozen)
            elif part.is_list and part not in self._forwards:
                yield from self._frozen(part, owner)

    @property
    def sources(self) -> list[str]:
        """`Model` first, and each class before those that it holds."""
        order = {part: i for i, part in enumerate([*self._classes.values()][-1].first.walk())}
        return [
            self._source(x) for x in sorted(self._classes.values(), key=lambda x: order[x.first])
        ]

    def _source(self, form: _Class) -> str:
        settings, module = iter(form.settings), form.first
        items = _items(form.items, settings) if form.items else ""
        body = [Statement(0, (), f"super().__init__({items})")]
        for part, inner in form.attributes:
            text = _construction(inner, settings)
            if _is_buffer(part):
                body.append(Statement(0, (), f"self.register_buffer({literal(part.name)}, {text})"))
            else:
                body.append(Statement(0, [f"self.{part.name}"], text))
        body += [Statement(0, [switch], "False") for switch in self._frozen(module, module)]
        source = [
            f"class {form.name}({'nn.LayerList' if form.items else 'nn.Layer'}):",
            *_method("__init__", list(form.arguments), body),
        ]
        if forward := self._forwards.get(module):
            source += ["", *_method("forward", forward.arguments, forward.statements)]
        return "\n".join(source)


def _method(name: str, arguments: Sequence[str], body: Sequence[Statement]) -> list[str]:
    return [*wrapped(f"def {name}({', '.join(['self', *arguments])}):", INDENT), *lines(body, 2)]


def _is_buffer(part: Part) -> bool:
    return part.member is not None and not (part.member.is_layer or part.member.is_parameter)


def _wanted_name(module: Part) -> str:
    if module.class_name not in _CONTAINERS:
        return naming.class_name(module.class_name)
    names = [part.name.rstrip("0123456789") for part in module.lineage if not part.is_numbered]
    own = names[-1].removesuffix("s") if module.is_numbered else names[-1]
    return naming.class_name(f"{names[-2]}_{own}" if own in _VAGUE else own)


def _fresh(wanted: str, taken: dict[str, int]) -> str:
    """`taken` has each name with the last number that was put behind it."""
    name = wanted
    while name in taken:
        taken[wanted] += 1
        name = f"{wanted}{taken[wanted]}"
    taken[name] = 1
    return name
