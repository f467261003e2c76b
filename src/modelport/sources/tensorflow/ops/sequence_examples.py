"""The parsing of `tf.SequenceExample` records. A list of features also gets its length as input."""

from __future__ import annotations

from collections.abc import Sequence

from modelport.ir import INT64, STRING, Builder, DataType, Val
from modelport.ops import gathering
from modelport.sources.tensorflow.interpreter import Interpreter, op
from modelport.sources.tensorflow.ops.examples import Features, Types, padding_of, texts_of
from modelport.sources.tensorflow.ops.ragged import splits_of
from modelport.sources.tensorflow.values import Sizes


@op(
    "ParseSequenceExampleV2",
    harmless=["Ncontext_sparse", "Nfeature_list_dense", "Nfeature_list_sparse"],
)
def parse(
    b: Builder,
    records: Val,
    names: Val,
    sparse_keys: Val,
    dense_keys: Val,
    ragged_keys: Val,
    sparse_lists: Val,
    dense_lists: Val,
    ragged_lists: Val,
    may_be_missing: Val,
    *defaults: Val,
    Tcontext_dense: Types = (),
    context_sparse_types: Types = (),
    context_ragged_value_types: Types = (),
    context_ragged_split_types: Types = (),
    context_dense_shapes: Sequence[Sizes] = (),
    feature_list_dense_types: Types = (),
    feature_list_sparse_types: Types = (),
    feature_list_ragged_value_types: Types = (),
    feature_list_ragged_split_types: Types = (),
    feature_list_dense_shapes: Sequence[Sizes] = (),
    graph: Interpreter,
) -> list[Val]:
    features = _Lists(graph, records)
    features.parsed.is_sequence = True
    groups = [
        map(features.sparse_list, texts_of(sparse_lists), feature_list_sparse_types),
        map(
            features.dense_list,
            texts_of(dense_lists),
            feature_list_dense_types,
            feature_list_dense_shapes,
        ),
        map(
            features.ragged_list,
            texts_of(ragged_lists),
            feature_list_ragged_value_types,
            feature_list_ragged_split_types,
        ),
    ]
    return [
        *features.sparse(texts_of(sparse_keys), context_sparse_types),
        *features.dense(texts_of(dense_keys), Tcontext_dense, context_dense_shapes, defaults),
        *features.ragged(
            texts_of(ragged_keys), context_ragged_value_types, context_ragged_split_types
        ),
        *(y for group in groups for outputs in zip(*group, strict=True) for y in outputs),
    ]


class _Lists(Features):
    def _steps(self, key: str, dtype: DataType, shape: Sizes, padding: object = None) -> list[Val]:
        """The values up to the longest list, the lengths, and which steps lie within them."""
        b, axis = self.b, len(self.batch)
        x = self.input(key, dtype, (None, *(shape or ())), padding, is_list=True)
        given = self.input(f"{key}_length", INT64, (), is_list=True)
        self.parsed.lengths[x.name] = given.name
        self.parsed.features.pop(given.name, None)
        lengths = b.Clip(given, 0, b.scalar(b.dim(x, axis)))
        longest = b.ReduceMax(b.vector(0, lengths))
        return [b.slice(x, 0, longest, axis), lengths, b.arange(longest) < lengths[..., None]]

    def dense_list(self, key: str, dtype: DataType, shape: Sizes) -> list[Val]:
        x, lengths, is_step = self._steps(key, dtype, shape)
        is_step = self.b.unsqueeze(is_step, range(is_step.rank, x.rank))
        return [self.b.Where(is_step, x, "" if dtype == STRING else 0), lengths]

    def _values(self, key: str, dtype: DataType) -> list[Val]:
        padding = padding_of(dtype)
        x, lengths, is_step = self._steps(key, dtype, (None,), padding)
        return [*self.unpadded(key, self.b.Where(is_step[..., None], x, padding)), lengths, is_step]

    def sparse_list(self, key: str, dtype: DataType) -> list[Val]:
        indices, values, counts, _, _ = self._values(key, dtype)
        return [indices, values, self.dense_shape(counts)]

    def ragged_list(self, key: str, dtype: DataType, split_type: DataType) -> list[Val]:
        b, (_, values, counts, lengths, is_step) = self.b, self._values(key, dtype)
        inner = b.GatherND(counts, gathering.argwhere(b, is_step))
        return [values, *(b.cast(splits_of(b, y), split_type) for y in (lengths, inner))]
