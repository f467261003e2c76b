"""The parsing of `tf.Example` records, whose features become inputs of the model instead."""

from __future__ import annotations

import math
from collections.abc import Sequence

from modelport.core.errors import Refusal, quoted
from modelport.ir import INT64, STRING, Builder, DataType, Val
from modelport.ops import gathering
from modelport.sources.tensorflow.interpreter import Interpreter, op
from modelport.sources.tensorflow.ops.ragged import splits_of
from modelport.sources.tensorflow.program import Parsed
from modelport.sources.tensorflow.values import Sizes

Types = Sequence[DataType]


@op("ParseExampleV2", harmless=["num_sparse"])
def parse(
    b: Builder,
    records: Val,
    names: Val,
    sparse_keys: Val,
    dense_keys: Val,
    ragged_keys: Val,
    *defaults: Val,
    sparse_types: Types = (),
    Tdense: Types = (),
    dense_shapes: Sequence[Sizes] = (),
    ragged_value_types: Types = (),
    ragged_split_types: Types = (),
    graph: Interpreter,
) -> list[Val]:
    features = Features(graph, records)
    results = features.sparse(texts_of(sparse_keys), sparse_types)
    results += features.dense(texts_of(dense_keys), Tdense, dense_shapes, defaults)
    return results + features.ragged(texts_of(ragged_keys), ragged_value_types, ragged_split_types)


@op("ParseExample", harmless=["Nsparse", "Ndense"])
def parse_with_single_keys(
    b: Builder,
    records: Val,
    names: Val,
    *rest: Val,
    sparse_types: Types = (),
    Tdense: Types = (),
    dense_shapes: Sequence[Sizes] = (),
    graph: Interpreter,
) -> list[Val]:
    features, count = Features(graph, records), len(sparse_types) + len(Tdense)
    keys = [text for key in rest[:count] for text in texts_of(key)]
    sparse = features.sparse(keys[: len(sparse_types)], sparse_types)
    return sparse + features.dense(keys[len(sparse_types) :], Tdense, dense_shapes, rest[count:])


@op("ParseSingleExample", harmless=["num_sparse"])
def parse_one(
    b: Builder,
    record: Val,
    *defaults: Val,
    sparse_keys: Sequence[str] = (),
    dense_keys: Sequence[str] = (),
    sparse_types: Types = (),
    Tdense: Types = (),
    dense_shapes: Sequence[Sizes] = (),
    graph: Interpreter,
) -> list[Val]:
    features = Features(graph, record, is_single=True)
    sparse = features.sparse(sparse_keys, sparse_types)
    return sparse + features.dense(dense_keys, Tdense, dense_shapes, defaults)


def texts_of(keys: Val) -> list[str]:
    return list(keys.require_const("the names of its features").flat)


def padding_of(dtype: DataType) -> object:
    return "" if dtype == STRING else -1 if dtype == INT64 else math.nan


class Features:
    """Declares the inputs that stand for some records."""

    def __init__(self, graph: Interpreter, records: Val, is_single: bool = False) -> None:
        self.b, self.declared = graph.b, graph.features.setdefault(records, {})
        if records not in graph.inputs or records.value.graph is not graph.b.open_graph:
            raise Refusal(
                "it parses records that are no input of the model, or does so in a loop or a "
                "branch. Cut the graph behind it with --inputs"
            )
        is_open = records.shape is None and not is_single
        self.batch = (f"{records.name}_dim0",) if is_open else records.shape or ()
        self.parsed = graph.program.parsed.setdefault(records.name, Parsed(len(self.batch)))
        self.b.note(f"Each feature of the records in {quoted(records.name)} is now an input.")

    def input(
        self, key: str, dtype: DataType, shape: Sizes, padding: object = None, is_list: bool = False
    ) -> Val:
        if (feature := (key, dtype, shape, is_list)) not in self.declared:
            taken, name = {x.name for x in self.b.open_graph.inputs}, key
            while name in taken:
                name += "_feature"
            self.declared[feature] = self.b.input(name, dtype, [*self.batch, *shape])
            self.parsed.features[name] = key, padding
        return self.declared[feature]

    def dense(
        self, keys: Sequence[str], types: Types, shapes: Sequence[Sizes], defaults: Sequence[Val]
    ) -> list[Val]:
        for key, default in zip(keys, defaults, strict=True):
            if default.const is not None and default.const.size:
                values = quoted(str(default.const.tolist()))
                self.b.note(f"Where a record lacks values of {quoted(key)}, give {values}.")
        return list(map(self.input, keys, types, shapes))

    def sparse(self, keys: Sequence[str], types: Types) -> list[Val]:
        """All indices, then all values, then all shapes."""
        found = list(map(self._listed, keys, types))
        shapes = [self.dense_shape(counts) for *_, counts in found]
        return [*(indices for indices, _, _ in found), *(values for _, values, _ in found), *shapes]

    def ragged(self, keys: Sequence[str], types: Types, split_types: Types) -> list[Val]:
        """All values, then all splits."""
        b, found = self.b, list(map(self._listed, keys, types))
        pairs = zip(found, split_types, strict=True)
        splits = [b.cast(splits_of(b, counts), dtype) for (*_, counts), dtype in pairs]
        return [*(values for _, values, _ in found), *splits]

    def dense_shape(self, counts: Val) -> Val:
        return self.b.vector(self.b.shape(counts), self.b.ReduceMax(self.b.vector(0, counts)))

    def _listed(self, key: str, dtype: DataType) -> tuple[Val, Val, Val]:
        return self.unpadded(key, self.input(key, dtype, (None,), padding_of(dtype)))

    def unpadded(self, key: str, x: Val) -> tuple[Val, Val, Val]:
        """The indices, values and counts of a feature whose rows end in padding."""
        b, dtype, padding = self.b, x.dtype, padding_of(x.dtype)
        b.note(f"{quoted(key)} has any number of values: fill up its rows with {padding!r}.")
        is_padding = b.IsNaN(x) if dtype.is_floating_point() else b.Equal(x, padding)
        is_value = b.CumSum(b.cast(~is_padding, INT64), x.rank - 1, reverse=1) > 0
        indices = gathering.argwhere(b, is_value)
        counts = b.ReduceSum(b.cast(is_value, INT64), [x.rank - 1], keepdims=0)
        return indices, b.GatherND(x, indices), counts
