"""Makes up inputs that a model accepts and that exercise it."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx_ir as ir

from modelport.core.errors import quoted
from modelport.ir import STRING, Array, Node, Val
from modelport.ir.editing import Editor
from modelport.ir.types import MapType
from modelport.tabular.table import SEEN
from modelport.verification.job import Arrays
from modelport.verification.results import CannotRunError

# The size of the first axis, and of any other, where the model leaves it open. The later rows serve
# models that reject small inputs.
SIZES = ((1, 7), (3, 16), (2, 33), (9, 9), (1, 64), (2, 96), (1, 224), (1, 1024))
MAX_ELEMENTS = 2**25
RECORDS = 16  # for a map, of which each is a run of its own
_PASSING = {"Cast", "Concat", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Transpose"}
_PASSING |= {"Gather", "Split", "Unsqueeze", "Where"}
_PASSING |= {"StringNormalizer", "com.microsoft::Tokenizer"}
_VOCABULARIES = ["keys_strings", "keys_int64s", "keys_floats", "keys_tensor"]
_VOCABULARIES += ["string_vocabulary", "int64_vocabulary"]


@dataclass
class Hints:
    """What the graph tells of the values that an input may hold."""

    rows: int | None = None  # of the smallest table that it indexes
    keys: list[Any] = field(default_factory=list)
    words: list[str] = field(default_factory=list)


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
    hints = Hints()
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
    return hints


def values_for(
    x: Val, hints: Hints, shape: Sequence[int], rng: np.random.Generator, run: int
) -> Array:
    dtype = np.dtype(x.dtype.numpy())
    if x.dtype == STRING:
        words = hints.words or ["one", "Two", "drei"]
        sentences = [" ".join(rng.choice(words, rng.integers(1, 9))) for _ in range(64)]
        keys = [key for key in hints.keys if isinstance(key, str)] if not hints.words else []
        choices = keys + ["unseen"] * (run == 2) if any(keys) else sentences
        return rng.choice(np.array(choices, object), shape)
    numbers = [key for key in hints.keys if not isinstance(key, str)]
    if numbers and (dtype.kind != "f" or x.shape is None or x.dims[1:] in ((), (1,))):
        return np.asarray(rng.choice(numbers, shape), dtype)
    if hints.rows:
        return np.asarray(rng.integers(0, hints.rows, shape), dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        low, high = (limits.min, limits.max + 1) if dtype.itemsize == 1 else (run % 2, 4)
        return np.asarray(rng.integers(low, high, shape), dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.7)
    return np.asarray(rng.random(shape) if run % 2 else rng.normal(size=shape), dtype)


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


def states_of(model: ir.Model) -> Arrays:
    """The start of each input that an output feeds back into."""
    outputs, starts = {y.name for y in model.graph.outputs}, {}
    for x in model.graph.inputs:
        if f"{x.name}_out" in outputs and x.shape is not None and x.shape.is_static() and x.dtype:
            saved = json.loads(model.metadata_props.get(f"initial_state.{x.name}", "0"))
            starts[x.name or ""] = np.broadcast_to(
                np.asarray(saved, x.dtype.numpy()), x.shape.numpy()
            ).copy()
    return starts


def generate(
    model: ir.Model, shapes: Sequence[Sequence[Any] | None], rows: int | None = None
) -> list[Arrays]:
    """Feeds of several sizes. `shapes` has each input's shape, and `rows` fixes the first axis."""
    inputs, states = Editor(model).model_inputs, states_of(model)
    rng, hints = np.random.default_rng(0), list(map(hints_for, inputs))
    feeds: list[Arrays] = []
    for run, (first, other) in enumerate(SIZES[:3] if rows else SIZES):
        feed: Arrays = {}
        fixed = next((s[0] for s in shapes if s and isinstance(s[0], int) and len(s) > 1), None)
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
                d if isinstance(d, int) else other if i else rows or fixed or first
                for i, d in enumerate(shape)
            ]
            if run and math.prod(sizes) > MAX_ELEMENTS:
                return feeds
            values = states[x.name] if x.name in states else values_for(x, known, sizes, rng, run)
            feed[x.name] = (
                _as_in_tables(values, x.value.meta.get(SEEN), rng, run) if rows else values
            )
        feeds.append(feed)
    return feeds
