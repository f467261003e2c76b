"""None, NaN and the empty string, which are three values to a library, in a tensor of strings.

Inside a graph, None and NaN are the texts `NONE` and `NAN`. Callers mostly send "" for a missing
value, so an input takes that for one of the two, unless the model needs "" as itself.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from modelport.core.errors import quoted
from modelport.ir import STRING, Array, Builder, Val
from modelport.ir import graph as ir
from modelport.ir.annotations import Annotation
from modelport.tabular.table import SEEN

NONE, NAN = "<missing:None>", "<missing:NaN>"
EMPTY = "<text:empty>"  # a real "", where "" could be taken for missing
# A lookup that only finds gaps, and a column whose gaps were filled.
FINDS_GAPS, IS_FILLED = Annotation("finds_gaps", False), Annotation("is_filled", False)
IS_SETTLED = Annotation("is_settled", False)  # text in which "" is itself, whatever an input says
HAS_OWN_GAPS = Annotation("has_own_gaps", False)  # an input in whose sample "" is no gap

_BLANK = "empty_string_means"  # in an input's metadata; without it, all three values are sent as ""
_TITLES = {NONE: "None", NAN: "NaN", "": "itself"}
_VALUES = {NONE: None, NAN: np.nan, EMPTY: ""}
_MOVING = ("Concat", "Gather", "Identity", "Reshape", "Slice", "Squeeze", "Unsqueeze")


def is_na(value: Any) -> bool:
    """Whether it is the NA of pandas, which as an imputer's marker stands for None and NaN too."""
    return type(value).__name__ == "NAType"


def is_missing(value: Any) -> bool:
    """Whether a category is None, NaN or the NA of pandas."""
    return value is None or is_na(value) or bool(value != value)


def is_band(value: Any) -> bool:
    """Whether it is an interval or a period of pandas, which a graph holds as its text."""
    return type(value).__name__ in ("Interval", "Period")


def spelled(value: Any) -> str:
    """A value of a text column, as a graph holds it."""
    return NONE if value is None else NAN if is_missing(value) else str(value)


def other_spellings(value: Any) -> list[str]:
    """pandas turns the ends of intervals into floats in a column with gaps."""
    if type(value).__name__ != "Interval" or not isinstance(value.left, (int, float, np.number)):
        return []
    ends = [(float(value.left), float(value.right))]
    if all(end.is_integer() for end in ends[0]):
        ends.append((int(value.left), int(value.right)))
    return [str(type(value)(*pair, value.closed)) for pair in ends]


def to_feed(values: Array, port: ir.Value, *, keeps_blanks: bool = False) -> Array:
    """A text column as the input `port` takes it. With `keeps_blanks`, "" is already meant so."""
    blank = _blank_of(port)
    changes = {NONE: "", NAN: ""} if blank is None else {blank: ""}
    if blank and not keeps_blanks:
        changes[""] = EMPTY
    texts = [changes.get(text, text) for text in map(spelled, values.ravel().tolist())]
    return np.array(texts, object).reshape(values.shape)


def spellings_for(port: ir.Value) -> dict[str, str]:
    """What to send to an input for NaN, for None and for the empty string."""
    sent = to_feed(np.array([np.nan, None, ""], object), port).tolist()
    return dict(zip(("missing", "none", "empty"), sent, strict=True))


def from_feed(texts: Array, port: ir.Value) -> Array:
    """What the source's library is given for the strings that `port` is fed."""
    meant = _VALUES | {"": _VALUES.get(_blank_of(port) or "", "")}
    values = [meant.get(text, text) for text in texts.ravel().tolist()]
    return np.array(values, object).reshape(texts.shape)


def is_stated(port: ir.Value) -> bool:
    """Whether an input says what "" means."""
    return _blank_of(port) is not None


def _blank_of(port: ir.Value) -> str | None:
    stated = port.metadata_props.get(_BLANK)
    return next((text for text, title in _TITLES.items() if title == stated), None)


def is_filled(x: Val) -> bool:
    """Whether some of these values come from an imputer."""
    node = x.producer
    moved = node.inputs if node and node.op_type in _MOVING else ()
    return IS_FILLED.is_set(x.value) or any(is_filled(part) for part in moved if part)


def settle_blanks(b: Builder, x: Val) -> None:
    """Decide what "" means in an input of the finished graph, and tell the lookups that read it."""
    if x.value.type != ir.TensorType(STRING):
        return
    readers = list(_readers(x.value))
    lookups = [node for node in readers if node.op_type == "LabelEncoder"]
    if any(text in table for table in map(_table_of, lookups) for text in _TITLES):
        blank = _blank_for(x, lookups) if len(lookups) == len(readers) else ""
        x.value.metadata_props[_BLANK] = _TITLES[blank]
        for node in lookups:
            _add_synonym(node, EMPTY, "")
            _add_synonym(node, "", blank)
        if blank != NAN:
            others = (f'{_TITLES[text]} as "{text}"' for text in (NAN, NONE) if text != blank)
            b.note(
                f'In the input {quoted(x.name)}, "" stands for {_TITLES[blank]}. '
                f"Send {' and '.join(others)}."
            )
    if SEEN.is_set(x.value):
        SEEN.set(
            x.value, to_feed(SEEN.of(x.value), x.value, keeps_blanks=not HAS_OWN_GAPS.of(x.value))
        )


def _blank_for(x: Val, lookups: list[ir.Node]) -> str:
    """The model's categories decide, then the sample's values, and then an imputer's marker."""
    shown = set(np.ravel(SEEN.of(x.value)).tolist())
    known = {key for node in lookups for key in _table_of(node)}
    if "" in known or ("" in shown and shown & {NAN, NONE}):
        return ""
    encoders = (node for node in lookups if not FINDS_GAPS.is_set(node.outputs[0]))
    learned = {key for node in encoders for key in _table_of(node)}
    if x.rank == 1 and not learned & {NAN, NONE}:
        return ""  # a document may well be empty
    evidence = (learned, set() if NAN in shown else shown, known)
    return next(text for texts in evidence for text in (NAN, NONE) if text in texts)


def _add_synonym(lookup: ir.Node, synonym: str, key: str) -> None:
    table = _table_of(lookup)
    if key in table and synonym not in table:
        lookup.attributes.add(ir.Attr("keys_strings", ir.AttributeType.STRINGS, (*table, synonym)))
        lookup.attributes.add(
            ir.Attr("values_int64s", ir.AttributeType.INTS, (*table.values(), table[key]))
        )


def _table_of(lookup: ir.Node) -> dict[str, int]:
    keys, codes = lookup.attributes["keys_strings"], lookup.attributes["values_int64s"]
    return dict(zip(keys.value, codes.value, strict=True))


def _readers(value: ir.Value, is_respelled: bool = False) -> Iterator[ir.Node]:
    """The lookups that a column reaches, and the nodes that read it as plain text."""
    for node in value.consumers():
        if IS_SETTLED.of(node.outputs[0]):
            continue
        if node.op_type in (*_MOVING, "Where"):
            yield from _readers(node.outputs[0], is_respelled or node.op_type == "Where")
        elif node.op_type == "LabelEncoder" or not (is_respelled or node.op_type == "Shape"):
            yield node
