"""Makes up inputs that a model accepts and that exercise it."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from modelport.catalog.running import Arrays
from modelport.core.errors import CannotRunError, quoted
from modelport.ir import STRING, Array, Node, Val
from modelport.ir import graph as ir
from modelport.ir.editing import Editor
from modelport.ir.program import Program
from modelport.ir.types import MapType, is_anonymous
from modelport.tabular import missing, times
from modelport.tabular.table import SEEN
from modelport.verification.formulas import evaluate


class Recipe(NamedTuple):
    """How the inputs of one run are made."""

    first: int  # the size of the first axis, where the model leaves it open
    other: int  # and that of any other
    is_signed: bool  # normal values, or else uniform ones from 0
    scale: float = 1.0


# Large values reach the limits of activations, and suit models that scale pixels themselves. The
# later rows serve models that reject small inputs.
RECIPES = (
    Recipe(1, 7, True),
    Recipe(3, 16, False),
    Recipe(2, 33, True),
    Recipe(3, 16, True, 0.3),
    Recipe(9, 9, True, 8),
    Recipe(2, 33, False, 255),
    Recipe(1, 64, True),
    Recipe(2, 96, False),
    Recipe(1, 224, True),
    Recipe(1, 224, False, 255),
    Recipe(1, 1024, False),
)
TABLE_RUNS = 6
MANY_ROWS, SMALL_ROW = 256, 1024  # rows for a model that is cheap to run, and their size in it
MAX_ELEMENTS = 2**25
RECORDS = 16  # for a map, of which each is a run of its own
_FORMULA = re.compile(r"(?!.*\*\*)(?=.*[-+*/])[\w ()+*/%-]{3,80}")  # no power, which may be huge
_PASSING = {"Cast", "Concat", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Transpose"}
_PASSING |= {"Gather", "Split", "Unsqueeze", "Where", "Expand", "Tile"}
_PASSING |= {"StringNormalizer", "com.microsoft::Tokenizer"}
_VOCABULARIES = ["keys_strings", "keys_int64s", "keys_floats", "keys_tensor"]
_VOCABULARIES += ["string_vocabulary", "int64_vocabulary"]


@dataclass
class Hints:
    """What the graph tells of the values that an input may hold."""

    rows: int | None = None  # of the smallest table that it indexes
    keys: list[Any] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    is_mask: bool = False
    takes_gaps: bool = False
    # What the model standardises it with, if anything.
    centre: Any = 0.0
    spread: Any = 1.0
    limits: tuple[float, float] | None = None  # of the range that it is quantised to


def _readers(x: Val) -> Iterator[tuple[Node, Val]]:
    """Each node that reads the input's own values, and the tensor through which it does."""
    reached = [x]
    for value in reached:
        for node in value.consumers:
            yield node, value
            is_index = node.op_type == "Gather" and node.inputs[0] != value
            if node.op_type in _PASSING and not is_index and len(reached) < 256:
                reached += [y for y in node.outputs if y not in reached]


def hints_for(x: Val) -> Hints:
    hints = Hints(is_mask="mask" in x.name.lower() and "masked" not in x.name.lower())
    for node, value in _readers(x):
        table = node.inputs[0]
        if node.op_type == "Gather" and table != value and table.shape:
            rows = table.dims[node.attrs.get("axis", 0)]
            hints.rows = min(rows, hints.rows or rows) if isinstance(rows, int) else hints.rows
        elif node.op_type.endswith(("LabelEncoder", "DictVectorizer")):
            attrs = node.attrs
            hints.keys += [key for name in _VOCABULARIES for key in attrs.get(name, ())]
        elif node.op_type == "TfIdfVectorizer":
            hints.words += node.attrs.get("pool_strings", ())
        elif node.op_type in ("IsNaN", "Imputer"):
            hints.takes_gaps = True
        elif node.op_type == "Sub" and table.is_const and x.dtype.is_integer():
            hints.is_mask |= bool(np.all(_constant(table) == 1))  # 1 - mask
        elif node.op_type == "Sub" and table == value and node.inputs[1].is_const:
            hints.centre = _constant(node.inputs[1])
            for after in node.outputs[0].consumers:
                if after.op_type == "Div" and after.inputs[1].is_const:
                    hints.spread = _constant(after.inputs[1])
    return hints


def _constant(x: Val) -> Array:
    assert x.value.const_value is not None
    return np.asarray(x.value.const_value.numpy())


def is_extreme(run: int) -> bool:
    return RECIPES[run].scale > 1


def _mask(shape: Sequence[int], rng: np.random.Generator) -> Array:
    """Ones and then zeros along the last axis, as for padded text. No row is empty."""
    if not shape:
        return np.ones(shape)
    lengths = rng.integers((shape[-1] + 1) // 2, shape[-1] + 1, (*shape[:-1], 1))
    return np.asarray(np.arange(shape[-1]) < lengths)


def _reals(hints: Hints, shape: Sequence[int], rng: np.random.Generator, recipe: Recipe) -> Array:
    values = np.asarray(rng.normal(size=shape) if recipe.is_signed else rng.random(shape))
    if hints.limits:
        low, high = hints.limits
        middle, half = (low + high) / 2, (high - low) / 2
        unit = values / 4 if recipe.is_signed or low < 0 else values * 2 - 1
        return np.asarray(np.clip(middle + unit * half * recipe.scale, low, high))
    is_per_column = all(np.size(x) in (1, *shape[-1:]) for x in (hints.centre, hints.spread))
    if is_per_column and len(shape) == 2 and recipe.is_signed:
        return np.asarray(np.ravel(hints.centre) + values * recipe.scale * np.ravel(hints.spread))
    return values * recipe.scale


def values_for(
    x: Val, hints: Hints, shape: Sequence[int], rng: np.random.Generator, run: int
) -> Array:
    dtype = np.dtype(x.dtype.numpy())
    if x.dtype == STRING:
        words = hints.words or ["one", "Two", "drei"]
        sentences = [" ".join(rng.choice(words, rng.integers(1, 9))) for _ in range(64)]
        keys = [key for key in hints.keys if isinstance(key, str)] if not hints.words else []
        is_vocabulary = set(keys) - {"", missing.EMPTY, missing.NAN, missing.NONE}
        choices = keys + ["unseen"] * (run == 2) if is_vocabulary else sentences
        return rng.choice(np.array(choices, object), shape)
    if (time := times.stated(x.value)) and not hints.keys:
        first, last = (-400, 400) if time.is_duration else (0, 24_000)  # days
        return rng.integers(first * 86_400, last * 86_400, shape) * 1_000_000
    numbers = [key for key in hints.keys if not isinstance(key, str)]
    if numbers and (dtype.kind != "f" or x.shape is None or x.dims[1:] in ((), (1,))):
        return np.asarray(rng.choice(numbers, shape), dtype)
    if hints.is_mask:
        return _mask(shape, rng).astype(dtype)
    if hints.rows:
        return np.asarray(rng.integers(0, hints.rows, shape), dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        # Whatever an integer means, 0 and 1 are likely to be valid, and so is a small count.
        counts = ((0, 4), (1, 4), (0, 4), (0, 2), (0, 12), (1, 8))[run % 6]
        low, high = (limits.min, limits.max + 1) if dtype.itemsize == 1 else counts
        return np.asarray(rng.integers(low, high, shape), dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.7)
    return np.asarray(_reals(hints, shape, rng, RECIPES[run]), dtype)


def _record(keys: list[Any], rng: np.random.Generator) -> dict[Any, float]:
    """Some of the keys, and at least one, since ONNX Runtime takes no empty map."""
    chosen = [key for key in keys if rng.random() < 0.6] or keys[:1]
    return {key: float(np.float32(rng.normal())) for key in chosen}


def _as_in_tables(values: Array, seen: Array | None, rng: np.random.Generator, run: int) -> Array:
    """The sample's own rows, then its categories among new numbers, then whole numbers alone."""
    if seen is not None and len(seen) and seen.shape[1:] == values.shape[1:] and run < 2:
        rows = seen[rng.integers(0, len(seen), len(values))].astype(values.dtype)
        is_measure = (seen % 1 > 0).any(0) if seen.dtype.kind == "f" and run else False
        return np.where(is_measure, rows + values - 0.5, rows) if np.any(is_measure) else rows
    return np.floor(np.abs(values) * 2) if run == 2 and values.dtype.kind == "f" else values


def states_of(model: Program) -> Arrays:
    """The start of each input that an output feeds back into."""
    ports = {x.name: x for x in model.graph.inputs}
    starts = {state.input: state.first_value(ports[state.input]) for state in model.states}
    return {name: start for name, start in starts.items() if start is not None}


def _has_small_rows(shape: Sequence[Any] | None) -> bool:
    is_known = shape is not None and all(isinstance(size, int) for size in shape[1:])
    return is_known and math.prod((shape or ())[1:]) <= SMALL_ROW


def _named_sizes(shapes: Sequence[Sequence[Any] | None], first: int, other: int) -> dict[Any, int]:
    """One size for each name, and for a formula over names, such as `past + length`, its value."""
    axes = [(dim, axis) for shape in shapes for axis, dim in enumerate(shape or ())]
    sizes: dict[str, int] = {}
    for dim, axis in axes:
        if isinstance(dim, str) and not is_anonymous(dim):
            sizes.setdefault(dim, other if axis else first)
    for formula in filter(_FORMULA.fullmatch, list(sizes)):
        if (value := evaluate(formula, sizes)) is not None and value > 0:
            sizes[formula] = value
    return sizes


def generate(
    model: Program,
    shapes: Sequence[Sequence[Any] | None],
    rows: int | None = None,
    limits: Mapping[str, tuple[float, float]] | None = None,
) -> list[Arrays]:
    """Feeds of several sizes. `shapes` has each input's shape, and `rows` fixes the first axis."""
    inputs, states = Editor(model).model_inputs, states_of(model)
    rng, hints = np.random.default_rng(0), list(map(hints_for, inputs))
    for x, known in zip(inputs, hints, strict=True):
        known.limits = (limits or {}).get(x.name)
    ends = [*shapes, *(y.shape for y in model.graph.outputs)]
    is_small = all(map(_has_small_rows, ends))
    feeds: list[Arrays] = []
    for run, (first, other, *_) in enumerate(RECIPES[:TABLE_RUNS] if rows else RECIPES):
        feed: Arrays = {}
        first = MANY_ROWS if is_small and run in (2, 3) else first
        fixed = next((s[0] for s in shapes if s and isinstance(s[0], int) and len(s) > 1), None)
        named = _named_sizes(shapes, rows or fixed or first, other)
        for x, known, shape in zip(inputs, hints, shapes, strict=True):
            if isinstance(x.value.type, MapType):
                feed[x.name] = [_record(known.keys, rng) for _ in range(RECORDS)]
                continue
            shape = [None] * (run % 3) if shape is None else shape  # the source may take any rank
            if not isinstance(x.value.type, ir.TensorType):
                raise CannotRunError(
                    f"no input can be made up for {quoted(x.name)}. Give one with --data"
                )
            sizes = [
                d if isinstance(d, int) else named.get(d, other if i else rows or fixed or first)
                for i, d in enumerate(shape)
            ]
            if run and math.prod(sizes) > MAX_ELEMENTS:
                return feeds
            values = states[x.name] if x.name in states else values_for(x, known, sizes, rng, run)
            if rows:
                values = _as_in_tables(
                    values, SEEN.of(x.value) if SEEN.is_set(x.value) else None, rng, run
                )
            if rows and run == 3 and known.takes_gaps and values.dtype.kind == "f":
                values[rng.random(values.shape) < 0.2] = np.nan
            feed[x.name] = values
        feeds.append(feed)
    return feeds


def nudged(feed: Arrays) -> Arrays:
    """The feed with the last bit of each float changed. Whole numbers are exact, and stay."""
    rng = np.random.default_rng(0)

    def moved(x: Any) -> Any:
        if not isinstance(x, np.ndarray) or x.dtype.kind != "f":
            return x
        towards = rng.choice([-np.inf, np.inf], x.shape).astype(x.dtype)
        return np.where(x == np.floor(x), x, np.nextafter(x, towards))

    return {name: moved(x) for name, x in feed.items()}
