"""Names for the tensors of a nested result, from its keys and positions."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

Place = tuple[str | int, ...]  # the keys and positions that lead to a tensor


def output_names(
    tree: dict[str, Any], fields: Mapping[str, Any], taken: Collection[str]
) -> list[str]:
    """A name for each leaf of one of PyTorch's serialised trees."""
    return names_of(_places(tree, fields, ()), taken)


def names_of(places: Iterable[Place], taken: Collection[str] = ()) -> list[str]:
    """`logits`, `hidden_states.0`, and without a key `output`, or `output_0` and `output_1`."""
    everything = list(places)
    names: list[str] = []
    for place in everything:
        name = ".".join(map(str, place))
        if not place or isinstance(place[0], int):
            is_alone = len(everything) == 1 and all(isinstance(part, int) for part in place)
            name = "output" if is_alone else f"output_{name}"
        while name in taken or name in names:
            name += "_out"
        names.append(name)
    return names


def _places(tree: dict[str, Any], fields: Mapping[str, Any], place: Place) -> Iterator[Place]:
    if tree["type"] is None:
        yield place
    children = tree["children_spec"]
    for key, child in zip(_keys(tree, fields), children, strict=False):
        yield from _places(child, fields, (*place, key))


def _keys(tree: dict[str, Any], fields: Mapping[str, Any]) -> list[Any]:
    count, context = len(tree["children_spec"]), tree["context"]
    if tree["type"] == "collections.namedtuple":
        keys = fields.get(context, {}).get("field_names")
    else:
        keys = json.loads(context) if isinstance(context, str) and context[:1] == "[" else None
    if keys and isinstance(keys[0], list):  # a dataclass lists its fields, then those that are None
        keys = keys[0]
    is_named = keys and len(keys) == count and all(isinstance(key, (str, int)) for key in keys)
    return list(keys if is_named else range(count))
